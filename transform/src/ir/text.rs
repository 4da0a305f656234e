//! Writes a function as text, which `parse` reads back.
//!
//! ```text
//! %i.3: long, %s.4: float8 = for k (%0, %zero.1, %n) { |%k.5: long, %s.6: float8|
//!   %7: float8 = load x[i' + k + lane] (%live.2)
//!   %s.8: float8 = add(%s.6, %7)
//!   yield(%k.5, %s.8)
//! }
//! ```
//!
//! - `float8` and `uchar64` are vectors of any width, and a vector of `bool` is a mask.
//! - `%s.4` is a value of the variable `s`.
//! - `loop` and `statement` are the schedule: a loop with what the recipe asks of it, and a statement with its domain.
//! - `group i copies=2 lanes=8 lockstep` holds iterations that go through a block together. `i'` is the first of them.
//! - `for` is a counted loop, whose operands are the start, the carried values and the end. If it is `masked`, its last
//!   vector reaches past the end.
//! - `if` branches on a condition or, until if-conversion, on a mask.
//! - In `load a[j + lane, $0] data=1 (%k, %m)`, `lane` gives the access a stride, `$0` is its first operand, and the
//!   last operand is a mask.
//! - `instruction pmaddwd` is a rule of the target's table.

use std::fmt::{self, Write};

use rustc_hash::FxHashMap;

use super::{Block, ForKind, Function, Group, Instr, LANE, Op, Place, Role, Runtime, Value};
use crate::ast::{BinaryOp, UnaryOp};
use crate::geometry::{Polyhedron, Var};
use crate::model::{Atom, Condition, Index, ReductionOp, Rounding};

/// The operations that have no attribute, by name.
pub(super) static PLAIN_OPS: &[(&str, Op)] = &[
    ("convert", Op::Convert),
    ("bitcast", Op::Bitcast),
    ("neg", Op::Unary(UnaryOp::Negate)),
    ("complement", Op::Unary(UnaryOp::Complement)),
    ("not", Op::Unary(UnaryOp::Not)),
    ("add", Op::Binary(BinaryOp::Add)),
    ("sub", Op::Binary(BinaryOp::Sub)),
    ("mul", Op::Binary(BinaryOp::Mul)),
    ("div", Op::Binary(BinaryOp::Div)),
    ("rem", Op::Binary(BinaryOp::Rem)),
    ("shl", Op::Binary(BinaryOp::Shl)),
    ("shr", Op::Binary(BinaryOp::Shr)),
    ("and", Op::Binary(BinaryOp::BitAnd)),
    ("or", Op::Binary(BinaryOp::BitOr)),
    ("xor", Op::Binary(BinaryOp::BitXor)),
    ("both", Op::Binary(BinaryOp::And)),
    ("either", Op::Binary(BinaryOp::Or)),
    ("lt", Op::Binary(BinaryOp::Lt)),
    ("le", Op::Binary(BinaryOp::Le)),
    ("gt", Op::Binary(BinaryOp::Gt)),
    ("ge", Op::Binary(BinaryOp::Ge)),
    ("eq", Op::Binary(BinaryOp::Eq)),
    ("ne", Op::Binary(BinaryOp::Ne)),
    ("min", Op::Min),
    ("max", Op::Max),
    ("abs_diff", Op::AbsDiff),
    ("quiet_less", Op::QuietLess),
    ("root", Op::Root),
    ("select", Op::Select),
    ("opaque", Op::Opaque),
    ("known", Op::Known),
    ("unlikely", Op::Unlikely),
    ("splat", Op::Splat),
    ("build", Op::Build),
    ("low", Op::Low),
    ("high", Op::High),
    ("concat", Op::Concat),
    ("first_lanes", Op::FirstLanes),
    ("any", Op::Any),
    ("first_set", Op::FirstSet),
    ("average", Op::Average),
    ("add_sat", Op::SaturatingAdd),
    ("sub_sat", Op::SaturatingSub),
    ("mul_high", Op::MulHigh),
    ("mul_q15", Op::MulQ15),
    ("widening_mul", Op::WideningMul),
    ("saturate", Op::Saturate),
    ("zip", Op::Zip),
    ("dot", Op::Dot),
    ("sad", Op::SumOfDistances),
    ("pack", Op::Pack),
    ("lookup", Op::Lookup),
    ("prefetch", Op::Prefetch),
    ("keep", Op::Keep),
    ("observe", Op::Observe),
    ("gather_errors", Op::Runtime(Runtime::GatherErrors)),
    ("publish_errors", Op::Runtime(Runtime::PublishErrors)),
    ("save_errno", Op::Runtime(Runtime::SaveErrno)),
    ("restore_errno", Op::Runtime(Runtime::RestoreErrno)),
    ("domain_error", Op::Runtime(Runtime::DomainError)),
    ("while", Op::While),
    ("if", Op::If),
    ("repeat", Op::Repeat),
];

pub(super) const ROLES: [(&str, Role); 5] = [
    ("remainder", Role::Remainder),
    ("edge", Role::Edge),
    ("alignment", Role::Alignment),
    ("packing", Role::Packing),
    ("layout", Role::Layout),
];

pub(super) const FOR_KINDS: [(&str, ForKind); 3] =
    [("once", ForKind::Once), ("masked", ForKind::Masked), ("shared", ForKind::Shared)];

/// The words that indices use, which no variable may be called.
const RESERVED: [&str; 6] = ["lane", "floor", "trunc", "select", "all", "any"];

impl Op {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Int(_) => "int",
            Self::Float(_) => "float",
            Self::Param(_) => "param",
            Self::Index(_) => "index",
            Self::Test(_) => "test",
            Self::Call(_) => "call",
            Self::ByCompiler { .. } => "by_compiler",
            Self::Instruction(_) => "instruction",
            Self::Assume(_) => "assume",
            Self::PartialSum(_) => "partial_sum",
            Self::Extract(_) => "extract",
            Self::Insert(_) => "insert",
            Self::Shuffle(_) => "shuffle",
            Self::Reduce(_) => "reduce",
            Self::Declare(_) => "declare",
            Self::Load(_) => "load",
            Self::Store(_) => "store",
            Self::Accumulate(..) => "accumulate",
            Self::Address(_) => "address",
            Self::Runtime(Runtime::Lap(_)) => "lap",
            Self::Statement(_) => "statement",
            Self::Loop(_) => "loop",
            Self::Range(_) => "range",
            Self::Group(_) => "group",
            Self::For(_) => "for",
            Self::Parallel(_) => "parallel",
            Self::Break => "break",
            _ => PLAIN_OPS.iter().find(|(_, op)| op == self).expect("every operation has a name").0,
        }
    }
}

/// A C identifier made of the first words of a user's expression, such as `image_width` for `image->width`.
pub fn identifier(text: &str) -> String {
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let joined = words.take(4).collect::<Vec<_>>().join("_");
    if joined.starts_with(|letter: char| letter.is_ascii_alphabetic()) { joined } else { format!("v{joined}") }
}

fn list(items: impl IntoIterator<Item = impl fmt::Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// A word with a space before it, or nothing.
fn flag(word: &str, is_set: bool) -> String {
    if is_set { format!(" {word}") } else { String::new() }
}

/// ` key=value`, or nothing.
fn keyed(key: &str, value: Option<impl fmt::Display>) -> String {
    value.map_or(String::new(), |value| format!(" {key}={value}"))
}

fn word_for<T: PartialEq>(words: &[(&str, T)], meaning: &T) -> String {
    words.iter().map(|(word, known)| flag(word, known == meaning)).collect()
}

struct Writer<'a> {
    function: &'a Function,
    params: Vec<String>,
    counters: Vec<String>,
    arrays: Vec<String>,
    numbers: FxHashMap<Value, usize>,
}

impl fmt::Display for Function {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut counts: FxHashMap<String, usize> = RESERVED.iter().map(|word| ((*word).into(), 1)).collect();
        let mut unique = |name: &String| {
            let stem = identifier(name);
            let count = *counts.entry(stem.clone()).and_modify(|count| *count += 1).or_insert(1);
            if count == 1 { stem } else { format!("{stem}.{count}") }
        };
        let mut writer = Writer {
            function: self,
            params: self.params.iter().map(|param| unique(&param.name)).collect(),
            counters: self.counters.iter().map(&mut unique).collect(),
            arrays: self.arrays.iter().map(|array| unique(&array.name)).collect(),
            numbers: FxHashMap::default(),
        };
        writer.header(out)?;
        writer.block(&self.body, 0, out)?;
        out.write_char('\n')
    }
}

impl Writer<'_> {
    fn header(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Function { isa, model, params, arrays, context, .. } = self.function;
        let approximates = flag("approximate", self.function.approximates);
        let range = keyed("factors", self.function.factor_limit);
        let unsigned = flag("unsigned_char", !model.char_is_signed);
        writeln!(out, "target {isa} long_double={}{unsigned}{approximates}{range}", model.long_double)?;
        for (param, name) in params.iter().zip(&self.params) {
            let derived = param.derived.as_ref().map(|value| format!("[{}]", self.index(value)));
            writeln!(out, "param {name}: {}{}", param.ty, keyed("derived", derived))?;
        }
        writeln!(out, "counters [{}]", list(&self.counters))?;
        for (array, name) in arrays.iter().zip(&self.arrays) {
            let strides =
                array.strides.iter().map(|stride| self.index(&stride.length) + &flag("table", stride.is_table));
            let place = match &array.place {
                Place::Argument { is_written } => flag("written", *is_written),
                Place::View(start) => format!(" view={}", start.0),
                Place::Stack(length) => format!(" stack={length}"),
                Place::Heap { extents, copies } => {
                    format!(" heap={}{}", self.indices(extents), keyed("copies", Some(copies).filter(|&&it| it > 1)))
                }
            };
            let interval = array.interval.map(|interval| format!("[{}, {}]", interval.least(), interval.greatest()));
            let overlaps = array.overlaps.iter().map(|other| other.0);
            let overlaps = Some(format!("[{}]", list(overlaps))).filter(|_| !array.overlaps.is_empty());
            let (ty, scalar) = (super::Type::from(array.element), flag("scalar", array.is_scalar));
            let member = array.member.map(|member| format!("[{}, {}]", member.family, member.offset));
            let facts = keyed("interval", interval) + &keyed("member", member) + &keyed("overlaps", overlaps);
            writeln!(out, "array {name}: {ty} strides=[{}]{place}{scalar}{facts}", list(strides))?;
        }
        write!(out, "body{} ", self.set("facts", context))
    }

    fn block(&mut self, block: &Block, depth: usize, out: &mut fmt::Formatter) -> fmt::Result {
        let params =
            if block.params.is_empty() { String::new() } else { format!(" |{}|", self.defined(&block.params)) };
        if block.instrs.is_empty() && block.yields.is_empty() {
            return write!(out, "{{{params}}}");
        }
        writeln!(out, "{{{params}")?;
        let margin = "  ".repeat(depth);
        for instr in &block.instrs {
            write!(out, "{margin}  ")?;
            self.instr(instr, depth + 1, out)?;
        }
        if !block.yields.is_empty() {
            writeln!(out, "{margin}  yield({})", self.used(&block.yields))?;
        }
        write!(out, "{margin}}}")
    }

    fn instr(&mut self, instr: &Instr, depth: usize, out: &mut fmt::Formatter) -> fmt::Result {
        if !instr.results.is_empty() {
            write!(out, "{} = ", self.defined(&instr.results))?;
        }
        let attributes = self.attributes(&instr.op);
        write!(out, "{}{attributes}", instr.op.name())?;
        if !instr.operands.is_empty() {
            write!(out, "{}({})", if attributes.is_empty() { "" } else { " " }, self.used(&instr.operands))?;
        }
        for block in &instr.blocks {
            out.write_char(' ')?;
            self.block(block, depth, out)?;
        }
        out.write_char('\n')
    }

    fn value(&self, value: Value) -> String {
        let number = self.numbers.get(&value).map_or("undefined".into(), usize::to_string);
        self.function.name(value).map_or(format!("%{number}"), |name| format!("%{}.{number}", identifier(name)))
    }

    fn defined(&mut self, values: &[Value]) -> String {
        for &value in values {
            self.numbers.insert(value, self.numbers.len());
        }
        list(values.iter().map(|&value| format!("{}: {}", self.value(value), self.function.ty(value))))
    }

    fn used(&self, values: &[Value]) -> String {
        list(values.iter().map(|&value| self.value(value)))
    }

    fn attributes(&self, op: &Op) -> String {
        if let Some(access) = op.access() {
            let subscripts = self.indices(&access.element.subscripts);
            let fold = if let Op::Accumulate(_, fold) = op { format!(" {}", fold_name(*fold)) } else { String::new() };
            let more = keyed("data", Some(access.data).filter(|&count| count > 0))
                + &keyed("rule", access.rule.map(|rule| rule.name));
            return format!("{fold} {}{subscripts}{more}", self.arrays[access.element.array.0]);
        }
        match op {
            Op::Int(number) => format!(" {number}"),
            Op::Float(text) => format!(" `{text}`"),
            Op::Param(number) => format!(" {}", self.params[*number as usize]),
            Op::Index(index) => format!(" [{}]", self.index(index)),
            Op::Test(condition) => format!(" [{}]", self.condition(condition)),
            Op::Call(call) => {
                let place = Some(self.indices(&call.place)).filter(|_| !call.place.is_empty());
                format!(" {}{}", call.name, keyed("place", place))
            }
            Op::ByCompiler { clang, gcc } => flag("clang", *clang) + &flag("gcc", *gcc),
            Op::Instruction(rule) => format!(" {}", rule.name),
            Op::Assume(interval) => format!(" [{}, {}]", interval.least(), interval.greatest()),
            Op::Extract(number) | Op::Insert(number) | Op::Parallel(number) | Op::PartialSum(number) => {
                format!(" {number}")
            }
            Op::Runtime(Runtime::Lap(part)) => format!(" {part}"),
            Op::Shuffle(lanes) => format!(" [{}]", list(lanes.iter())),
            Op::Reduce(fold) => format!(" {}", fold_name(*fold)),
            Op::Declare(array) => format!(" {}", self.arrays[array.0]),
            Op::Statement(statement) => [
                keyed("number", statement.source.map(|source| source.statement + 1)),
                keyed("line", statement.source.map(|source| source.line)),
                flag("guarded", statement.is_guarded),
                flag("search", statement.skips_ahead),
                self.set("domain", &statement.domain),
            ]
            .concat(),
            Op::Loop(this) => [
                self.group(&this.group),
                word_for(&ROLES, &this.role),
                keyed("threads", Some(this.threads).filter(|&threads| threads > 1)),
                flag("shared", this.is_shared),
                flag("aligned", this.is_aligned),
                keyed("prefetch", this.prefetch),
                this.bounds.iter().map(|set| format!(" bounds={}", self.constraints(set))).collect(),
                self.set("facts", &this.facts),
                self.set("needs", &this.needs),
                this.hazards.iter().map(|set| format!(" hazard={}", self.constraints(set))).collect(),
            ]
            .concat(),
            Op::Range(range) => {
                let (counter, facts) = (self.var(range.counter), self.set("facts", &range.facts));
                format!(" {counter}{}{facts}", flag("nonempty", !range.may_be_empty))
            }
            Op::Group(group) => self.group(group),
            Op::For(this) => [
                format!(" {}", self.var(this.counter)),
                keyed("step", Some(this.step).filter(|&step| step > 1)),
                word_for(&FOR_KINDS, &this.kind),
                word_for(&ROLES, &this.role),
                keyed("trips", this.trips),
                keyed("prefetch", this.prefetch),
                self.set("while", &this.condition),
                self.set("facts", &this.facts),
            ]
            .concat(),
            _ => String::new(),
        }
    }

    fn group(&self, group: &Group) -> String {
        let [copies, lanes] = [group.copies, group.lanes].map(|count| Some(count).filter(|&count| count > 1));
        let lockstep = flag("lockstep", group.is_lockstep);
        format!(" {}{}{}{lockstep}", self.var(group.counter), keyed("copies", copies), keyed("lanes", lanes))
    }

    fn set(&self, key: &str, set: &Polyhedron) -> String {
        keyed(key, Some(self.constraints(set)).filter(|_| !set.constraints().is_empty()))
    }

    fn constraints(&self, set: &Polyhedron) -> String {
        format!("[{}]", list(set.constraints().iter().map(|constraint| self.comparison(&constraint.into()))))
    }

    fn condition(&self, condition: &Condition) -> String {
        match condition {
            Condition::NonNegative(value) => self.comparison(value),
            Condition::All(parts) => format!("all({})", list(parts.iter().map(|part| self.condition(part)))),
            Condition::Any(parts) => format!("any({})", list(parts.iter().map(|part| self.condition(part)))),
        }
    }

    fn comparison(&self, value: &Index) -> String {
        let (greater, less) = value.sides();
        format!("{} >= {}", self.index(&greater), self.index(&less))
    }

    fn indices(&self, indices: &[Index]) -> String {
        format!("[{}]", list(indices.iter().map(|index| self.index(index))))
    }

    fn index(&self, index: &Index) -> String {
        let mut text = String::new();
        for (monomial, coefficient) in index.written_terms() {
            let factor = (coefficient.abs() != 1 || monomial.is_empty()).then(|| coefficient.abs().to_string());
            let factors: Vec<_> = factor.into_iter().chain(monomial.iter().map(|atom| self.atom(atom))).collect();
            text += match (text.is_empty(), coefficient < 0) {
                (true, false) => "",
                (true, true) => "-",
                (false, false) => " + ",
                (false, true) => " - ",
            };
            text += &factors.join("*");
        }
        if text.is_empty() { "0".into() } else { text }
    }

    fn atom(&self, atom: &Atom) -> String {
        match atom {
            Atom::Var(var) => self.var(*var),
            Atom::Select(select) => {
                format!("select({}, {}, {})", self.condition(&select.0), self.index(&select.1), self.index(&select.2))
            }
            Atom::Quotient(numerator, divisor, Rounding::Down) => {
                format!("floor({}, {divisor})", self.index(numerator))
            }
            Atom::Quotient(numerator, divisor, _) => format!("trunc({}, {divisor})", self.index(numerator)),
            Atom::Data(_) => "data".into(),
        }
    }

    fn var(&self, var: Var) -> String {
        match var {
            Var::Param(number) => self.params[number as usize].clone(),
            Var::Loop(number) => self.counters[number as usize].clone(),
            Var::OtherLoop(number) => format!("{}'", self.counters[number as usize]),
            Var::Local(number) => format!("${number}"),
            LANE => "lane".into(),
            Var::OtherLocal(number) => format!("${number}'"),
        }
    }
}

fn fold_name(fold: ReductionOp) -> &'static str {
    match fold {
        ReductionOp::Operator(op) => Op::Binary(op).name(),
        ReductionOp::Least => "min",
        ReductionOp::Greatest => "max",
        ReductionOp::Function(name) => name,
    }
}
