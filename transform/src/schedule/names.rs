//! Finds the loops and arrays that a step names.

use super::{Schedule, Site, StepError, sites};
use crate::geometry::Var;
use crate::model::{Array, ArrayId, Kernel};
use crate::recipe::{LoopName, array_word};

impl Schedule {
    /// A statement that all the named loops are around, and their variables.
    pub(super) fn resolve(&self, names: &[&LoopName]) -> Result<(usize, Vec<Var>), StepError> {
        let mut sites = sites(&self.body);
        if let Some(statement) = names.iter().rev().find_map(|name| name.around).or(self.focus) {
            sites.retain(|site| site.leaf.statement == statement);
            if sites.is_empty() {
                return Err(StepError::UnknownStatement(statement));
            }
        }
        if let Some(unknown) = names.iter().find(|name| sites.iter().all(|site| depth(site, name).is_none())) {
            let mut known: Vec<_> =
                sites.iter().flat_map(|site| &site.loops).map(|head| head.name.to_string()).collect();
            known.sort();
            known.dedup();
            return Err(StepError::UnknownLoop { name: unknown.to_string(), known });
        }
        let depths = |site: &Site| names.iter().map(|name| depth(site, name)).collect::<Option<Vec<_>>>();
        let mut matches: Vec<_> = sites.iter().filter_map(|site| Some((site, depths(site)?))).collect();
        matches.dedup_by_key(|(site, depths)| site.path[..=depths.iter().copied().max().unwrap_or(0)].to_vec());
        match &matches[..] {
            [] => Err(StepError::NotNested),
            [(site, depths)] if (1..depths.len()).all(|at| !depths[..at].contains(&depths[at])) => {
                Ok((site.leaf.statement, depths.iter().map(|&depth| site.loops[depth].var).collect()))
            }
            [_] => Err(StepError::RepeatedLoop),
            _ => {
                let statements = matches.iter().map(|(site, _)| site.leaf.statement).collect();
                Err(StepError::AmbiguousLoop { statements })
            }
        }
    }
}

fn depth(site: &Site, name: &LoopName) -> Option<usize> {
    site.loops.iter().position(|head| head.name.counter == name.counter && head.name.level == name.level)
}

pub(super) fn arrays_named(kernel: &Kernel, word: &str) -> Result<Vec<ArrayId>, StepError> {
    arrays_where(kernel, word, &|array| array.memory().is_some(), &|own| own == word)
}

/// As [`arrays_named`], with large temporaries, and with the members of an array of structs that has the name.
pub(super) fn arrays_within(kernel: &Kernel, word: &str) -> Result<Vec<ArrayId>, StepError> {
    arrays_where(kernel, word, &Array::is_bulk_data, &|own| {
        own.strip_prefix(word).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    })
}

fn arrays_where(
    kernel: &Kernel,
    word: &str,
    has_name: &dyn Fn(&Array) -> bool,
    matches: &dyn Fn(&str) -> bool,
) -> Result<Vec<ArrayId>, StepError> {
    let arrays = (0..kernel.arrays.len()).map(ArrayId);
    let arrays = arrays.filter(|&array| has_name(&kernel[array]) && !kernel[array].dims.is_empty());
    let (named, others): (Vec<_>, Vec<_>) = arrays.partition(|&array| matches(&array_word(&kernel[array].name)));
    if named.is_empty() {
        let known = others.into_iter().map(|array| array_word(&kernel[array].name));
        return Err(StepError::UnknownArray { name: word.into(), known: known.collect() });
    }
    Ok(named)
}
