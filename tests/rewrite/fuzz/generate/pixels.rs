//! Filters on 8-bit and 16-bit samples, whose values are on the edge of fitting a narrow lane.

use crate::fuzz::case::{Case, Code};
use crate::fuzz::dice::Dice;

/// Each with its bits.
const SAMPLES: [(&str, u32); 6] = [
    ("unsigned char", 8),
    ("unsigned char", 8),
    ("unsigned char", 8),
    ("signed char", 8),
    ("short", 16),
    ("unsigned short", 16),
];
const CONSTANTS: [i32; 12] = [0, 1, 2, 3, 7, 127, 128, 129, 255, 256, -1, -128];
/// Of magnitude, so that no `int` overflows.
const MOST_BITS: u32 = 26;

/// Its C, and its most bits of magnitude.
type Value = (String, u32);

struct Filter {
    dice: Dice,
    bits: u32,
    locals: Vec<Value>,
}

impl Filter {
    fn leaf(&mut self) -> Value {
        match self.dice.below(12) {
            0..=2 if !self.locals.is_empty() => self.dice.pick(&self.locals),
            3 | 4 => (format!("({})", self.dice.pick(&CONSTANTS)), 9),
            5 => (self.dice.pick(&["level", "(x & 31)", "b[0]"]).into(), self.bits),
            _ => (format!("{}[x + {}]", self.dice.pick(&["a", "b"]), self.dice.below(3)), self.bits),
        }
    }

    fn condition(&mut self) -> String {
        let ((left, _), (right, _)) = (self.value(1), self.leaf());
        match self.dice.below(8) {
            0 => left,
            1 => format!("x {} && {left} > 9", self.dice.pick(&["> 2", "+ 3 < n", "!= 5"])),
            2 => self.dice.pick(&["x > 0", "2 * x < n"]).into(),
            _ => format!("{left} {} {right}", self.dice.pick(&["<", ">", "<=", ">=", "==", "!="])),
        }
    }

    fn value(&mut self, depth: usize) -> Value {
        if depth == 0 {
            return self.leaf();
        }
        let inner = self.dice.below(depth);
        let ((left, left_bits), (right, right_bits)) = (self.value(depth - 1), self.value(inner));
        let wider = left_bits.max(right_bits) + 1;
        let (text, bits) = match self.dice.below(14) {
            0 => (format!("({left} * {right})"), left_bits + right_bits),
            1 => (format!("({left} * {})", self.dice.pick(&[2, 3, 128, 129, 257, 258])), left_bits + 9),
            2 => (format!("({left} >> {})", self.dice.pick(&[1, 4, 7, 8, 15, 16])), left_bits),
            3 => (format!("({left} {} {})", self.dice.pick(&["/", "%"]), self.dice.pick(&[3, 8, 255, 300])), left_bits),
            4 => (format!("(({left} & 255) << {})", self.dice.pick(&[1, 7, 8, 9])), 17),
            5 => (format!("abs({left} - {right})"), wider),
            6 => (format!("{}({left}, {right})", self.dice.pick(&["MIN", "MAX"])), wider),
            7 => (format!("({} ? {left} : {right})", self.condition()), wider),
            8 => (format!("({})({left})", self.dice.pick(&SAMPLES).0), 16),
            9 => (format!("({}{left})", self.dice.pick(&["-", "~", "!"])), wider),
            _ => (format!("({left} {} {right})", self.dice.pick(&["+", "+", "-", "-", "&", "|", "^", "<"])), wider),
        };
        if bits > MOST_BITS { self.leaf() } else { (text, bits) }
    }

    /// Declares a local, and perhaps sums into it or clamps it.
    fn local(&mut self) -> Vec<Code> {
        let (name, (value, mut bits)) = (format!("v{}", self.locals.len()), self.value(1));
        let mut lines = vec![format!("int {name} = {value};")];
        if self.dice.percent(40) {
            let (taps, sign) = (self.dice.pick(&[2, 3, 5]), self.dice.pick(&['+', '+', '-']));
            let weight = self.dice.pick(&[1, 1, 25, 26, 43, 51, 52, 86]);
            lines.push(format!("for (int k = 0; k < {taps}; k++) {name} {sign}= a[x + k] * {weight};"));
            bits = bits.max(self.bits + 9) + 1;
        }
        if self.dice.percent(30) {
            lines.push(format!("if ({}) {name} = {};", self.condition(), self.dice.pick(&CONSTANTS)));
        }
        self.locals.push((name, bits.max(9)));
        lines.into_iter().map(Code::Line).collect()
    }
}

/// Its one loop that is worth vectorizing is `x`.
pub fn pixel_case(number: u64) -> Case {
    let mut dice = Dice::new(number);
    let ((input, bits), (output, _)) = (dice.pick(&SAMPLES), dice.pick(&SAMPLES));
    let mut filter = Filter { dice, bits, locals: Vec::new() };
    let mut body: Vec<_> = (0..filter.dice.below(3)).flat_map(|_| filter.local()).collect();
    let depth = 1 + filter.dice.below(3);
    let (mut value, _) = filter.value(depth);
    filter.locals.iter().for_each(|(local, _)| value = format!("({value} ^ {local})"));
    body.push(Code::Line(match filter.dice.below(6) {
        0 => format!("total {}= {value};", filter.dice.pick(&['+', '-'])),
        1 => format!("if ({}) out[x] = {value};", filter.condition()),
        _ => format!("out[x] = {value};"),
    }));
    let head = format!(
        "static APART void kernel{number}(int n, UNUSED {output} *out, UNUSED const {input} *a, UNUSED const {input} *b, \
         UNUSED {input} level)\n{{\n    unsigned total = 0;\n"
    );
    let tail = format!(
        "    note(total);\n}}\n\nstatic void call{number}(int n, int m, UNUSED int p)\n{{\n    \
         void *out = own_array(TYPE({output}), n * m), *a = own_array(TYPE({input}), n * m + 4);\n    \
         void *b = own_array(TYPE({input}), n * m + 2);\n    \
         begin_call(0);\n    kernel{number}(n * m, out, a, b, ({input})random_int());\n    end_call();\n}}\n"
    );
    let body = vec![Code::Block("for (int x = 0; x < n; x++) {".into(), body, "}".into())];
    Case { number, head, body, tail, largest_size: 37, ..Case::default() }
}
