//! Fixed-point code as codecs write it: interleaved samples, clamps in many spellings, averages and products.

use crate::fuzz::case::{Case, Code};
use crate::fuzz::dice::Dice;

const TYPES: [&str; 9] = [
    "unsigned char",
    "unsigned char",
    "unsigned char",
    "signed char",
    "char",
    "short",
    "short",
    "unsigned short",
    "int",
];
const WEIGHTS: [i32; 14] = [1, 2, -1, -5, 20, 64, 127, 128, -128, 129, 255, 4096, 8191, -8192];

struct Kernel {
    dice: Dice,
    stride: usize,
    has_structs: bool,
    /// The length of the table.
    entries: usize,
}

impl Kernel {
    fn place(&self, array: &str, stride: usize, member: usize) -> String {
        if self.has_structs { format!("{array}[x].m{member}") } else { format!("{array}[{stride} * x + {member}]") }
    }

    fn sample(&mut self) -> String {
        let (array, member) = (self.dice.pick(&["a", "a", "b"]), self.dice.below(self.stride));
        let sample = if array == "a" { self.place(array, self.stride, member) } else { "b[x]".into() };
        match self.dice.below(11) {
            3 => format!("table[{sample} & {}]", self.entries - 1),
            0 => format!("({sample} & 15)"),
            1 => format!("(({sample} & 15) - 8)"),
            2 => "level".into(),
            _ => sample,
        }
    }

    fn term(&mut self) -> String {
        let (left, right) = (self.sample(), self.sample());
        match self.dice.below(18) {
            12 => format!("(({left} - {right}) >> 1)"),
            13 => format!("({left} {} {right}) * {}", self.dice.pick(&['+', '-']), self.dice.pick(&WEIGHTS)),
            14 => format!("{left} * gain"),
            15 => format!("({left} * (64 - gain) + {right} * gain)"),
            16 => format!("(int)(((unsigned){left} + (unsigned short){right}) * (unsigned short)b[x] >> 16)"),
            0 | 1 => left,
            2 => format!("({left} >> 2) * (signed char){right}"),
            3 => format!("({left} & 127) * (signed char){right}"),
            4 => format!("abs({left} - {right})"),
            5 => format!("({left} > {right} ? {left} - {right} : {right} - {left})"),
            6 => format!("(({left} + {right} + {}) >> 1)", self.dice.below(3)),
            7 => format!("(int)((unsigned){left} * {right} >> {})", self.dice.pick(&[16, 16, 17, 12])),
            8 => format!("(((short){left} * (short){right} + 16384) >> 15)"),
            9 => format!("((short){left} * {right} >> {})", self.dice.pick(&[16, 18, 9])),
            _ => format!("{left} * {}", self.dice.pick(&WEIGHTS)),
        }
    }

    fn sum(&mut self) -> String {
        let first = self.term();
        let sum = (0..self.dice.below(3))
            .fold(first, |sum, _| format!("{sum} {} {}", self.dice.pick(&['+', '+', '-']), self.term()));
        match self.dice.below(3) {
            0 => format!("({sum} + {}) >> {}", self.dice.pick(&[0, 8, 128, 40000]), self.dice.pick(&[2, 4, 8, 12])),
            _ => sum,
        }
    }

    /// Some are clamps, and some only look like them.
    fn clamp(&mut self, v: &str) -> String {
        let (least, most) =
            self.dice.pick(&[(0, 255), (0, 255), (-128, 127), (-32768, 32767), (0, 65535), (16, 235), (0, 256)]);
        match self.dice.below(9) {
            0 => format!("{v} & ~{most} ? -{v} >> 31 : {v}"),
            1 => format!("(unsigned){v} > {most} ? ~{v} >> 31 : {v}"),
            2 => format!("(-({v} >= {most}) | (-({v} >= 0) & {v})) & {most}"),
            3 => format!("({v} - ({least}) + 0u) & ~{}u ? ({v} >> 31) ^ {most} : {v}", most - least),
            4 => format!("MIN({v}, {most})"),
            5 => format!("({v} ^ ({v} >> 31)) - ({v} >> 31)"),
            6 => v.into(),
            _ => format!("{v} < {least} ? {least} : {v} > {most} ? {most} : {v}"),
        }
    }

    fn output(&mut self, number: usize, place: &str) -> Vec<String> {
        let name = format!("v{number}");
        let (first, value, other) = (format!("int {name} = {};", self.sum()), self.clamp(&name), self.term());
        let (left, right) = (self.sample(), self.sample());
        let store = match self.dice.below(13) {
            5 => {
                let [above, below] = ["", "-"].map(|sign| format!("(({right} + (unsigned){sign}{left}) * b[x] >> 16)"));
                format!("if ({left} > 0) {place} = {above}; else {place} = -{below};")
            }
            0 | 1 if number == 0 => format!("total {}= {name};", self.dice.pick(&['+', '-'])),
            2 => format!(
                "if ({left} > {right}) {place} = (unsigned)({left} - {right}) * b[x] >> 16; else {place} = {name};"
            ),
            3 => {
                format!("if ({name} {} limit) {place} = {other};", self.dice.pick(&["<", ">", "<=", ">=", "==", "!="]))
            }
            4 if number == 1 => format!("if ({name} > best) best = {name}, where = x;"),
            _ => format!("{place} = {value};"),
        };
        vec![first, store]
    }
}

/// Its one loop is `x`. Each array ends with the last element that a whole group has.
pub fn fixed_point_case(number: u64) -> Case {
    let mut dice = Dice::new(number);
    let [input, other, output] = [(); 3].map(|()| dice.pick(&TYPES));
    let (stride, outputs) = (dice.pick(&[1, 1, 2, 2, 3, 4, 5, 8]), dice.pick(&[1, 1, 1, 2, 3, 4]));
    let has_structs = dice.percent(25);
    let (entry, entries) = (dice.pick(&TYPES[2..6]), dice.pick(&[16, 16, 8]));
    let mut kernel = Kernel { dice, stride, has_structs, entries };
    let lines = (0..outputs).flat_map(|member| {
        let place = kernel.place("out", outputs, member);
        kernel.output(member, &place)
    });
    let body = vec![Code::Block("for (int x = 0; x < n; x++) {".into(), lines.map(Code::Line).collect(), "}".into())];
    let group = |name: &str, ty: &str, count: usize| match has_structs {
        true => format!(
            "typedef struct {{ {} }} {name}{number};\n",
            String::from_iter((0..count).map(|at| format!("{ty} m{at}; ")))
        ),
        false => format!("typedef {ty} {name}{number};\n"),
    };
    let head = format!(
        "{}{}static APART void kernel{number}(int n, UNUSED output{number} *out, UNUSED const input{number} *a, \
         UNUSED const {other} *b, UNUSED short level, UNUSED int limit, UNUSED int gain, \
         UNUSED const {entry} *table)\n{{\n    unsigned total = 0;\n    int best = 0, where = 0;\n",
        group("input", input, stride),
        group("output", output, outputs),
    );
    let tail = format!(
        "    note(total), note(best), note(where);\n}}\n\nstatic void call{number}(int n, int m, int p)\n{{\n    \
         choose_data(WITH_EXTREMES);\n    \
         void *out = own_array(TYPE({output}), n * m * {outputs}), *a = own_array(TYPE({input}), n * m * {stride});\n    \
         void *b = own_array(TYPE({other}), n * m);\n    const int limit = random_int() >> (8 * p % 31);\n    \
         void *table = own_array(TYPE({entry}), {entries});\n    const int gain = random_int() % (40 << p % 3);\n    \
         begin_call(0);\n    kernel{number}(n * m, out, a, b, (short)random_int(), limit, gain, table);\n    end_call();\n}}\n"
    );
    Case { number, head, body, tail, largest_size: 37, ..Case::default() }
}
