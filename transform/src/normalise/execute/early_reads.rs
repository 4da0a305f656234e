//! Finds the calls in which the original evaluates each expression that the guard would read ahead of it.
//!
//! A member may lie behind a pointer that was never set, and a local variable may have no value yet.

use std::collections::BTreeSet;

use super::{Abort, ExecResult, RegionExecutor, SymbolicValue};
use crate::geometry::{Polyhedron, Var};
use crate::model::{ArrayId, Op, Source};
use crate::normalise::assume::{Assumptions, PathCondition, set_difference};
use crate::normalise::decline::DeclineReason;
use crate::normalise::draft::{Address, AddressStep, EarlyRead, ReadPredicate, RootKind};
use crate::normalise::initialised::VariablePath;

/// An expression that is not safe to evaluate in every call.
pub(super) struct EarlyReadCandidate {
    text: String,
    inputs: Vec<String>,
    /// An expression whose evaluation also shows that this one is safe.
    witness: Option<String>,
    fallback: EarlyReadFallback,
}

/// What to do if the original is never sure to evaluate an expression.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum EarlyReadFallback {
    /// The tuned code loads the value where the original does.
    Load,
    /// The guard reads the variable anyway: its address has escaped, so C gives it some value.
    Read,
    Refuse,
}

/// One place at which the original evaluates an expression.
pub(super) struct Occurrence {
    path: PathCondition,
    /// The buffers that may have been stored to before the first evaluation. `None` for all that the region stores to.
    stored: Option<BTreeSet<ArrayId>>,
    /// The expressions that the original has only read before any store to memory, when it first gets here.
    unchanged: BTreeSet<String>,
    /// How many assumptions precede the evaluation: excluded sets, limits, and assumptions on signed overflow.
    assumed: [usize; 3],
}

impl RegionExecutor<'_> {
    pub(super) fn add_candidate(
        &mut self,
        text: &str,
        inputs: Vec<String>,
        witness: Option<String>,
        fallback: EarlyReadFallback,
    ) {
        if !self.is_trial && !self.is_candidate(text) {
            self.candidates.push(EarlyReadCandidate { text: text.into(), inputs, witness, fallback });
        }
        self.note_occurrence(text);
    }

    pub(super) fn is_candidate(&self, text: &str) -> bool {
        self.candidates.iter().any(|candidate| candidate.text == text)
    }

    fn note_occurrence(&mut self, text: &str) {
        if self.is_trial {
            return;
        }
        // The original gets past a check, or to a later iteration, only if the data lets it.
        let may_be_cut_off =
            self.outer_exits.may_have_left || self.retry_state.has_exits && !self.path.starts_at_once();
        if self.stored.iter().any(|it| !self.draft.buffers[it.0].is_variable()) {
            self.read_after_store.insert(text.into());
        }
        // A loop that has ended may have read anything again, after its own stores. One that is being counted has no name yet.
        let is_in_every_loop =
            self.draft.counters.iter().filter(|it| !it.name.is_empty()).count() == self.path.loops.len();
        let unchanged = self.occurrences.keys().filter(|it| is_in_every_loop && !self.read_after_store.contains(*it));
        let unchanged: BTreeSet<_> =
            unchanged.filter(|_| self.path.starts_at_once() && !self.tests_after_body).cloned().collect();
        let known = self.occurrences.entry(text.into()).or_default();
        if !known.iter().any(|known| known.path.is_exact() && known.path.holds(&self.path)) {
            let Assumptions { excluded, limits } = &self.draft.assumptions;
            let is_first = self.path.starts_at_once() && !self.tests_after_body;
            let (stored, assumed) =
                (is_first.then(|| self.stored.clone()), [excluded.len(), limits.len(), self.no_overflows.len()]);
            let path =
                PathCondition { depends_on_data: self.path.depends_on_data || may_be_cut_off, ..self.path.clone() };
            known.push(Occurrence { path, stored, unchanged, assumed });
        }
    }

    /// Records that an expression can be evaluated in every call, whether or not the original does so.
    pub(super) fn note_safe_on_entry(&mut self, text: &str) {
        let (path, unchanged) = Default::default();
        let on_entry = Occurrence { path, stored: Some(BTreeSet::new()), unchanged, assumed: [0; 3] };
        self.occurrences.insert(text.into(), vec![on_entry]);
        self.safe_on_entry.insert(text.into());
    }

    pub(super) fn is_safe_on_entry(&self, text: &str) -> bool {
        self.safe_on_entry.contains(text)
    }

    /// Whether the original has evaluated an expression whenever it gets here.
    pub(super) fn is_surely_evaluated(&self, text: &str) -> bool {
        let covers = |known: &Occurrence| known.path.is_exact() && known.path.holds(&self.path);
        !self.is_candidate(text) || self.occurrences.get(text).is_some_and(|all| all.iter().any(covers))
    }

    /// The struct that a member belongs to, if a pointer leads to it.
    pub(super) fn pointed_struct(&self, address: &Address) -> Option<String> {
        let [first @ AddressStep::Index(_), AddressStep::Member(_), ..] = address.steps.as_slice() else { return None };
        let whole = Address::of(address.root).then(first.clone());
        let is_pointed = matches!(self.draft.roots[address.root].kind, RootKind::Pointee(_));
        whole.spell(&self.draft.roots, &|index| self.draft.params.spell(index)).filter(|_| is_pointed)
    }

    /// Records an access. One to a member shows that the whole struct exists.
    pub(super) fn note_access(&mut self, address: &Address) {
        if let Some(whole) = self.pointed_struct(address) {
            self.note_occurrence(&whole);
        }
    }

    /// Records a read of a variable from outside that may be unset. `value` is what a load of the cell gives.
    pub(super) fn note_variable_read(&mut self, cell: &Address, value: &SymbolicValue) {
        let RootKind::Outer(variable) = self.draft.roots[cell.root].kind else { return };
        let (text, params) = (self.name_of(cell), &self.draft.params);
        let is_own = |var| params.depends_on(var, &|param| matches!(&param.source, Source::Text(own) if *own == text));
        let is_escaping = self.site.summary.escapes(variable);
        let fallback = match value {
            SymbolicValue::Number(number)
                if number.value.any_var(&is_own)
                    || number.value.any(&|part| matches!(part.op, Op::Input(at) if is_own(Var::Param(at)))) =>
            {
                EarlyReadFallback::Load
            }
            SymbolicValue::Pointer(address) if self.draft.roots[address.root].text == text => EarlyReadFallback::Refuse,
            _ => return,
        };
        if !self.is_set(cell) {
            let declared = &self.site.unit[variable];
            if !is_escaping && !declared.is_const && declared.name == text {
                self.draft.unset_variables.insert(text.clone());
            }
            self.add_candidate(&text, Vec::new(), None, if is_escaping { EarlyReadFallback::Read } else { fallback });
        }
    }

    /// Whether a cell from outside surely has a value where the region starts.
    pub(super) fn is_set(&mut self, cell: &Address) -> bool {
        let RootKind::Outer(variable) = self.draft.roots[cell.root].kind else { return false };
        let steps = cell.steps.iter();
        let members: Vec<_> =
            steps.filter_map(|step| if let AddressStep::Member(name) = step { Some(&**name) } else { None }).collect();
        let text = self.name_of(cell);
        *self
            .draft
            .set_cells
            .entry(text)
            .or_insert_with(|| VariablePath { variable, members: &members }.is_set_at(self.site))
    }

    /// Finds when each early read is safe. Retries if a value must be loaded in the loops after all.
    pub(super) fn plan_early_reads(&mut self) -> ExecResult<()> {
        let (signed, unhoisted) = (self.overflow_tests(), self.retry_state.unhoisted.len());
        for (at, candidate) in self.candidates.iter().enumerate() {
            let EarlyReadCandidate { text, inputs, witness, fallback } = candidate;
            let evidence = [text].into_iter().chain(witness).filter_map(|text| self.occurrences.get(text));
            let predicates: Vec<_> = evidence.filter_map(|shown| self.predicate(at, shown, &signed)).collect();
            match fallback {
                _ if !predicates.is_empty() => {
                    self.draft.early_reads.push(EarlyRead { text: text.clone(), inputs: inputs.clone(), predicates })
                }
                EarlyReadFallback::Load if self.retry_state.unhoisted.insert(text.clone()) => {}
                EarlyReadFallback::Read => {}
                EarlyReadFallback::Load | EarlyReadFallback::Refuse => {
                    let cause = format!("`{text}` may have no value, and only the data decides whether it is used");
                    return Err(DeclineReason::new(cause).help("initialise it where it is declared").into());
                }
            }
        }
        signed.into_iter().for_each(|tests| self.draft.no_overflow.extend(tests));
        if self.retry_state.unhoisted.len() > unhoisted { Err(Abort::Retry) } else { Ok(()) }
    }

    /// The predicate that the occurrences in `shown` give to a candidate. It uses no value that is read later.
    fn predicate(&self, candidate: usize, shown: &[Occurrence], signed: &[Assumptions]) -> Option<ReadPredicate> {
        let (params, later) = (&self.draft.params, &self.candidates[candidate..]);
        let is_late = |text: &String| later.iter().any(|candidate| candidate.text == *text);
        let is_known = |var: Var| var.is_param() && !params.texts_in(var).iter().any(is_late);
        let mut predicate = ReadPredicate { stored: Some(BTreeSet::new()), ..ReadPredicate::default() };
        let is_covered = |set: &Polyhedron, by: &[Polyhedron]| {
            set_difference(&params.with_facts(set, &|_| false), by).is_some_and(|rest| rest.is_empty())
        };
        for Occurrence { path, stored, unchanged, assumed: [excluded, limits, overflows] } in shown {
            let (sets, is_exact) = path.reached(params, &is_known);
            let sets: Vec<_> = sets.into_iter().filter(|set| !is_covered(set, &predicate.sets)).collect();
            let all = &self.draft.assumptions;
            let assumed =
                Assumptions { excluded: all.excluded[..*excluded].into(), limits: all.limits[..*limits].into() };
            let signed = &signed[..*overflows];
            let is_testable = || signed.iter().chain([&assumed]).flat_map(Assumptions::vars).all(is_known);
            if is_exact && !sets.is_empty() && is_testable() {
                predicate.unchanged =
                    if predicate.sets.is_empty() { unchanged.clone() } else { &predicate.unchanged & unchanged };
                predicate.sets.extend(sets);
                predicate.stored = predicate.stored.zip(stored.as_ref()).map(|(known, more)| &known | more);
                predicate.assumed.extend(assumed);
                signed.iter().for_each(|tests| predicate.no_overflow.extend(tests.clone()));
            }
        }
        let uses = self.occurrences.get(&later[0].text)?.iter();
        let mut needed = uses.flat_map(|occurrence| occurrence.path.reached(params, &is_known).0);
        predicate.is_complete = needed.all(|set| is_covered(&set, &predicate.sets));
        (predicate.is_complete || !predicate.sets.is_empty()).then_some(predicate)
    }
}
