//! Random kernels in the styles of real programs. Their behaviour is defined at every size.

mod arrays;
pub mod blocked;
pub mod complex;
pub mod fixed_point;
pub mod idioms;
pub mod intervals;
mod library;
mod loops;
mod optional;
pub mod options;
pub mod pipelines;
pub mod pixels;
pub mod recurrences;
pub mod rings;
pub mod rows;
pub mod searches;
pub mod straight_line;
pub mod sums;
pub mod teams;
mod values;
mod variables;
pub mod wavefronts;

use self::arrays::{Array, Layout, SMALL_SIZE, Text};
use self::options::Options;
use self::values::{FLOATS, INTEGERS, Number};
use crate::fuzz::builds::Build;
use crate::fuzz::case::{Case, Code};
use crate::fuzz::dice::Dice;

/// Past four of the widest vectors of floats.
const LARGE_SIZE: u32 = 71;

#[derive(Clone)]
struct Counter {
    name: String,
    least: u32,
}

/// The floating-point numbers that a kernel is given.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Data {
    Fractions,
    /// Also zeros of both signs, and numbers whose squares overflow.
    WithExtremes,
    SmallIntegers,
}

struct Generator {
    dice: Dice,
    id: u64,
    /// The type of most data.
    number: Number,
    mixes_types: bool,
    has_variables: bool,
    has_optional_data: bool,
    uses_library: bool,
    calls_inexact_functions: bool,
    /// Whether signed integers wrap.
    wraps: bool,
    /// Whether `total` is summed under `omp simd reduction`.
    has_reduction_clause: bool,
    has_openmp: bool,
    changes_rounding: bool,
    data: Data,
    options: Options,
    arrays: Vec<Array>,
    sizes: [String; 3],
    sizes_are_signed: bool,
    declares_counters_first: bool,
    counters: Vec<Counter>,
    scalars: Vec<(String, Number)>,
    /// Arrays that are reached through a pointer to a row, with that pointer.
    rows: Vec<(String, String)>,
    names: usize,
}

pub fn case(seed: u64, build: &Build) -> Case {
    let mut dice = Dice::new(seed);
    let mut options = Options::choose(build, &mut dice);
    let has_reduction_clause =
        (build.has("-fopenmp-simd") || build.has("-fopenmp") && dice.percent(20)) && dice.percent(60);
    options.may_round_otherwise |= has_reduction_clause;
    let (wraps, uses_library) = (build.has("-fwrapv"), dice.percent(35));
    let data = match () {
        _ if options.may_round_otherwise => Data::SmallIntegers,
        _ if dice.percent(if uses_library { 60 } else { 15 }) => Data::WithExtremes,
        _ => Data::Fractions,
    };
    let floats = if build.reorders() || build.fuses() || has_reduction_clause {
        90
    } else if wraps {
        40
    } else {
        65
    };
    let mut generator = Generator {
        id: seed,
        number: if dice.percent(floats) { dice.pick(&FLOATS) } else { dice.pick(&INTEGERS) },
        mixes_types: dice.percent(25),
        has_variables: dice.percent(35),
        has_optional_data: dice.percent(25),
        uses_library,
        calls_inexact_functions: false,
        wraps,
        has_reduction_clause,
        has_openmp: build.has("-fopenmp"),
        changes_rounding: build.has("-frounding-math"),
        data,
        options,
        arrays: Vec::new(),
        sizes: ["n", "m", "p"].map(String::from),
        sizes_are_signed: true,
        declares_counters_first: dice.percent(25),
        counters: Vec::new(),
        scalars: Vec::new(),
        rows: Vec::new(),
        names: 0,
        dice,
    };
    generator.case()
}

impl Generator {
    fn some_number(&mut self) -> Number {
        match self.mixes_types && self.dice.percent(50) {
            true if self.dice.percent(50) => self.dice.pick(&FLOATS),
            true => self.dice.pick(&INTEGERS),
            false => self.number,
        }
    }

    fn choose_arrays(&mut self) {
        use Layout::*;
        let layouts = [Flat, Flat, FlatByMacro, VariableLength, VariableLength, Global, RowTable, InStruct, OfStructs];
        let (usual, written) = (self.dice.pick(&layouts), 1 + self.dice.below(2));
        for (position, letter) in ["a", "b", "c", "d"].into_iter().enumerate().take(written + 1 + self.dice.below(2)) {
            let layout = if self.dice.percent(75) { usual } else { self.dice.pick(&layouts) };
            let rank = self.dice.pick(&[1, 1, 2, 2, 2, 2, 2, 3]);
            let layout = match (layout, rank) {
                (OfStructs, 1) | (RowTable | FlatByMacro, 2) | (InStruct, 1 | 2) | (Global | VariableLength, _) => {
                    layout
                }
                _ => Flat,
            };
            let element = self.some_number();
            self.arrays.push(Array {
                name: format!("{letter}{}", self.id),
                element,
                rank,
                layout,
                is_wide: rank < 3 && self.dice.percent(30),
                is_written: position < written,
                is_restrict: layout == Flat && self.dice.percent(20),
            });
        }
    }

    fn choose_sizes(&mut self, text: &mut Text) {
        let id = self.id;
        let ty = self.dice.mostly(70, &["int", "long", "size_t", "unsigned"]);
        self.sizes_are_signed = matches!(ty, "int" | "long");
        match self.dice.below(10) {
            0 => {
                text.file_scope += &format!("struct shape{id} {{ {ty} n, m, p; }};\n");
                text.parameters.push(format!("UNUSED const struct shape{id} *shape"));
                text.arguments.push(format!("&(struct shape{id}){{n, m, p}}"));
                self.sizes = self.sizes.clone().map(|size| format!("shape->{size}"));
            }
            1 => {
                text.file_scope += &format!("{ty} n{id}, m{id}, p{id};\n");
                text.before_call += &format!("    n{id} = n, m{id} = m, p{id} = p;\n");
                self.sizes = self.sizes.clone().map(|size| format!("{size}{id}"));
            }
            _ => {
                text.parameters.extend(self.sizes.iter().map(|size| format!("UNUSED {ty} {size}")));
                text.arguments.extend(self.sizes.clone());
            }
        }
    }

    /// Adds a second buffer like the first array, if that is a plain pointer, and gives the lines that swap the two.
    fn add_swapped_buffer(&mut self) -> Option<String> {
        let first = self.arrays.first_mut().filter(|array| array.is_flat() || array.layout == Layout::RowTable)?;
        first.is_restrict = false;
        let second = Array { name: format!("e{}", self.id), ..first.clone() };
        let stars = if first.is_flat() { "*" } else { "**" };
        let (ty, a, b) = (first.element.name, &first.name, &second.name);
        let swap = format!("{{ {ty} {stars}old = {a}; {a} = {b}; {b} = old; }}");
        self.arrays.push(second);
        Some(swap)
    }

    fn body(&mut self) -> Vec<Code> {
        let outer_loop = self.dice.below(20);
        let swap = if outer_loop < 2 { self.add_swapped_buffer() } else { None };
        let mut nests = Vec::new();
        for _ in 0..self.dice.mostly(60, &[1, 2]) {
            let depth = self.dice.pick(&[1, 2, 2, 2, 2, 3, 3, 3]);
            let is_shared = self.has_openmp && self.dice.percent(50);
            nests.push(if is_shared { self.shared_nest(depth) } else { self.nest(depth) });
        }
        if self.has_reduction_clause {
            nests.push(self.reduction());
        }
        nests.extend(swap.map(Code::Line));
        let around = |open: &str, body, close: &str| vec![Code::Block(open.into(), body, close.into())];
        match outer_loop {
            0..=3 => around("for (int t = 0; t < steps; t++) {", nests, "}"),
            4 => around("do {", nests, "} while (random_int() % 2);"),
            5 if !self.declares_counters_first => {
                around("_Pragma(\"omp parallel for\") for (int t = 0; t < 1; t++) {", nests, "}")
            }
            6 | 7 => around("{ _Pragma(\"scop\")", nests, "_Pragma(\"endscop\") }"),
            _ => nests,
        }
    }

    /// The kernel's own variables, and the lines that read them after the loops.
    fn locals(&mut self) -> (String, String) {
        let ty = self.number.name;
        // A `firstprivate` clause reads it, so it must then have a value.
        let value = if self.has_openmp { " = 0" } else { "" };
        let (mut before, mut after) = (format!("    UNUSED {ty} scratch{value};\n"), String::new());
        if self.dice.percent(10) {
            before = format!("    {ty} scratch = 3;\n");
            after += "    note(scratch);\n";
        }
        before += &format!("    UNUSED {ty} kept = 2;\n    UNUSED int position = 1;\n");
        after += self.dice.pick(&["", "    note(kept);\n", "    note(position);\n"]);
        if self.has_reduction_clause || self.dice.percent(if self.options.may_round_otherwise { 50 } else { 15 }) {
            before += &format!("    {ty} total = 1;\n");
            after += "    note(total);\n";
            self.scalars.push(("total".into(), self.number));
        }
        if self.declares_counters_first && self.dice.percent(40) {
            before += "    int i = -1, j = -2, k = -3;\n";
            after += "    note(i), note(j), note(k);\n";
        } else if self.declares_counters_first {
            before += "    UNUSED int i, j, k;\n";
        }
        (before, after)
    }

    fn case(&mut self) -> Case {
        let (id, ty) = (self.id, self.number.name);
        let mut text = Text {
            parameters: vec!["UNUSED const int *order".into()],
            arguments: vec!["order".into()],
            ..Text::default()
        };
        self.choose_arrays();
        self.choose_sizes(&mut text);
        let (mut locals, mut uses) = self.locals();
        let body = self.body();
        self.arrays.iter().for_each(|array| array.describe(&mut text));
        let (constants, local_constants) = self.constant_declarations();
        locals += &local_constants;
        if self.has_optional_data {
            locals += &self.describe_optional(&mut text);
        }
        if self.wraps {
            text.parameters.push("UNUSED int huge".into());
            text.arguments.push("random_int() % 2 ? 0 : 2147483647 - len / 2".into());
        }
        if self.arrays[0].is_flat() && self.dice.percent(30) {
            uses += &format!("    note({}[0]);\n", self.arrays[0].name);
        }
        let blend = self.dice.pick(&[
            "return x < y ? x : y;",
            "if (x > y) return y / 2; return x;",
            "x /= 2; return x + y / 4;",
        ]);
        let alpha = match self.number.is_float() {
            true if self.data == Data::SmallIntegers => "random_int() % 4 - 1",
            true => "random_int() % 200 / 101.0 - 0.6",
            false => "random_int() % 9",
        };
        let Options { before, inside, after, may_round_otherwise } = self.options;
        let (data, changes_rounding) = (self.data as u8, u8::from(self.changes_rounding));
        let Text { file_scope, parameters, before_call, arguments, after_call } = text;
        let (parameters, arguments) = (parameters.join(", "), arguments.join(", "));
        let is_small = self.arrays.iter().any(|array| array.rank == 3 || array.layout == Layout::Global);
        Case {
            number: id,
            head: format!(
                "{file_scope}{constants}UNUSED static inline {ty} blend{id}({ty} x, {ty} y) {{ {blend} }}\n\
                 UNUSED static void order{id}({ty} *x, {ty} *y) {{ if (*x > *y) {{ {ty} old = *x; *x = *y; *y = old; }} }}\n\
                 {ty} shared{id};\n\
                 {before}APART void kernel{id}(UNUSED int len, UNUSED int steps, UNUSED {ty} alpha,\n    {parameters})\n{{\n{inside}{locals}"
            ),
            body,
            tail: format!(
                "{uses}}}\n{after}static void call{id}(int n, int m, int p)\n{{\n    choose_data({data});\n    shared{id} = 0;\n    \
                 int len = MAX(MAX(n, m), MAX(p, 3)), steps = (n + p) % 4;\n    \
                 int *order = indices(len + 1, len);\n    {ty} alpha = {alpha};\n{before_call}    \
                 begin_call({changes_rounding});\n    kernel{id}(len, steps, alpha, {arguments});\n    end_call();\n    \
                 note(shared{id});\n{after_call}}}\n"
            ),
            largest_size: if is_small { SMALL_SIZE } else { LARGE_SIZE },
            may_round_otherwise,
            calls_inexact_functions: self.calls_inexact_functions,
            other_file: String::new(),
        }
    }
}
