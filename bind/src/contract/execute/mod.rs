//! Runs a function on symbols, and notes what must hold at each step.
//!
//! Each step may take it that the obligations of the earlier ones were met, since all are tested before the call.

mod arithmetic;
mod calls;
mod expressions;
mod induction;
mod loops;
mod memory;
mod state;
mod statements;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use nestune_transform::ast::{Function, Span, VarId};
use nestune_transform::front::Unit;
use nestune_transform::normalise::decline::DeclineReason;
use nestune_transform::types::{Scalar, Type};

use self::memory::Object;
use self::state::{Exits, Pointer, State, Value};
use super::faults::{Fault, Source};
use super::obligations::{Limit, Obligation, Solver};
use super::polynomial::{Poly, Symbol};
use super::signature::innermost;
use super::symbols::{Interval, Meaning, Symbols};
use super::test::Test;

const MOST_STEPS: usize = 400_000;
const MOST_OBLIGATIONS: usize = 4_000;

type Run<T> = Result<T, DeclineReason>;

pub struct Outcome<'a> {
    pub solver: Solver<'a>,
    pub obligations: Vec<(Obligation, Source)>,
    /// Of each pointer argument, by its position.
    pub uses: BTreeMap<usize, Use>,
    pub data_may_overflow: bool,
    pub uses_char: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Use {
    pub is_accessed: bool,
    pub is_written: bool,
    pub is_indexed: bool,
}

struct Executor<'a> {
    unit: &'a Unit,
    /// The function that is being wrapped, and the helpers that are running.
    calls: Vec<&'a Function>,
    symbols: Symbols,
    premises: Vec<(Poly, String)>,
    /// The arguments whose sign the function tests itself.
    tested: BTreeSet<Symbol>,
    state: State,
    exits: Exits,
    objects: Vec<Object>,
    /// The object of each variable that is kept in memory.
    homes: HashMap<VarId, usize>,
    /// The lengths in each variable's type that are not constant.
    lengths: HashMap<VarId, Vec<Poly>>,
    /// The code is being run only to learn its effect, and leaves its obligations when it is run again.
    is_trial: bool,
    obligations: Vec<(Obligation, Source)>,
    obliged: HashSet<Obligation>,
    uses: BTreeMap<usize, Use>,
    data_may_overflow: bool,
    uses_char: bool,
    steps: usize,
}

pub fn run<'a>(unit: &'a Unit, function: &'a Function) -> Run<Outcome<'a>> {
    let mut executor = Executor {
        unit,
        calls: Vec::new(),
        symbols: Symbols::default(),
        premises: Vec::new(),
        tested: BTreeSet::new(),
        state: State::default(),
        exits: Exits::default(),
        objects: Vec::new(),
        homes: HashMap::new(),
        lengths: HashMap::new(),
        is_trial: false,
        obligations: Vec::new(),
        obliged: HashSet::new(),
        uses: BTreeMap::new(),
        data_may_overflow: false,
        uses_char: false,
        steps: 0,
    };
    let arguments = function.parameters.iter().enumerate().map(|(position, &id)| executor.argument(position, id));
    let arguments = arguments.collect();
    executor.enter(function, arguments)?;
    let Executor { symbols, premises, obligations, uses, data_may_overflow, uses_char, .. } = executor;
    Ok(Outcome { solver: Solver { unit, symbols, premises }, obligations, uses, data_may_overflow, uses_char })
}

impl Executor<'_> {
    fn argument(&mut self, position: usize, id: VarId) -> Value {
        let variable = &self.unit[id];
        match (&variable.ty, self.interval(&variable.ty)) {
            (_, Some(interval)) => Value::Integer(self.symbols.argument(position, interval)),
            (Type::Pointer(target), _) => {
                self.uses.insert(position, Use::default());
                Value::Pointer(Pointer::to(self.add_slice(position, innermost(target))))
            }
            _ => Value::Other,
        }
    }

    /// Of an integer type.
    fn interval(&self, ty: &Type) -> Option<Interval> {
        ty.scalar().filter(|ty| !ty.is_float()).map(|ty| self.unit.model.range(ty))
    }

    /// Any value of a type.
    fn unknown(&mut self, ty: &Type, source: Span) -> Value {
        match (ty, self.interval(ty)) {
            (_, Some(interval)) => Value::Integer(self.symbols.free(interval, Some(source)).into()),
            (Type::Pointer(_), _) => Value::Pointer(Pointer::default()),
            _ => Value::Other,
        }
    }

    /// One that may go either way.
    fn unknown_test(&mut self, source: Span) -> Test {
        Test::NonNegative(self.symbols.free((-1, 0), Some(source)).into())
    }

    fn step(&mut self) -> Run<()> {
        self.steps += 1;
        if self.steps > MOST_STEPS || self.obligations.len() > MOST_OBLIGATIONS {
            return Err(DeclineReason::new("it is too large to bound").help("wrap its parts one by one"));
        }
        Ok(())
    }

    fn proves(&self, claim: &Poly) -> bool {
        let known = self.state.path.iter().flat_map(Test::constraints);
        let known: Vec<_> = known.chain(self.premises.iter().map(|(premise, _)| premise)).cloned().collect();
        self.symbols.imply(&known, claim)
    }

    fn oblige(&mut self, when: Test, value: Poly, limit: Limit, source: Source) {
        if self.is_trial || when.as_constant() == Some(false) || self.symbols.interval(&value).1 <= 0 {
            return;
        }
        let obligation = Obligation { path: self.state.path.clone(), when, value, limit };
        if self.obliged.insert(obligation.clone()) {
            self.obligations.push((obligation, source));
        }
    }

    fn require(&mut self, constraint: Poly, source: Source) {
        self.oblige(Test::TRUE, -constraint, Limit::Zero, source);
    }

    fn require_within(&mut self, value: &Poly, (least, greatest): Interval, source: Source) {
        self.require(value - least, source);
        self.require(-value + greatest, source);
    }

    fn forbid(&mut self, test: Test, source: Source) {
        self.oblige(test, 1.into(), Limit::Zero, source);
    }

    /// Turns away negative values of an argument that is used as a size or a stride, unless the function sees to them.
    fn presume_not_negative(&mut self, symbol: Symbol) {
        let (&Meaning::Argument(position), value) = (self.symbols.meaning(symbol), Poly::from(symbol)) else { return };
        if !self.tested.contains(&symbol) && !self.proves(&value) && !self.proves(&-&value) {
            let name = &self.unit[self.calls[0].parameters[position]].name;
            self.premises.push((value, format!("`{name}` is a size or a stride")));
        }
    }

    /// The value as it would be if no unsigned arithmetic in it wrapped, which then must not.
    fn unwrapped(&mut self, value: &Poly, span: Span) -> Poly {
        let (least_int, greatest_int) = self.unit.model.range(Scalar::Int);
        value.symbols().into_iter().fold(value.clone(), |value, symbol| match self.symbols.meaning(symbol).clone() {
            // A subscript is cast to a narrow type on purpose.
            Meaning::Wrapped(inner, interval) if interval.1 - interval.0 >= greatest_int - least_int => {
                let inner = self.unwrapped(&inner, span);
                self.require_within(&inner, interval, (Fault::Overflow, span));
                value.replace(symbol, &inner)
            }
            _ => value,
        })
    }
}
