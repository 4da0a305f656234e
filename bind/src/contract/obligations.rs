//! From what must hold at each point of a function to a few tests of its arguments.

use std::collections::{BTreeMap, BTreeSet};

use nestune_transform::ast::BinaryOp;
use nestune_transform::front::Unit;
use nestune_transform::normalise::decline::DeclineReason;

use super::extremes::{Case, greatest};
use super::faults::{Fault, Source, refusal};
use super::polynomial::Poly;
use super::symbols::Symbols;
use super::test::Test;
use super::{Comparison, Need, Requirement};

/// Whenever the function gets here, `value` must not pass `limit`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Obligation {
    pub path: Vec<Test>,
    /// It applies only where this holds too.
    pub when: Test,
    pub value: Poly,
    pub limit: Limit,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Limit {
    Zero,
    /// The length of what the argument at this position points to.
    Length(usize),
}

#[derive(Default)]
pub struct Conclusions {
    pub requirements: Vec<Requirement>,
    /// By the position of the argument.
    pub needs: BTreeMap<usize, Vec<Need>>,
}

pub struct Solver<'a> {
    pub unit: &'a Unit,
    pub symbols: Symbols,
    /// What is required of the arguments whatever the function goes on to do, and why.
    pub premises: Vec<(Poly, String)>,
}

impl Solver<'_> {
    pub fn solve(mut self, obligations: &[(Obligation, Source)]) -> Result<Conclusions, DeclineReason> {
        let mut excesses: Vec<(Case, Source)> = Vec::new();
        let mut lengths: BTreeMap<usize, Vec<(Case, Source)>> = BTreeMap::new();
        for (obligation, source) in obligations {
            for case in self.extremes(obligation, *source)? {
                match obligation.limit {
                    Limit::Zero => self.keep_greatest(&mut excesses, case, *source),
                    Limit::Length(position) => self.keep_greatest(lengths.entry(position).or_default(), case, *source),
                }
            }
        }
        self.premises.sort_by_key(|(premise, _)| premise.symbols());
        let premises = self.premises.iter().map(|(premise, reason)| Requirement {
            when: Vec::new(),
            holds: self.symbols.comparison(premise),
            reason: reason.clone(),
        });
        let others = excesses.iter().map(|(case, source)| self.requirement(case, *source));
        let need =
            |(case, _): &(Case, _)| Need { when: self.conditions(case), length: self.symbols.formula(&case.value) };
        let mut requirements: Vec<Requirement> = Vec::new();
        for new in premises.chain(others) {
            if !requirements.iter().any(|known| known.holds == new.holds && known.when == new.when) {
                requirements.push(new);
            }
        }
        Ok(Conclusions {
            requirements,
            needs: lengths.iter().map(|(&position, cases)| (position, cases.iter().map(need).collect())).collect(),
        })
    }

    fn given(&self, constraints: &[Poly]) -> Vec<Poly> {
        constraints.iter().chain(self.premises.iter().map(|(premise, _)| premise)).cloned().collect()
    }

    /// The cases in which the value may be positive. Fails if a test of the arguments would be of no use.
    fn extremes(&mut self, obligation: &Obligation, source: Source) -> Result<Vec<Case>, DeclineReason> {
        let Obligation { value, when, limit, .. } = obligation;
        let path = self.relevant(obligation);
        let own_data = when.values().into_iter().chain([value]).find_map(|value| self.symbols.data(value));
        let data = own_data.or_else(|| path.values().into_iter().find_map(|value| self.symbols.data(value)));
        let cases = greatest(&mut self.symbols, value, &path.clone().and(when.clone()));
        let mut cases = cases.map_err(|failure| refusal(self.unit, source, data, Some(failure)))?;
        cases.retain(|case| !self.symbols.imply(&case.constraints, &-&case.value));
        cases.iter_mut().for_each(|case| case.constraints = self.essential(&case.constraints, |_, _| false));
        // Elimination sees through no product, such as that of `n * n < 0`.
        let is_impossible =
            |all: &[Poly]| all.iter().any(|it| !it.is_linear() && self.symbols.imply(all, &it.negated()));
        cases.retain(|case| !is_impossible(&self.given(&case.constraints)));

        let is_access = matches!(source.0, Fault::BeforeArray | Fault::PastArray);
        for Case { constraints, value } in &cases {
            if data.is_some() && is_access && value.is_huge() && !constraints.iter().any(Poly::is_huge) {
                return Err(refusal(self.unit, source, data, None));
            }
            let is_certain = *limit == Limit::Zero && self.symbols.imply(&self.given(constraints), &(value - 1));
            let is_least_size = |it: &Poly| !it.is_huge() && it.terms().all(|(of, by)| of.is_empty() || by > 0);
            let is_usual = is_access && value.as_constant().is_some() && constraints.iter().all(is_least_size);
            if is_certain && (is_usual || self.always_holds(constraints, &path)) {
                return Err(refusal(self.unit, source, own_data, None));
            }
        }
        Ok(cases)
    }

    /// The path and the premises, without the tests of data that has no bearing on the obligation.
    fn relevant(&self, Obligation { path, when, value, .. }: &Obligation) -> Test {
        let has_data = |test: &&Test| test.values().into_iter().any(|value| self.symbols.data(value).is_some());
        let (mut left, mut kept): (Vec<_>, Vec<_>) = path.iter().flat_map(Test::conjuncts).partition(has_data);
        loop {
            let values = kept.iter().chain([&when]).flat_map(|test| test.values()).chain([value]);
            let free: BTreeSet<_> = self.symbols.free_in(values);
            let before = kept.len();
            kept.extend(left.extract_if(.., |test| !self.symbols.free_in(test.values()).is_disjoint(&free)));
            if kept.len() == before {
                let premises = self.given(&[]).into_iter().map(Test::NonNegative);
                return Test::All(kept.into_iter().cloned().chain(premises).collect());
            }
        }
    }

    fn always_holds(&mut self, constraints: &[Poly], path: &Test) -> bool {
        let reached = greatest(&mut self.symbols, &Poly::default(), path);
        reached.is_ok_and(|cases| cases.iter().all(|case| self.symbols.imply_all(&case.constraints, constraints)))
    }

    /// Without the constraints that the others imply, or that `is_idle` says make no difference given the others.
    fn essential(&self, constraints: &[Poly], is_idle: impl Fn(&[Poly], &Poly) -> bool) -> Vec<Poly> {
        let mut kept = constraints.to_vec();
        // The longest go first, so that of two equivalent constraints the simpler stays.
        kept.sort_by_cached_key(|constraint| (constraint.symbols().len(), constraint.symbols(), constraint.clone()));
        for at in (0..kept.len()).rev() {
            let candidate = kept.remove(at);
            let others = self.given(&kept);
            if !self.symbols.imply(&others, &candidate) && !is_idle(&others, &candidate) {
                kept.insert(at, candidate);
            }
        }
        kept
    }

    fn keep_greatest(&self, kept: &mut Vec<(Case, Source)>, case: Case, source: Source) {
        let covers = |wide: &Case, narrow: &Case| {
            let given = self.given(&narrow.constraints);
            self.symbols.imply_all(&given, &wide.constraints)
                && self.symbols.imply(&given, &(&wide.value - &narrow.value))
        };
        if !kept.iter().any(|(known, _)| covers(known, &case)) {
            kept.retain(|(known, _)| !covers(&case, known));
            kept.push((case, source));
        }
    }

    fn requirement(&self, case: &Case, (fault, span): Source) -> Requirement {
        let mut when = self.conditions(case);
        // If the value is always too great, it is the last condition that must fail.
        let holds = match when.pop_if(|_| case.value.as_constant().is_some()) {
            Some(last) => Comparison { op: opposite(last.op), ..last },
            None => self.symbols.comparison(&(-&case.value).reduced()),
        };
        Requirement { when, holds, reason: format!("`{}` may {}", self.unit.text(span), fault.phrase()) }
    }

    /// A condition can go if the value is never positive without it: `m * n` is zero anyway when `m` is.
    fn conditions(&self, case: &Case) -> Vec<Comparison> {
        let is_idle = |others: &[Poly], candidate: &Poly| {
            self.symbols.imply(&[others, &[candidate.negated()]].concat(), &-&case.value)
        };
        let kept = self.essential(&case.constraints, is_idle);
        let comparisons = kept.iter().enumerate().filter_map(|(at, constraint)| {
            let comparison = self.symbols.comparison(constraint);
            match kept.iter().position(|other| *other == -constraint) {
                Some(other) => (at < other).then_some(Comparison { op: BinaryOp::Eq, ..comparison }),
                None => Some(comparison),
            }
        });
        comparisons.collect()
    }
}

fn opposite(op: BinaryOp) -> BinaryOp {
    match op {
        BinaryOp::Ge => BinaryOp::Lt,
        BinaryOp::Le => BinaryOp::Gt,
        _ => BinaryOp::Ne,
    }
}
