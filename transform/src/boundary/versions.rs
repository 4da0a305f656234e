//! A region's versions for different sizes, and the tests that choose among them.

use super::VersionError;
use crate::model::{Kernel, Role, Source};
use crate::recipe::{SizeRange, Step, array_word};
use crate::schedule::{Schedule, ScheduleError};

pub struct Version {
    /// The number of a parameter, and the range of its values that the version is for. `None` if the version is for
    /// every call.
    range: Option<(usize, SizeRange)>,
    /// The numbers of parameters, each with the least value that the version is for.
    pub(super) least_sizes: Vec<(usize, i64)>,
    pub schedule: Schedule,
}

impl Version {
    /// One version for each `when`, or a single one if there is none. The steps before the first `when` are common to
    /// all.
    pub fn all(
        kernel: &Kernel,
        steps: &[Step],
        build: impl Fn(&[Step]) -> Result<Schedule, ScheduleError>,
    ) -> Result<Vec<Self>, VersionError> {
        let range = |step: &Step| if let Step::When(range) = step { Some(range.clone()) } else { None };
        let mut lists = steps.split(|step| range(step).is_some());
        let common = lists.next().expect("a split gives at least one list");
        let version = |range, steps: &[Step]| -> Result<Self, VersionError> {
            let least = |step: &Step| match step {
                Step::LeastSize(word, least) => Some(size_named(kernel, word).map(|number| (number, *least))),
                _ => None,
            };
            Ok(Self {
                range,
                least_sizes: steps.iter().filter_map(least).collect::<Result<_, _>>()?,
                schedule: build(steps)?,
            })
        };
        if common.len() == steps.len() {
            return Ok(vec![version(None, steps)?]);
        }
        let version = |(range, own): (SizeRange, &[Step])| {
            version(Some((size_named(kernel, &range.size)?, range)), &[common, own].concat())
        };
        steps.iter().filter_map(range).zip(lists).map(version).collect()
    }

    /// The C conditions that select this version. They read the struct of arguments, once the guard has accepted it.
    pub(super) fn tests(&self, nt: &str) -> Vec<String> {
        let Some((number, SizeRange { first, last, .. })) = &self.range else { return Vec::new() };
        // gcc sees through a mere cast, and warns of a comparison that the parameter's type decides.
        let size = format!("(long){{(long){nt}call->{nt}p{number}}}");
        let ends = [first.map(|first| format!("{size} >= {first}")), last.map(|last| format!("{size} <= {last}"))];
        ends.into_iter().flatten().collect()
    }
}

/// The parameters that `when` can name, with their numbers.
pub fn named_sizes(kernel: &Kernel) -> impl Iterator<Item = (usize, String)> {
    let params = kernel.params.iter().enumerate();
    let sizes = params.filter(|(_, param)| param.role == Role::Index && matches!(param.source, Source::Text(_)));
    sizes.map(|(number, param)| (number, array_word(&param.name))).filter(|(_, word)| !word.is_empty())
}

fn size_named(kernel: &Kernel, word: &str) -> Result<usize, VersionError> {
    named_sizes(kernel).find(|(_, known)| known == word).map(|(number, _)| number).ok_or_else(|| {
        VersionError::UnknownSize { name: word.into(), known: named_sizes(kernel).map(|(_, known)| known).collect() }
    })
}
