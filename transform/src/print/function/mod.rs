//! Writes a function of the IR as C.

mod control;
mod inlining;
mod names;
mod scratch;
mod values;
mod variables;
mod workers;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt::{Display, Write};

use rustc_hash::FxHashMap;

use super::instructions::Definitions;
use super::{Expression, Formulas, Support, Vectorizers, attributes};
use crate::flags::Flags;
use crate::front::InheritedOptions;
use crate::geometry::Var;
use crate::ir::{Function, Op, Place, Runtime, Value};
use crate::model::{ArrayId, Index};
use inlining::Inlining;
use names::Names;
pub use names::Naming;
pub use scratch::MOST_SCRATCH;
use values::Pending;
use variables::Variables;

/// What a variant is for. A trial runs on arrays that are laid out already, so it can only pad copies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Output,
    Trial,
}

/// What a function's C needs beyond its IR.
pub struct Frame {
    pub purpose: Purpose,
    /// The recipe's limit on scratch memory, in bytes.
    pub most_scratch: Option<u64>,
    /// For each of the user's arrays, the size of an element and the lengths of the box around those that are used.
    pub footprint: Vec<(u32, Vec<Index>)>,
    pub has_floating_point: bool,
    /// Whether parallel loops run on the team that the original would start, however small that is.
    pub has_team: bool,
    pub fuses: bool,
    pub vectorizers: Vectorizers,
    /// Whether they are off all the same in a build that does not let them reorder a reduction.
    pub vectorizers_must_reorder: bool,
    pub flags: Flags,
    pub inherited: InheritedOptions,
}

/// The definition of `int NAME(const struct ARGUMENTS *)`, after those of its workers. It returns 0, having written
/// nothing, if it cannot get its scratch memory.
pub fn function(function: &Function, frame: &Frame, naming: &Naming, support: &Support) -> String {
    let (inlining, mut names) = (Inlining::of(function), Names::new(naming, &support.prefix));
    let params = function.params.iter().zip(0..).map(|(param, number)| (Var::Param(number), names.fresh(&param.name)));
    let vars = params.collect();
    // A local array is named where it is declared.
    let outermost = function
        .arrays
        .iter()
        .map(|array| (!matches!(array.place, Place::Stack(_) | Place::View(_))).then(|| names.fresh(&array.name)));
    let mut printer = Printer {
        function,
        frame,
        support,
        name: &naming.function,
        variables: &Variables::of(function, &inlining),
        inlining: &inlining,
        vars,
        arrays: outermost.collect(),
        names,
        out: Lines { text: String::new(), depth: 1 },
        used: RefCell::default(),
        named: FxHashMap::default(),
        declared: FxHashMap::default(),
        pending: Vec::new(),
        buffers: FxHashMap::default(),
        workers: Vec::new(),
    };
    printer.name_buffers();
    printer.block(&function.body);
    let body = std::mem::take(&mut printer.out.text);
    if function.body.instrs.iter().any(|instr| instr.op == Op::Runtime(Runtime::GatherErrors)) {
        printer.out.line(format_args!("if (!{}can_gather_errors()) return 0;", support.prefix));
    }
    let release = printer.allocate().map_or(String::new(), |release| format!("    {release}\n"));
    let allocation = std::mem::take(&mut printer.out.text);
    printer.unpack();
    let nt = &support.prefix;
    let lap = if frame.purpose == Purpose::Trial { format!(", void (*{nt}lap)(int)") } else { String::new() };
    let signature = format!("static int {}(const struct {} *{nt}arguments{lap})", naming.function, naming.arguments);
    let body = [&printer.out.text, &allocation, &body, &release, "    return 1;\n"].concat();
    printer.workers.concat() + &attributes::definition(frame, support, &signature, &body, true)
}

struct Printer<'a> {
    function: &'a Function,
    frame: &'a Frame,
    support: &'a Support,
    name: &'a str,
    inlining: &'a Inlining,
    variables: &'a Variables,
    names: Names<'a>,
    out: Lines,
    /// The C names of the parameters, and of the counters that are in scope.
    vars: FxHashMap<Var, String>,
    /// The C name of each array that has been declared.
    arrays: Vec<Option<String>>,
    used: RefCell<Used>,
    /// The values that are in a constant or a variable.
    named: FxHashMap<Value, Expression>,
    /// The name of each variable that has been declared.
    declared: FxHashMap<variables::Variable, String>,
    /// The values that wait to be written into their one use, oldest first.
    pending: Vec<Pending>,
    buffers: FxHashMap<ArrayId, scratch::Buffer>,
    /// The definitions of the functions that its parallel loops call.
    workers: Vec<String>,
}

/// What the text so far names, so that nothing else is declared or passed.
#[derive(Default)]
struct Used {
    vars: BTreeSet<Var>,
    arrays: BTreeSet<ArrayId>,
}

/// Indented lines of C.
struct Lines {
    text: String,
    depth: usize,
}

impl Lines {
    fn line(&mut self, line: impl Display) {
        writeln!(self.text, "{:margin$}{line}", "", margin = 4 * self.depth).expect("a string takes any text");
    }

    fn open(&mut self, head: impl Display) {
        self.line(format!("{head} {{").trim_start());
        self.depth += 1;
    }

    fn close(&mut self) {
        self.depth -= 1;
        self.line("}");
    }
}

impl<'a> Printer<'a> {
    fn definitions(&self) -> Definitions<'a> {
        Definitions { support: self.support, model: &self.function.model }
    }

    fn var(&self, var: Var) -> String {
        self.used.borrow_mut().vars.insert(var);
        self.vars[&var].clone()
    }

    fn array(&self, array: ArrayId) -> &str {
        let array = if let Place::View(start) = self.function[array].place { start } else { array };
        self.used.borrow_mut().arrays.insert(array);
        self.arrays[array.0].as_ref().expect("an array is declared before its uses")
    }

    fn formula(&self, write: impl FnOnce(&Formulas) -> Expression) -> Expression {
        write(&Formulas::new(self.support, &|var| self.var(var)))
    }

    fn index(&self, index: &Index) -> Expression {
        self.formula(|formulas| formulas.index(index))
    }

    /// The C type that an array's name points to.
    fn pointee(&self, array: ArrayId) -> String {
        let (array, element) = (&self.function[array], self.function[array].element.spelling());
        match array.place {
            _ if array.has_table() => "void *const".into(),
            Place::Argument { is_written: false } => format!("const {element}"),
            _ => element.into(),
        }
    }

    /// Declares the parameters and the arrays that the rest uses.
    fn unpack(&mut self) {
        let (nt, mut lines) = (&self.support.prefix, Vec::new());
        // A derived parameter uses earlier ones.
        for (number, param) in self.function.params.iter().enumerate().rev() {
            let var = Var::Param(number as u32);
            if self.used.borrow().vars.contains(&var) {
                let passed = || format!("({}){nt}arguments->{nt}p{number}", param.ty.scalar.spelling());
                let value = param.derived.as_ref().map_or_else(passed, |value| self.index(value).to_string());
                lines.insert(0, format!("const {} {} = {value};", param.ty.scalar.spelling(), self.vars[&var]));
            }
        }
        let arrays = self.used.take().arrays.into_iter().filter(|&array| !self.function[array].is_private());
        lines.extend(arrays.map(|array| {
            format!("{} *const {} = {nt}arguments->{nt}a{};", self.pointee(array), self.array(array), array.0)
        }));
        if !lines.iter().any(|line| line.contains("->")) {
            lines.push(format!("(void){nt}arguments;"));
        }
        lines.iter().for_each(|line| self.out.line(line));
    }
}
