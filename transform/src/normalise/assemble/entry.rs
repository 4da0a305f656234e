//! Orders the tests that must pass before each argument may be evaluated.
//!
//! The guard reads `level[*pick]` before the loops. The original reads the same element only if it gets that far, if no
//! subscript has wrapped, and if no store has changed `*pick` by then.

use std::collections::{BTreeMap, BTreeSet};

use super::coverage::{Coverage, CoverageRule};
use crate::geometry::{Polyhedron, Var};
use crate::model::{Array, ArrayId, EntryCheck, Kernel, Object, Param, ReadFallback, Source, Statement};
use crate::normalise::assume::{Assumptions, set_difference};
use crate::normalise::decline::DeclineReason;
use crate::normalise::draft::{EarlyRead, ReadPredicate};
use crate::normalise::edition::Rules;
use crate::normalise::params::Params;

pub struct EntryPlanner<'a> {
    pub kernel: &'a Kernel,
    pub params: &'a Params,
    pub reads: &'a [EarlyRead],
    /// The memory behind each buffer of the draft that other code can reach.
    pub objects: &'a BTreeMap<ArrayId, Object>,
    pub has_strict_aliasing: bool,
    pub rules: &'a Rules,
}

impl EntryPlanner<'_> {
    /// The guard's early reads and the tests before each, in order. `no_overflow` covers the whole region.
    pub fn plan(&self, no_overflow: &Assumptions) -> Result<Vec<EntryCheck>, DeclineReason> {
        let (mut entries, mut tested) = (Vec::new(), [Assumptions::default(), Assumptions::default()]);
        let mut test_once = |tests: &Assumptions, is_signed: bool| {
            let fresh = tests.without(&tested[usize::from(is_signed)]);
            tested[usize::from(is_signed)].extend(fresh.clone());
            let Assumptions { excluded, limits } = fresh;
            let excluded: Vec<_> = excluded.iter().map(|set| self.params.without_facts(set)).collect();
            (!excluded.is_empty() || !limits.is_empty()).then_some(EntryCheck::NoWrap { excluded, limits, is_signed })
        };
        let mut required = self.params.known().clone();
        for (at, read) in self.reads.iter().enumerate() {
            let (predicate, apart) = self.best_predicate(at)?;
            entries.extend(
                test_once(&predicate.assumed, false).into_iter().chain(test_once(&predicate.no_overflow, true)),
            );
            for pair in apart {
                if !entries.contains(&pair) {
                    entries.push(pair);
                }
            }
            let covers = |set: &Polyhedron| set_difference(set, &predicate.sets).is_some_and(|rest| rest.is_empty());
            let is_optional = predicate.is_complete && !covers(&required.and(&self.kernel.guard.runs));
            let sets = if covers(&required) { vec![Polyhedron::default()] } else { predicate.sets.clone() };
            if let ([only], false) = (sets.as_slice(), is_optional) {
                required = required.and(only);
            }
            let otherwise = if is_optional { ReadFallback::Zero } else { ReadFallback::RunOriginal };
            match entries.last_mut() {
                Some(EntryCheck::Reads { texts, sets: same, otherwise: alike })
                    if (&*same, *alike) == (&sets, otherwise) =>
                {
                    texts.push(read.text.clone());
                }
                _ => entries.push(EntryCheck::Reads { texts: vec![read.text.clone()], sets, otherwise }),
            }
        }
        entries.extend(test_once(no_overflow, true));
        Ok(entries)
    }

    /// A read's first predicate that serves every call, or else its widest, with the overlap tests that it needs.
    fn best_predicate(&self, read: usize) -> Result<(&ReadPredicate, Vec<EntryCheck>), DeclineReason> {
        let predicates =
            self.reads[read].predicates.iter().map(|predicate| Ok((predicate, self.separations(read, predicate)?)));
        let (usable, refused): (Vec<_>, Vec<_>) = predicates.partition(Result::is_ok);
        let complete = usable.iter().flatten().position(|(predicate, _)| predicate.is_complete);
        let chosen = complete.unwrap_or(usable.len().saturating_sub(1));
        usable.into_iter().chain(refused).nth(chosen).expect("an early read has a predicate")
    }

    fn separations(&self, read: usize, predicate: &ReadPredicate) -> Result<Vec<EntryCheck>, DeclineReason> {
        let kernel = self.kernel;
        let is_earlier = |buffer: &ArrayId| predicate.stored.as_ref().is_none_or(|stored| stored.contains(buffer));
        let stored = self.objects.iter().filter(|(buffer, object)| is_earlier(buffer) && object.is_written(kernel));
        let tested = predicate.sets.iter().flat_map(Polyhedron::vars).flat_map(|var| self.params.texts_in(var));
        let inputs = self.with_their_inputs(self.reads[read].inputs.iter().cloned().chain(tested).collect());
        let is_unchanged = |target: Object, input: Object| {
            matches!(target, Object::Array(array) if !kernel[array].dims.is_empty())
                && predicate.unchanged.contains(input.name(kernel))
                && self.rules.admit_second()
        };
        let mut entries = Vec::new();
        for (_, &target) in stored {
            self.check_walks(read, target)?;
            for input in inputs.iter().filter_map(|text| self.object_named(text)) {
                if !target.may_overlap(input, kernel) {
                    continue;
                } else if self.is_known_before(target, read) {
                    entries.push(EntryCheck::Apart(target, input));
                } else if self.may_change(target, input.name(kernel)) && !is_unchanged(target, input) {
                    let [text, input, target] = [&self.reads[read].text, input.name(kernel), target.name(kernel)];
                    let cause = format!("reading `{text}` relies on `{input}`, which a store to `{target}` may change");
                    return Err(DeclineReason::new(cause)
                        .help(format!("if no store does, copy `{input}` to a variable before the nest")));
                }
            }
        }
        Ok(entries)
    }

    /// Fails if a store to `target` may change a bound with which the guard walks `target`'s tables or scans its
    /// subscripts. A stale bound would take the guard too far.
    fn check_walks(&self, read: usize, target: Object) -> Result<(), DeclineReason> {
        let (kernel, text) = (self.kernel, &self.reads[read].text);
        let is_walked =
            target.has_table(kernel) || matches!(target, Object::Array(array) if kernel.is_scanned_for(array));
        let is_number = kernel.params.iter().any(|param| matches!(&param.source, Source::Text(own) if own == text));
        let is_exposed = self.object_named(text).is_some_and(|number| target.may_overlap(number, kernel));
        if is_walked
            && is_number
            && is_exposed
            && self.may_change(target, text)
            && !(self.walks_without(text) && self.rules.admit_second())
        {
            let cause =
                format!("`{text}` is first read after a store to `{}`, which may change it", target.name(kernel));
            return Err(DeclineReason::new(cause)
                .help(format!("if no store does, copy `{text}` to a variable before the nest")));
        }
        Ok(())
    }

    /// Whether all that the guard reads of tables is read by the original too, whatever the value of `text`.
    fn walks_without(&self, text: &str) -> bool {
        let kernel = self.kernel;
        let is_tainted = |var: Var| self.params.texts_in(var).iter().any(|own| own == text);
        let is_sure = |it: &&Statement| {
            !it.domain.vars().into_iter().any(is_tainted)
                && !it.action.indices().any(|index| index.any_var(&is_tainted))
        };
        let statements: Vec<_> = kernel.statements.iter().filter(is_sure).cloned().collect();
        let context = kernel.context.projection(&|var| !is_tainted(var));
        let is_covered = |(id, array): (ArrayId, &Array)| {
            let coverage = Coverage { id, array, statements: &statements, model: &kernel.model };
            let mut tables = (0..array.dims.len()).filter(|&dim| array.dims[dim].is_table);
            let has_no_gaps = |dim, rule| coverage.gaps(dim, rule, &context).is_some_and(|gaps| gaps.is_empty());
            !kernel.is_scanned_for(id)
                && tables.next().is_none_or(|dim| {
                    tables.next().is_none()
                        && has_no_gaps(dim, CoverageRule::NoLower)
                        && has_no_gaps(dim, CoverageRule::NoHigher)
                })
        };
        kernel.guard.checks.is_empty() && (0..).map(ArrayId).zip(&kernel.arrays).all(is_covered)
    }

    /// Whether the types let a store to `target` change `text`. C lets no floating store change an integer or a
    /// pointer.
    fn may_change(&self, target: Object, text: &str) -> bool {
        let is_real = |param: &Param| param.ty.is_float() && matches!(&param.source, Source::Text(own) if own == text);
        !self.has_strict_aliasing
            || !matches!(target, Object::Array(array) if self.kernel[array].element.is_float())
            || self.kernel.params.iter().any(is_real)
    }

    fn with_their_inputs(&self, mut texts: BTreeSet<String>) -> BTreeSet<String> {
        for read in self.reads.iter().rev() {
            if texts.contains(&read.text) {
                texts.extend(read.inputs.iter().cloned());
            }
        }
        texts
    }

    fn object_named(&self, text: &str) -> Option<Object> {
        let preloaded = self.kernel.guard.preloaded.iter().position(|(place, _)| place == text).map(Object::Preloaded);
        let is_scalar = |object: &Object| matches!(object, Object::Array(array) if self.kernel[*array].dims.is_empty());
        preloaded.or_else(|| self.objects.values().copied().find(|it| is_scalar(it) && it.name(self.kernel) == text))
    }

    /// Whether the object's extent can be computed from the early reads before `read`.
    fn is_known_before(&self, object: Object, read: usize) -> bool {
        let Object::Array(array) = object else { return true };
        let is_late = |text: &String| self.reads[read..].iter().any(|later| later.text == *text);
        let (is_scanned, array) = (self.kernel.is_scanned_for(array), &self.kernel[array]);
        array.is_bounded()
            && !array.has_table()
            && !is_scanned
            && array.memory().is_some_and(|memory| !is_late(&memory.origin))
            && !array.extent_vars().any(|var| self.params.texts_in(var).iter().any(is_late))
    }
}
