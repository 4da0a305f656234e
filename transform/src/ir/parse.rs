//! Reads a function from the text that `text` writes.

use std::str::FromStr;

use rustc_hash::FxHashMap;

use super::text::{FOR_KINDS, PLAIN_OPS, ROLES};
use super::{
    Access, Array, Block, Builder, Call, For, ForKind, Function, Group, Instr, LANE, Loop, Member, Op, Param, Place,
    Range, Role, Runtime, Source, Statement, Stride, Type, Value, Values,
};
use crate::front::library_name;
use crate::geometry::{Polyhedron, Var};
use crate::model::{ArrayId, Condition, Element, Index, Interval, ReductionOp, Rounding};
use crate::targets::{Rule, Target};
use crate::types::DataModel;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: expected {expected}, found `{found}`")]
pub struct ParseError {
    line: usize,
    expected: String,
    found: String,
}

type Parsed<T> = Result<T, ParseError>;

impl FromStr for Function {
    type Err = ParseError;

    fn from_str(text: &str) -> Parsed<Self> {
        let (vars, arrays, values) = Default::default();
        let mut parser = Parser { text, rest: text, vars, arrays, values };
        let mut function = parser.header()?;
        function.body = parser.block(&mut Builder::new(&mut function))?;
        parser.expect("\n")?;
        parser.expect("")?;
        Ok(function)
    }
}

struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
    vars: FxHashMap<&'a str, Var>,
    arrays: FxHashMap<&'a str, ArrayId>,
    values: FxHashMap<&'a str, Value>,
}

/// A name without the number that makes it unique.
fn stem(name: &str) -> &str {
    name.split_once('.').map_or(name, |(stem, _)| stem)
}

impl<'a> Parser<'a> {
    /// The next word, constant in backquotes or mark. It is empty at the end.
    fn peek(&self) -> &'a str {
        let rest = self.rest.trim_start_matches(' ');
        let is_letter = |letter: char| letter.is_ascii_alphanumeric() || "_.%$'".contains(letter);
        let length = match rest.chars().next() {
            Some('`') => rest[1..].find('`').map_or(rest.len(), |end| end + 2),
            Some('>') if rest.starts_with(">=") => 2,
            Some(first) if !is_letter(first) => first.len_utf8(),
            _ => rest.find(|letter| !is_letter(letter)).unwrap_or(rest.len()),
        };
        &rest[..length]
    }

    /// Takes the next token if `read` makes something of it.
    fn take<T>(&mut self, expected: &str, read: impl FnOnce(&Self, &'a str) -> Option<T>) -> Parsed<T> {
        let token = self.peek();
        let meaning = read(self, token).ok_or_else(|| ParseError {
            line: 1 + self.text[..self.text.len() - self.rest.len()].matches('\n').count(),
            expected: expected.escape_debug().to_string(),
            found: token.escape_debug().to_string(),
        })?;
        self.rest = &self.rest.trim_start_matches(' ')[token.len()..];
        Ok(meaning)
    }

    fn expect(&mut self, wanted: &str) -> Parsed<()> {
        self.take(&format!("`{wanted}`"), |_, token| (token == wanted).then_some(()))
    }

    fn accept(&mut self, wanted: &str) -> bool {
        self.peek() == wanted && self.expect(wanted).is_ok()
    }

    fn word(&mut self) -> Parsed<&'a str> {
        self.take("a name", |_, token| Some(token).filter(|token| token.contains(char::is_alphanumeric)))
    }

    fn number<T: TryFrom<i128>>(&mut self) -> Parsed<T> {
        let sign = if self.accept("-") { -1 } else { 1 };
        self.take("a number", |_, token| T::try_from(sign * token.parse::<i128>().ok()?).ok())
    }

    fn keyed<T>(&mut self, key: &str, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<Option<T>> {
        if self.accept(key) { self.expect("=").and_then(|()| read(self)).map(Some) } else { Ok(None) }
    }

    fn one_of<T: Copy>(&mut self, words: &[(&str, T)], default: T) -> T {
        words.iter().find(|(word, _)| self.accept(word)).map_or(default, |(_, meaning)| *meaning)
    }

    /// Items between two marks, with commas between them.
    fn list<T>(&mut self, [open, close]: [&str; 2], mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        self.expect(open)?;
        while !self.accept(close) {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn bracketed<T>(&mut self, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.expect("[")?;
        let inside = read(self)?;
        self.expect("]").map(|()| inside)
    }

    fn header(&mut self) -> Parsed<Function> {
        self.expect("target")?;
        let isa = self.take("a target", |_, token| token.parse().ok())?;
        let long_double = self.keyed("long_double", Self::number)?.unwrap_or(16);
        let model =
            DataModel { char_is_signed: !self.accept("unsigned_char"), int: 4, long: 8, long_double, pointer: 8 };
        let mut function = Function::new(isa, model);
        function.approximates = self.accept("approximate");
        function.factor_limit = self.keyed("factors", Self::number)?;
        while self.expect("\n").map(|()| self.accept("param"))? {
            let (name, ty) = (self.word()?, self.ty()?);
            let derived = self.keyed("derived", |parser| parser.bracketed(Self::index))?;
            self.vars.insert(name, Var::Param(function.params.len() as u32));
            function.params.push(Param { name: stem(name).into(), ty, derived });
        }
        self.expect("counters")?;
        for (name, number) in self.list(["[", "]"], Self::word)?.into_iter().zip(0..) {
            self.vars.insert(name, Var::Loop(number));
            function.counters.push(stem(name).into());
        }
        while self.expect("\n").map(|()| self.accept("array"))? {
            let name = self.word()?;
            let array = self.array(name)?;
            self.arrays.insert(name, function.add_array(array));
        }
        self.expect("body")?;
        function.context = self.set("facts")?;
        Ok(function)
    }

    fn array(&mut self, name: &str) -> Parsed<Array> {
        let element = self.ty()?.scalar;
        let stride = |parser: &mut Self| Ok(Stride { length: parser.index()?, is_table: parser.accept("table") });
        let strides = self.keyed("strides", |parser| parser.list(["[", "]"], stride))?.unwrap_or_default();
        let place = match (self.keyed("stack", Self::number)?, self.keyed("heap", Self::indices)?) {
            (Some(length), _) => Place::Stack(length),
            (_, Some(extents)) => Place::Heap { extents, copies: self.keyed("copies", Self::number)?.unwrap_or(1) },
            _ => match self.keyed("view", Self::number)? {
                Some(array) => Place::View(ArrayId(array)),
                None => Place::Argument { is_written: self.accept("written") },
            },
        };
        let is_scalar = self.accept("scalar");
        let interval = self.keyed("interval", Self::interval)?;
        let member = |parser: &mut Self| Ok((parser.number()?, parser.expect(",").and(parser.number())?));
        let member = self.keyed("member", |parser| parser.bracketed(member))?;
        let member = member.map(|(family, offset)| Member { family, offset });
        let others = |parser: &mut Self| parser.list(["[", "]"], |parser| parser.number().map(ArrayId));
        let overlaps = self.keyed("overlaps", others)?.unwrap_or_default();
        Ok(Array { name: stem(name).into(), element, strides, place, is_scalar, interval, member, overlaps })
    }

    fn interval(&mut self) -> Parsed<Interval> {
        self.bracketed(|parser| Ok(Interval::new(parser.number()?, parser.expect(",").and(parser.number())?)))
    }

    fn ty(&mut self) -> Parsed<Type> {
        self.expect(":")?;
        self.take("a type", |_, token| Type::named(token))
    }

    fn block(&mut self, builder: &mut Builder) -> Parsed<Block> {
        self.expect("{")?;
        let params = if self.peek() == "|" { self.list(["|", "|"], |parser| parser.defined(builder))? } else { vec![] };
        let mut yields = Ok(Values::new());
        let block = builder.body(|builder| yields = self.instrs(builder));
        Ok(Block { params: params.into(), yields: yields?, ..block })
    }

    /// Reads to the end of a block, and gives its yields.
    fn instrs(&mut self, builder: &mut Builder) -> Parsed<Values> {
        let mut yields = Values::new();
        while !self.accept("}") {
            if self.accept("yield") {
                yields = self.operands()?;
            } else if !self.accept("\n") {
                let instr = self.instr(builder)?;
                builder.push(instr);
            }
        }
        Ok(yields)
    }

    fn instr(&mut self, builder: &mut Builder) -> Parsed<Instr> {
        let mut results = Values::new();
        while self.peek().starts_with('%') {
            results.push(self.defined(builder)?);
            self.take("`,` or `=`", |_, token| matches!(token, "," | "=").then_some(()))?;
        }
        let op = self.op(builder.target())?;
        let operands = if self.peek() == "(" { self.operands()? } else { Values::new() };
        let mut blocks = Vec::new();
        while self.peek() == "{" {
            blocks.push(self.block(builder)?);
        }
        Ok(Instr { results, op, operands, blocks })
    }

    fn defined(&mut self, builder: &mut Builder) -> Parsed<Value> {
        let name = self.take("a value", |_, token| token.strip_prefix('%'))?;
        let value = builder.new_value(self.ty()?);
        if name.contains('.') {
            builder.set_name(value, stem(name));
        }
        self.values.insert(name, value);
        Ok(value)
    }

    fn operands(&mut self) -> Parsed<Values> {
        let known = |parser: &Self, token: &str| parser.values.get(token.strip_prefix('%')?).copied();
        Ok(self.list(["(", ")"], |parser| parser.take("a defined value", known))?.into())
    }

    fn op(&mut self, target: &Target) -> Parsed<Op> {
        if let Some((_, op)) = PLAIN_OPS.iter().find(|(name, _)| self.accept(name)) {
            return Ok(op.clone());
        }
        let start = self.rest;
        Ok(match self.word()? {
            "int" => Op::Int(self.number()?),
            "float" => {
                Op::Float(self.take("a constant", |_, token| token.strip_prefix('`')?.strip_suffix('`'))?.into())
            }
            "param" => Op::Param(self.take("a parameter", |parser, token| match parser.vars.get(token)? {
                Var::Param(number) => Some(*number),
                _ => None,
            })?),
            "index" => Op::index(self.bracketed(Self::index)?),
            "test" => Op::Test(self.bracketed(Self::condition)?.into()),
            "call" => {
                let name = self.take("a function of the library", |_, token| library_name(token))?;
                Op::Call(Call { name, place: self.keyed("place", Self::indices)?.unwrap_or_default() }.into())
            }
            "by_compiler" => Op::ByCompiler { clang: self.accept("clang"), gcc: self.accept("gcc") },
            "instruction" => Op::Instruction(self.rule(target)?),
            "assume" => Op::Assume(self.interval()?),
            "partial_sum" => Op::PartialSum(self.number()?),
            "extract" => Op::Extract(self.number()?),
            "insert" => Op::Insert(self.number()?),
            "shuffle" => Op::Shuffle(self.list(["[", "]"], Self::number)?.into()),
            "reduce" => Op::Reduce(self.fold()?),
            "declare" => Op::Declare(self.array_id()?),
            "load" => Op::Load(self.access(target)?),
            "store" => Op::Store(self.access(target)?),
            "accumulate" => self.fold().and_then(|fold| Ok(Op::Accumulate(self.access(target)?, fold)))?,
            "address" => Op::Address(self.access(target)?),
            "lap" => Op::Runtime(Runtime::Lap(self.number()?)),
            "statement" => Op::Statement(self.statement()?.into()),
            "loop" => Op::Loop(self.scheduled_loop()?.into()),
            "range" => {
                let (counter, may_be_empty) = (self.var()?, !self.accept("nonempty"));
                Op::Range(Range { counter, may_be_empty, facts: self.set("facts")? }.into())
            }
            "group" => Op::Group(self.group()?),
            "for" => Op::For(self.counted_loop()?.into()),
            "parallel" => Op::Parallel(self.number()?),
            "break" => Op::Break,
            _ => {
                self.rest = start;
                self.take("an operation", |_, _| None)?
            }
        })
    }

    fn rule(&mut self, target: &Target) -> Parsed<&'static Rule> {
        self.take("a rule of the target", |_, token| target.rule_named(token))
    }

    fn fold(&mut self) -> Parsed<ReductionOp> {
        self.take("an operator", |_, token| match PLAIN_OPS.iter().find(|(name, _)| *name == token) {
            Some((_, Op::Binary(op))) => Some(ReductionOp::Operator(*op)),
            Some((_, Op::Min)) => Some(ReductionOp::Least),
            Some((_, Op::Max)) => Some(ReductionOp::Greatest),
            _ => library_name(token).map(ReductionOp::Function),
        })
    }

    fn array_id(&mut self) -> Parsed<ArrayId> {
        self.take("an array", |parser, token| parser.arrays.get(token).copied())
    }

    fn access(&mut self, target: &Target) -> Parsed<Access> {
        let element = Element { array: self.array_id()?, subscripts: self.indices()? }.into();
        let data = self.keyed("data", Self::number)?.unwrap_or(0);
        Ok(Access { element, data, rule: self.keyed("rule", |parser| parser.rule(target))? })
    }

    fn statement(&mut self) -> Parsed<Statement> {
        let place = self.keyed("number", Self::number::<usize>)?.zip(self.keyed("line", Self::number)?);
        let source = place.map(|(number, line)| Source { statement: number.saturating_sub(1), line });
        Ok(Statement {
            source,
            is_guarded: self.accept("guarded"),
            skips_ahead: self.accept("search"),
            domain: self.set("domain")?,
        })
    }

    fn group(&mut self) -> Parsed<Group> {
        Ok(Group {
            counter: self.var()?,
            copies: self.keyed("copies", Self::number)?.unwrap_or(1),
            lanes: self.keyed("lanes", Self::number)?.unwrap_or(1),
            is_lockstep: self.accept("lockstep"),
        })
    }

    fn scheduled_loop(&mut self) -> Parsed<Loop> {
        let group = self.group()?;
        Ok(Loop {
            counter: group.counter,
            group,
            role: self.one_of(&ROLES, Role::Main),
            threads: self.keyed("threads", Self::number)?.unwrap_or(1),
            is_shared: self.accept("shared"),
            is_aligned: self.accept("aligned"),
            prefetch: self.keyed("prefetch", Self::number)?,
            bounds: self.sets("bounds")?,
            facts: self.set("facts")?,
            needs: self.set("needs")?,
            hazards: self.sets("hazard")?,
        })
    }

    fn counted_loop(&mut self) -> Parsed<For> {
        Ok(For {
            counter: self.var()?,
            step: self.keyed("step", Self::number)?.unwrap_or(1),
            kind: self.one_of(&FOR_KINDS, ForKind::Counted),
            role: self.one_of(&ROLES, Role::Main),
            trips: self.keyed("trips", Self::number)?,
            prefetch: self.keyed("prefetch", Self::number)?,
            condition: self.set("while")?,
            facts: self.set("facts")?,
        })
    }

    fn sets(&mut self, key: &str) -> Parsed<Vec<Polyhedron>> {
        std::iter::from_fn(|| self.keyed(key, Self::constraints).transpose()).collect()
    }

    /// A set that is left out has no constraints.
    fn set(&mut self, key: &str) -> Parsed<Polyhedron> {
        Ok(self.keyed(key, Self::constraints)?.unwrap_or_default())
    }

    fn constraints(&mut self) -> Parsed<Polyhedron> {
        let constraint = |parser: &mut Self| match parser.comparison()?.as_affine() {
            Some(constraint) => Ok(constraint),
            None => parser.take("an affine constraint before this", |_, _| None),
        };
        Ok(self.list(["[", "]"], constraint)?.into_iter().collect())
    }

    fn condition(&mut self) -> Parsed<Condition> {
        match () {
            _ if self.accept("all") => self.list(["(", ")"], Self::condition).map(Condition::All),
            _ if self.accept("any") => self.list(["(", ")"], Self::condition).map(Condition::Any),
            _ => self.comparison().map(Condition::NonNegative),
        }
    }

    fn comparison(&mut self) -> Parsed<Index> {
        let greater = self.index()?;
        self.expect(">=")?;
        Ok(greater - self.index()?)
    }

    fn indices(&mut self) -> Parsed<Vec<Index>> {
        self.list(["[", "]"], Self::index)
    }

    fn index(&mut self) -> Parsed<Index> {
        let mut sum = if self.peek() == "-" { Index::default() } else { self.product()? };
        loop {
            sum = match () {
                _ if self.accept("+") => sum + self.product()?,
                _ if self.accept("-") => sum - self.product()?,
                _ => return Ok(sum),
            };
        }
    }

    fn product(&mut self) -> Parsed<Index> {
        let factor = self.factor()?;
        Ok(if self.accept("*") { factor * self.product()? } else { factor })
    }

    fn factor(&mut self) -> Parsed<Index> {
        let word = self.peek();
        if !["floor", "trunc", "select"].iter().any(|function| self.accept(function)) {
            return self.number::<i64>().map(Index::from).or_else(|_| self.var().map(Index::from));
        }
        self.expect("(")?;
        let value = if word == "select" {
            let condition = self.condition()?;
            let mut side = || self.expect(",").and_then(|()| self.index());
            Index::select(condition, side()?, side()?)
        } else {
            let numerator = self.index()?;
            self.expect(",")?;
            let divisor = self.take("a positive number", |_, token| token.parse().ok().filter(|&number| number > 0))?;
            numerator.quotient(divisor, if word == "floor" { Rounding::Down } else { Rounding::TowardZero })
        };
        self.expect(")").map(|()| value)
    }

    fn var(&mut self) -> Parsed<Var> {
        self.take("a variable", |parser, token| match (token.strip_prefix('$'), token.strip_suffix('\'')) {
            _ if token == "lane" => Some(LANE),
            (Some(number), _) => number.parse().ok().map(Var::Local),
            (_, Some(counter)) => parser.vars.get(counter).copied().map(super::group_start),
            _ => parser.vars.get(token).copied(),
        })
    }
}
