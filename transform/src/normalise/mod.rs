//! From typed C functions to the models of their loop nests.
//!
//! [`regions`] chooses runs of statements. Each is executed on symbols, which gives a draft free of pointers, helpers
//! and index variables, and the draft is assembled into a [`Kernel`]. Whatever cannot be proved on the way becomes a
//! test in the kernel's guard.

mod allocations;
mod assemble;
mod assume;
mod callers;
pub mod decline;
mod draft;
mod edition;
mod execute;
mod followed_pointers;
mod function_summary;
mod hand_blocking;
mod initialised;
pub mod layout;
mod likely;
mod limits;
mod number;
mod openmp;
mod params;
mod passes;
mod pointer_origins;
mod pragmas;
mod region_finder;
mod semantics;
mod straight_line;
pub mod syntax;

use std::collections::{BTreeSet, VecDeque};

pub(crate) use self::assemble::unknown_rows;
pub(crate) use self::callers::known_arguments;
use self::decline::DeclineReason;
pub(crate) use self::edition::Edition;
use self::function_summary::RegionSite;
pub(crate) use self::region_finder::remodel;
pub(crate) use self::semantics::Semantics;
use self::syntax::encloses;
use crate::ast::{Expr, Function, FunctionId, Span};
use crate::boundary::Exits;
use crate::front::{Location, Unit};
use crate::geometry::with_query_budget;
use crate::model::Kernel;

/// The text that marks a file as nestune's output.
const OUTPUT_MARK: &[u8] = b"/* nestune recipe: ";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Selection {
    /// The `#pragma scop` ranges if the file has any, and otherwise every nest.
    #[default]
    Automatic,
    /// The nests of these functions, each of which the file must define, and of the functions that they call.
    Functions(Vec<String>),
    /// The nests of whichever of these functions the file defines.
    Among(Vec<String>),
}

pub(crate) struct ModelledRegion {
    pub function: FunctionId,
    /// The region's number in its function, from 1.
    pub ordinal: usize,
    /// The first edition of the rules that finds the region.
    pub edition: Edition,
    pub span: Span,
    pub kernel: Kernel,
    pub exits: Exits,
    /// Whether the region was modelled without `-fopenmp`, so that a build with that flag must run the original.
    pub has_openmp: bool,
    /// The selected function, if the region's own is taken only because that one calls it.
    pub caller: Option<FunctionId>,
    pub semantics: Semantics,
    pub surroundings: region_finder::Surroundings,
}

/// A nest that is left alone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Declined {
    pub function: String,
    pub location: Location,
    pub cause: String,
    pub help: Option<String>,
}

/// The regions of the selected functions.
pub(crate) fn regions(unit: &Unit, selection: &Selection) -> (Vec<ModelledRegion>, Vec<Declined>) {
    let is_output = is_output(unit);
    let is_ours = |name: &str| is_output && has_our_prefix(name);
    let own =
        || unit.functions.iter().enumerate().filter(|(_, function)| function.in_main_file && !is_ours(&function.name));
    let is_marked = |function: &Function| pragmas::has_scop(&function.body);
    let only_marked = *selection == Selection::Automatic && own().any(|(_, function)| is_marked(function));
    let is_selected = |name: &String| match selection {
        Selection::Automatic => !only_marked,
        Selection::Functions(names) | Selection::Among(names) => names.contains(name),
    };
    let (mut found, mut declined) = (Vec::new(), Vec::new());
    let is_named = matches!(selection, Selection::Functions(_));
    let selected = own().filter(|(_, function)| is_selected(&function.name) || only_marked && is_marked(function));
    let mut met: BTreeSet<_> = selected.map(|(number, _)| FunctionId(number)).collect();
    let mut pending: VecDeque<_> = met.iter().map(|&function| (function, None)).collect();
    while let Some((function, caller)) = pending.pop_front() {
        let (regions, reasons) = region_finder::in_function(unit, function, is_named && caller.is_none());
        // A region has the loops of its helpers already.
        let is_apart =
            |call: &Expr| regions.iter().all(|it| it.edition == Edition::Third || !encloses(it.span, call.span));
        let is_own = |&callee: &FunctionId| is_named && unit[callee].in_main_file && !is_ours(&unit[callee].name);
        let callees = passes::callees(&unit[function].body, &is_apart).into_iter();
        pending.extend(callees.filter(|it| is_own(it) && met.insert(*it)).map(|it| (it, caller.or(Some(function)))));
        found.extend(regions.into_iter().map(|region| ModelledRegion { caller, ..region }));
        declined.extend(reasons);
    }
    declined.extend(
        unit.unparsed().iter().filter(|function| is_selected(&function.name) && !is_ours(&function.name)).map(
            |function| Declined {
                function: function.name.clone(),
                location: function.location.clone(),
                cause: function.cause.clone(),
                help: None,
            },
        ),
    );
    (found, declined)
}

/// Whether nestune wrote the file.
pub fn is_output(unit: &Unit) -> bool {
    unit.source().windows(OUTPUT_MARK.len()).any(|text| text == OUTPUT_MARK)
}

pub(crate) fn has_scop(unit: &Unit) -> bool {
    unit.functions.iter().any(|function| function.in_main_file && pragmas::has_scop(&function.body))
}

pub fn has_our_prefix(name: &str) -> bool {
    let rest = name.strip_prefix("nt").or(name.strip_prefix("NT"));
    rest.is_some_and(|rest| rest.trim_start_matches(|letter: char| letter.is_ascii_digit()).starts_with('_'))
}

fn model(site: &RegionSite) -> Result<(Kernel, Exits), DeclineReason> {
    let work = || {
        let mut draft = execute::execute(site)?;
        likely::keep_addresses_private(&mut draft, site.unit);
        let exits = std::mem::take(&mut draft.exits);
        Ok((assemble::kernel(draft, site)?, exits))
    };
    let (kernel, exits) = with_query_budget(limits::ISL_QUESTIONS as u64, work)
        .unwrap_or_else(|| Err(DeclineReason::over_limit("integer tests", limits::ISL_QUESTIONS)))?;
    crate::boundary::check(&kernel).map_err(|error| DeclineReason::new(error.to_string()))?;
    Ok((kernel, exits))
}
