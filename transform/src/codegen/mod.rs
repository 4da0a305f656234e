//! Turns a scheduled region into a function in the IR, by the passes in [`passes`].

mod approximation;
mod assumptions;
mod bounds;
mod buffers;
mod casts;
mod common_subexpressions;
mod context;
mod dead_code;
mod elements;
mod errno;
mod errno_order;
mod error;
mod excerpt;
mod flattening;
mod footprints;
mod frame;
mod gathers;
mod guards;
mod hoisting;
mod if_conversion;
mod interleaving;
mod layout;
mod least_constants;
mod legalisation;
mod library;
mod lifting;
mod lookups;
mod lowering;
mod masks;
mod narrowing;
mod packing;
mod predictive_commoning;
mod prefetch;
mod promotion;
mod quotients;
mod range_tests;
mod ranges;
mod reassociation;
mod reductions;
mod remainders;
mod remarks;
mod scalar_replacement;
mod searches;
mod selection;
mod shuffles;
mod simplification;
mod sinking;
mod skipping;
mod speculation;
mod stack;
mod storage;
mod strides;
mod threads;
mod ties;
mod translation;
mod transposition;
mod unroll_and_jam;
mod unrolling;
mod wavefronts;
mod widening;

use crate::ast::VarId;
use crate::geometry::{has_query_budget, with_query_budget};
use crate::ir::Function;
use crate::model::Kernel;
use crate::print::{Frame, Purpose};
use crate::schedule::Schedule;
use crate::settings::Settings;
pub use buffers::{Buffers, Place, Storage};
pub use error::Error;
use lowering::Lowering;
pub use remarks::Remark;
use remarks::Remarks;

/// The limit on the C for one region, in bytes.
pub(crate) const MOST_BYTES: usize = 2 << 20;
/// The limit on the values that the passes make for one region. C within its own limit needs fewer.
const MOST_VALUES: usize = 1 << 20;
/// The limit on the questions to isl for one region.
const QUERY_BUDGET: u64 = 100_000;

/// The pass after which every loop is counted.
const REMAINDERS: &str = "remainders";

enum Pass {
    /// Works on the schedule's statements, before they are translated to the IR.
    Lowering(fn(&mut Lowering) -> Result<(), Error>),
    Plain(fn(&mut Function)),
    /// May say what it leaves scalar, or refuse the region.
    Reporting(fn(&mut Function, &mut Remarks) -> Result<(), Error>),
}

/// The passes in order, each with the name by which `explain --after` knows it.
fn passes() -> Vec<(&'static str, Pass)> {
    use Pass::{Lowering, Plain, Reporting};
    vec![
        // Where the data lives.
        ("storage", Lowering(storage::run)),
        ("packing", Lowering(packing::run)),
        ("layout", Lowering(layout::run)),
        ("stack", Lowering(stack::run)),
        // The loops. Until the guards, each statement has its domain, and a group's iterations share one copy of it.
        ("sinking", Plain(sinking::run)),
        ("bounds", Reporting(bounds::run)),
        ("threads", Plain(threads::run)),
        (REMAINDERS, Reporting(remainders::run)),
        ("skipping", Plain(skipping::run)),
        ("scalar-replacement", Plain(scalar_replacement::run)),
        ("unrolling", Plain(unrolling::run)),
        ("guards", Plain(guards::run)),
        // The vectors, a statement at a time.
        ("widening", Reporting(widening::run)),
        ("assumptions", Plain(assumptions::run)),
        ("if-conversion", Plain(if_conversion::run)),
        ("gathers", Reporting(gathers::run)),
        ("searches", Reporting(searches::run)),
        ("reductions", Plain(reductions::run)),
        ("approximation", Plain(approximation::run)),
        ("library", Reporting(library::run)),
        ("errno", Plain(errno::run)),
        // Memory, once each copy of a statement has addresses of its own.
        ("unroll-and-jam", Plain(unroll_and_jam::run)),
        ("prefetch", Plain(prefetch::run)),
        ("wavefronts", Plain(wavefronts::run)),
        ("quotients", Plain(quotients::run)),
        ("transposition", Plain(transposition::run)),
        ("interleaving", Plain(interleaving::run)),
        ("strides", Reporting(strides::run)),
        // Values, across statements.
        ("flattening", Plain(flattening::run)),
        ("promotion", Plain(promotion::run)),
        ("common-subexpressions", Plain(common_subexpressions::run)),
        ("predictive-commoning", Plain(predictive_commoning::run)),
        ("hoisting", Plain(hoisting::run)),
        ("simplification", Plain(simplification::run)),
        ("reassociation", Plain(reassociation::run)),
        ("range-tests", Plain(range_tests::run)),
        ("unused-results", Plain(dead_code::keeping_exceptions)), // Before selection, which leaves unused operations.
        // The target's instructions.
        ("lifting", Plain(lifting::run)),
        ("narrowing", Plain(narrowing::run)),
        ("masks", Plain(masks::run)),
        ("legalisation", Plain(legalisation::run)),
        ("least-constants", Plain(least_constants::run)),
        ("shuffles", Plain(shuffles::run)),
        ("casts", Plain(casts::run)),
        ("selection", Plain(selection::run)),
        ("final-subexpressions", Plain(common_subexpressions::run)),
        ("dead-code", Plain(dead_code::run)),
    ]
}

pub fn pass_names() -> Vec<&'static str> {
    passes().into_iter().map(|(name, _)| name).collect()
}

pub(crate) struct Generated {
    pub function: Function,
    pub frame: Frame,
    /// Arrays whose declarations must be padded, and by how many elements.
    pub pads: Vec<(VarId, u32)>,
    pub remarks: Vec<Remark>,
}

/// Runs the passes up to the one named `last`, or else all of them.
pub(crate) fn generate(
    kernel: &Kernel,
    schedule: &Schedule,
    settings: Settings,
    purpose: Purpose,
    last: Option<&str>,
) -> Result<Generated, Error> {
    let mut passes = passes();
    if let Some(last) = last {
        let place = passes.iter().position(|(name, _)| *name == last);
        passes.truncate(1 + place.ok_or_else(|| Error::UnknownPass(last.into()))?);
    }
    let generate = || {
        let lowering = lower(kernel, schedule, settings, purpose, &passes)?;
        let (mut function, mut remarks) = (translation::translate(&lowering), Remarks::default());
        verify(&function, "translation");
        let frame = frame::of(&lowering, &function);
        passes.iter().try_for_each(|pass| run(pass, &mut function, &mut remarks))?;
        Ok(Generated { function, frame, pads: lowering.pads, remarks: remarks.finish() })
    };
    with_query_budget(QUERY_BUDGET, generate).unwrap_or(Err(Error::TooComplex))
}

/// The function for only the loops around some statements, for pricing them. `thin` may take more out of it, once its
/// loops are counted.
pub(crate) fn generate_excerpt(
    kernel: &Kernel,
    schedule: &Schedule,
    settings: Settings,
    statements: &[usize],
    mut thin: impl FnMut(&mut Function),
) -> Result<Function, Error> {
    let passes = passes();
    let generate = || {
        let mut function = translation::translate(&lower(kernel, schedule, settings, Purpose::Output, &passes)?);
        excerpt::keep(&mut function, statements);
        for (name, pass) in &passes {
            pass.run(&mut function, &mut Remarks::default())?;
            if *name == REMAINDERS {
                thin(&mut function);
            }
        }
        Ok(function)
    };
    with_query_budget(QUERY_BUDGET, generate).unwrap_or(Err(Error::TooComplex))
}

/// The storage that a schedule needs, which costs far less to find than its code.
pub fn buffers(kernel: &Kernel, schedule: &Schedule, settings: Settings, purpose: Purpose) -> Result<Buffers, Error> {
    Ok(lower(kernel, schedule, settings, purpose, &passes())?.buffers)
}

/// Reads the IR from its text, and gives its text after one pass. `None` if that pass does not work on the IR.
pub fn run_pass(name: &str, text: &str) -> Result<Option<String>, Error> {
    let pass = passes().into_iter().find(|(known, _)| *known == name).ok_or_else(|| Error::UnknownPass(name.into()))?;
    let mut function: Function = text.parse()?;
    function.verify()?;
    run(&pass, &mut function, &mut Remarks::default())?;
    Ok((!matches!(pass.1, Pass::Lowering(_))).then(|| function.to_string()))
}

fn lower<'a>(
    kernel: &'a Kernel,
    schedule: &'a Schedule,
    settings: Settings,
    purpose: Purpose,
    passes: &[(&str, Pass)],
) -> Result<Lowering<'a>, Error> {
    let mut lowering = Lowering::new(kernel, schedule, settings, purpose);
    for (_, pass) in passes {
        if let Pass::Lowering(run) = pass {
            run(&mut lowering)?;
        }
    }
    Ok(lowering)
}

impl Pass {
    fn run(&self, function: &mut Function, remarks: &mut Remarks) -> Result<(), Error> {
        match self {
            Self::Lowering(_) => {}
            Self::Plain(run) => run(function),
            Self::Reporting(run) => run(function, remarks)?,
        }
        if is_past_limits(function) { Err(Error::TooLarge) } else { Ok(()) }
    }
}

fn run((name, pass): &(&str, Pass), function: &mut Function, remarks: &mut Remarks) -> Result<(), Error> {
    pass.run(function, remarks)?;
    verify(function, name);
    Ok(())
}

fn verify(function: &Function, pass: &str) {
    if cfg!(debug_assertions) {
        function.verify().unwrap_or_else(|fault| panic!("after {pass}, {fault}:\n{function}"));
    }
}

/// A pass that multiplies code stops doing so once this holds, since the region is then refused.
fn is_past_limits(function: &Function) -> bool {
    function.value_count() > MOST_VALUES || !has_query_budget()
}
