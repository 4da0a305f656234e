//! Functions with no loop, some of which a macro defines.

use crate::fuzz::case::{Case, Code};
use crate::fuzz::dice::Dice;

const LENGTH: usize = 16;

/// Its one region is the kernel's body.
pub fn straight_line_case(number: u64) -> Case {
    let mut dice = Dice::new(number);
    let ty = dice.pick(&["unsigned", "unsigned char", "short", "unsigned long"]);
    let (is_macro, stride) = (dice.percent(40), dice.pick(&["1", "2", "stride"]));
    let end = if is_macro { " \\" } else { "" };
    let line = |at: usize| {
        let [a, b, c] = [(); 3].map(|()| dice.below(LENGTH));
        let text = match dice.below(12) {
            0 | 3 if at % 4 == 3 => format!("if (a[{a}] < a[{b}] && stride > 1) return a[{c}];"),
            4 if at % 4 == 1 => format!("if (a[{a}] & 3) goto on{at}; out[{b}]++; return {c}; on{at}:;"),
            1 => format!("sum += a[{a}] ^ out[{b}];"),
            2 => format!("{{ {ty} t = out[{a}]; out[{a}] = out[{b}] - t; out[{b}] += t; }}"),
            _ => format!("out[{at} * {stride}] = a[{a}] {} a[{b}] * 3;", dice.pick(&["+", "-"])),
        };
        Code::Line(text + end)
    };
    let body = (0..LENGTH).map(line).collect();
    let (define, name, call) = match is_macro {
        true => (
            format!("#define DEFINE{number}(NAME, T) "),
            "kernel##NAME".into(),
            format!("DEFINE{number}({number}, {ty})\n"),
        ),
        false => (String::new(), format!("kernel{number}"), String::new()),
    };
    let own = if is_macro { "T" } else { ty };
    let head = format!(
        "{define}static APART long {name}({own} *out, const {own} *a, UNUSED int stride){end}\n\
         {{{end}\n    {own} sum = 0;{end}\n"
    );
    let tail = format!(
        "    return sum;{end}\n}}\n{call}\nstatic void call{number}(int n, UNUSED int m, UNUSED int p)\n{{\n    \
         {ty} *out = shared_array(TYPE({ty}), 3 * {LENGTH}), *a = shared_array(TYPE({ty}), {LENGTH});\n    \
         begin_call(0);\n    note(kernel{number}(out, a, n % 4));\n    end_call();\n}}\n"
    );
    Case { number, head, body, tail, largest_size: 20, ..Case::default() }
}
