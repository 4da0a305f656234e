//! Tables that are filled in place from their neighbours, as in dynamic programming and Gauss-Seidel sweeps.

use crate::fuzz::case::{Case, Code};
use crate::fuzz::dice::Dice;

/// In all the texts, `$` is the case's number and `@` the type of an element.
const HEAD: &str = "static APART void kernel$(int n, int m, @ t[][m + 4], UNUSED @ u[][m + 4], UNUSED const @ *a)
{
";
const TAIL: &str = "}

static void call$(int n, int m, UNUSED int size)
{
    long count = (n + 4L) * (m + 4);
    @ *t = own_array(TYPE(@), count), *u = size % 5 == 4 ? t : own_array(TYPE(@), count);
    const @ *a = own_array(TYPE(@), n + m + 4);
    begin_call(0);
    kernel$(n, m, (void *)t, (void *)u, a);
    end_call();
}
";

/// With a skew of `steepness`, no dependence runs backwards between rows that share a vector.
fn neighbour(dice: &mut Dice, steepness: i32) -> String {
    let down = dice.pick(&[-1, -1, -1, 0, 0, 0, 1, -2]);
    let right = dice.pick(&[-1, -1, 0, 0, 1, -2, 2_i32]);
    let right = if down < 0 {
        right.min(steepness - 1)
    } else if down > 0 {
        right.max(1 - steepness)
    } else {
        right
    };
    match dice.below(8) {
        0 => dice.pick(&["a[i]", "a[j]", "a[i + j]"]).into(),
        choice => format!("{}[i + {down}][j + {right}]", if choice == 1 { "u" } else { "t" }),
    }
}

/// With the skew that it needs.
pub fn wavefront_case(number: u64) -> (Case, i32) {
    let mut dice = Dice::new(number);
    let element = dice.pick(&["unsigned", "unsigned", "unsigned short", "unsigned char", "size_t", "float", "double"]);
    let forms: &[&str] = match element {
        "float" | "double" => &["(L + R) / 2", "L < R ? L : R", "L / 2 - R / 4"],
        _ => &["L + R", "L < R ? L : R", "(L ^ R) + 1"],
    };
    let (steepness, mut body) = (dice.pick(&[1, 1, 2]), Vec::new());
    for statement in 0..1 + dice.below(2) {
        let mut value = neighbour(&mut dice, steepness);
        for _ in 0..1 + dice.below(3) {
            let (form, other) = (dice.pick(forms), neighbour(&mut dice, steepness));
            value = format!("({element})({})", form.replace('L', &value).replace('R', &other));
        }
        let targets = ["t[i][j]", "u[i][j]", "u[i][j]", "if (a[j] > a[i]) t[i][j]"];
        body.push(Code::Line(format!("{} = {value};", if statement == 0 { targets[0] } else { dice.pick(&targets) })));
    }
    let row = Code::Block("for (int j = 2; j < m + 2; j++) {".into(), body, "}".into());
    let spell = |text: &str| text.replace('$', &number.to_string()).replace('@', element);
    let case = Case {
        number,
        head: spell(HEAD),
        body: vec![Code::Block("for (int i = 2; i < n + 2; i++) {".into(), vec![row], "}".into())],
        tail: spell(TAIL),
        largest_size: 70,
        ..Case::default()
    };
    (case, steepness)
}
