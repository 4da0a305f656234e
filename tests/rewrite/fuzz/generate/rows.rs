//! Transforms of short rows, as in a block codec, with weights that neighbouring rows share.

use crate::fuzz::case::{Case, Code};
use crate::fuzz::dice::Dice;

/// In both texts, `$` is the case's number and `@` the type of an element.
const HEAD: &str = "static APART void kernel$(int n, @ (*out)[12], UNUSED @ (*in)[12], UNUSED const @ *weights)
{
";
const TAIL: &str = "}

static void call$(int n, int m, int size)
{
    long count = 12L * (n + m + 4);
    @ *out = own_array(TYPE(@), count), *in = size % 5 == 4 ? out : own_array(TYPE(@), count);
    const @ *weights = own_array(TYPE(@), 3 * (n + m) + 24);
    begin_call(0);
    kernel$(n + m, (void *)out, (void *)in, weights);
    end_call();
}
";

fn weight(dice: &mut Dice) -> String {
    let numerator = format!("{} * r + {}", dice.pick(&[1, 1, 1, 2, 3]), dice.below(6));
    format!("weights[({numerator}) {} {}]", dice.pick(&["/", "/", "%"]), dice.pick(&[2, 3, 4, 4, 8]))
}

/// Its loop is `r`.
pub fn row_case(number: u64) -> Case {
    let mut dice = Dice::new(number);
    let element = dice.pick(&["short", "short", "unsigned short", "unsigned", "unsigned char"]);
    let (width, source) = (dice.pick(&[4, 4, 5, 8]), dice.pick(&["in", "in", "out"]));
    let [read, written] = [(); 2].map(|()| dice.below(4));
    let loads = (0..width).map(|at| format!("UNUSED unsigned v{at} = (unsigned){source}[r][{}];", read + at));
    let mut lines: Vec<_> = loads.collect();
    for at in 0..width {
        let factor = if dice.percent(40) { format!("(unsigned){}", weight(&mut dice)) } else { "13".into() };
        let [left, right] = [at, dice.below(width)];
        lines.push(format!("out[r][{}] = ({element})(v{left} * {factor} - (v{right} >> 1));", written + at));
    }
    let start = dice.pick(&[0, 0, 1, 2, 3]);
    let head = format!("for (int r = {start}; r < n + {start}; r++) {{");
    let spell = |text: &str| text.replace('$', &number.to_string()).replace('@', element);
    let body = vec![Code::Block(head, lines.into_iter().map(Code::Line).collect(), "}".into())];
    Case { number, head: spell(HEAD), body, tail: spell(TAIL), largest_size: 37, ..Case::default() }
}
