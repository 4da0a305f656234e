//! The condition at a site: it evaluates each argument only once that is safe, and then calls one of the region's functions.

use std::collections::BTreeSet;

use super::params::{Function, Tests};
use super::scalars::Passing;
use super::site::{LocalScalar, operand};
use super::{Boundary, overlap};
use crate::ast::BinaryOp;
use crate::model::{EntryCheck, ReadFallback, Role, Source};
use crate::print::{Expression, Support};

/// The tests that lead up to a call.
#[derive(Clone, Default)]
pub(super) struct Prechecks {
    stages: Vec<Stage>,
    /// The C expressions that some stage makes safe, each with the number of stages up to and including that one.
    safe_after: Vec<(String, usize)>,
    pub functions: String,
}

/// A call of a test function.
#[derive(Clone)]
struct Stage {
    part: String,
    members: BTreeSet<String>,
    /// The member that takes the test's result. Without one, the original loops run if the test fails.
    flag: Option<String>,
}

/// A member of the arguments, and what fills it.
struct Argument {
    member: String,
    value: String,
    /// The C expression that must be safe to evaluate, and the value for when it is not.
    reads: (String, String),
}

impl Prechecks {
    /// Whether a variable, and not only memory behind a pointer, is read once a test has passed.
    pub(super) fn reads_conditionally(&self) -> bool {
        self.safe_after.iter().any(|(text, stages)| *stages > 0 && !text.contains("->") && !text.contains('['))
    }

    fn insert(&mut self, at: usize, function: Function, flag: Option<String>) {
        self.functions += &function.text;
        self.stages.insert(at, Stage { part: function.part, members: function.members, flag });
    }
}

impl Boundary<'_> {
    /// The members that say whether some expressions were evaluated, each with those expressions.
    pub(super) fn read_flags(&self) -> impl Iterator<Item = (String, &[String])> {
        self.kernel.guard.entry_checks.iter().enumerate().filter_map(|(number, entry)| match entry {
            EntryCheck::Reads { texts, otherwise: ReadFallback::Zero, .. } => {
                Some((format!("{}r{number}", self.unit.prefix()), texts.as_slice()))
            }
            _ => None,
        })
    }

    fn flag_of(&self, text: &String) -> Option<String> {
        self.read_flags().find(|(_, texts)| texts.contains(text)).map(|(flag, _)| flag)
    }

    pub(super) fn prechecks(&self, support: &Support) -> Prechecks {
        let mut prechecks = Prechecks::default();
        for entry in &self.kernel.guard.entry_checks {
            let (mut tests, at) = (Tests::new(self, support), prechecks.stages.len());
            let (verb, flag) = match entry {
                EntryCheck::Reads { texts, sets, .. } if sets.iter().any(|set| set.constraints().is_empty()) => {
                    prechecks.safe_after.extend(texts.iter().map(|text| (text.clone(), at)));
                    continue;
                }
                EntryCheck::Reads { texts, sets, .. } => {
                    let each = sets.iter().map(|set| tests.formula(|formulas| formulas.polyhedron(set))).collect();
                    tests.require(Expression::joined(BinaryOp::Or, each));
                    prechecks.safe_after.extend(texts.iter().map(|text| (text.clone(), at + 1)));
                    ("reaches", texts.first().and_then(|text| self.flag_of(text)))
                }
                EntryCheck::NoWrap { excluded, limits, is_signed } => {
                    if *is_signed {
                        tests.only_if_signed_wraps();
                    }
                    tests.require_no_wrap(excluded, limits);
                    ("fits", None)
                }
                EntryCheck::Apart(target, input) => {
                    tests.require_apart(&[[*target, *input]]);
                    ("apart", None)
                }
            };
            prechecks.insert(at, tests.finish(&format!("{verb}{}", at + 1), |_| false), flag);
        }
        prechecks
    }

    /// The prechecks with one more test, placed as early as its arguments can be read.
    pub(super) fn with_early_test(&self, prechecks: &Prechecks, test: Function) -> Prechecks {
        let needed: Vec<_> = self.params().filter(|param| test.members.contains(&param.member)).collect();
        let waits = prechecks.safe_after.iter().filter(|(text, _)| needed.iter().any(|param| param.reads.0 == *text));
        let mut prechecks = prechecks.clone();
        prechecks.insert(waits.map(|&(_, stages)| stages).max().unwrap_or(0), test, None);
        prechecks
    }

    fn params(&self) -> impl Iterator<Item = Argument> {
        self.kernel.params.iter().enumerate().filter_map(|(number, param)| {
            let Source::Text(text) = &param.source else { return None };
            // A call of libm that is skipped must pass the guard's test for a failed one.
            let unread = u8::from(self.kernel.guard.early_libm_results.contains(&number));
            (param.role != Role::Unused).then(|| Argument {
                member: format!("{}p{number}", self.unit.prefix()),
                // The cast keeps a rebuild with other types, which never gets here, free of warnings.
                value: format!("({}){}", param.ty.spelling(), operand(text)),
                reads: (text.clone(), format!("({}){unread}", param.ty.spelling())),
            })
        })
    }

    fn all_arguments(&self, scalars: &[LocalScalar]) -> Vec<Argument> {
        let nt = self.unit.prefix();
        let arrays = self.in_memory().map(|(array, memory)| {
            let value = match scalars.iter().find(|scalar| scalar.array == array) {
                Some(LocalScalar { variable, copy, passing: Passing::CopyInAndOut, .. }) => {
                    format!("({copy} = {variable}, &{copy})")
                }
                Some(LocalScalar { copy, passing: Passing::CopyOut, .. }) => format!("&{copy}"),
                _ if memory.is_const => format!("(void *)(unsigned long){}", operand(&memory.address)),
                _ => format!("(void *){}", operand(&memory.address)),
            };
            Argument { member: format!("{nt}a{}", array.0), value, reads: (memory.origin.clone(), "(void *)0".into()) }
        });
        let preloads = overlap::tested_preloads(self.kernel).into_iter().map(|number| {
            let place = &self.kernel.guard.preloaded[number].0;
            Argument {
                member: format!("{nt}w{number}"),
                value: format!("{}SPAN({place})", nt.to_ascii_uppercase()),
                reads: (place.clone(), format!("{nt}span_at(0, 0)")),
            }
        });
        self.params().chain(arrays).chain(preloads).collect()
    }

    /// The call site's whole condition, which ends by calling the function `part`.
    pub(super) fn call(&self, prechecks: &Prechecks, scalars: &[LocalScalar], part: &str) -> String {
        let (nt, mut unfilled, mut seen) = (self.unit.prefix(), self.all_arguments(scalars), BTreeSet::new());
        let members = unfilled.iter().map(|argument| argument.member.clone()).collect();
        let last = Stage { part: part.into(), members, flag: None };
        let assignment = |Argument { member, value, reads: (text, zero) }: Argument| match self.flag_of(&text) {
            Some(flag) => format!("(void)({nt}call.{member} = {nt}call.{flag} ? {value} : {zero})"),
            None => format!("(void)({nt}call.{member} = {value})"),
        };
        let build = self.kernel.guard.build.iter().chain(&self.build_checks.conditions);
        let mut conditions: Vec<_> = build.filter(|&test| seen.insert(test)).cloned().collect();
        let mut steps = Vec::new();
        for Stage { part, members, flag } in prechecks.stages.iter().chain([&last]) {
            steps.extend(unfilled.extract_if(.., |argument| members.contains(&argument.member)).map(assignment));
            let test = format!("{}(&{nt}call)", self.name(part));
            match flag {
                Some(flag) => steps.push(format!("(void)({nt}call.{flag} = {test})")),
                None => {
                    steps.push(test);
                    conditions.push(format!("({})", std::mem::take(&mut steps).join(",\n        ")));
                }
            }
        }
        conditions.join("\n    && ")
    }
}
