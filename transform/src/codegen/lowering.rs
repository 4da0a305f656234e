//! A schedule's statements while they get their storage, before they are translated to the IR.

use std::collections::BTreeMap;

use super::buffers::Buffers;
use super::{errno_order, ties};
use crate::ast::VarId;
use crate::geometry::{Polyhedron, Var};
use crate::ir::Role;
use crate::model::{Action, ArrayId, Kernel};
use crate::print::Purpose;
use crate::schedule::{Schedule, Site, UnrollFactor, sites};
use crate::settings::Settings;

pub struct Lowering<'a> {
    pub kernel: &'a Kernel,
    pub schedule: &'a Schedule,
    pub settings: Settings,
    pub purpose: Purpose,
    /// The loops around each statement.
    pub sites: Vec<Site<'a>>,
    /// What each statement does, in terms of the schedule's counters and the buffers.
    pub actions: Vec<Action>,
    pub buffers: Buffers,
    /// The private arrays, by the path of the loop in whose body they live. The function's own path is empty.
    pub locals: BTreeMap<Vec<usize>, Vec<ArrayId>>,
    /// The copies that run just before a node of the schedule, by its path.
    pub before: BTreeMap<Vec<usize>, Vec<CopyNest>>,
    /// The copies that run just after a node of the schedule, by its path.
    pub after: BTreeMap<Vec<usize>, Vec<CopyNest>>,
    /// Arrays whose declarations are to be padded, and by how many elements.
    pub pads: Vec<(VarId, u32)>,
}

/// A perfect nest that fills a buffer, or empties it.
pub struct CopyNest {
    pub role: Role,
    /// The counter, name and unroll factor of each loop, outermost first.
    pub loops: Vec<(Var, String, UnrollFactor)>,
    pub domain: Polyhedron,
    pub action: Action,
}

impl<'a> Lowering<'a> {
    pub fn new(kernel: &'a Kernel, schedule: &'a Schedule, settings: Settings, purpose: Purpose) -> Self {
        let kernel = kernel.as_written().filter(|_| schedule.is_as_written).map_or(kernel, |written| &written.kernel);
        let mut sites = sites(&schedule.body);
        sites.sort_by_key(|site| site.leaf.statement);
        // Both marks go by the source's own expressions, which the passes change.
        let actions = sites.iter().map(|site| ties::marked(errno_order::tagged(site.leaf, kernel), kernel)).collect();
        let (buffers, (locals, before, after, pads)) = (Buffers::of(kernel), Default::default());
        Self { kernel, schedule, settings, purpose, sites, actions, buffers, locals, before, after, pads }
    }

    /// The room for a value in the vectors around a statement, in bytes.
    pub fn lane_bytes(&self, site: &Site) -> u32 {
        let lanes = site.loops.iter().map(|head| head.unroll.lanes()).max().filter(|&lanes| lanes > 1);
        lanes.map_or(u32::MAX, |lanes| self.settings.isa.vector_bytes() as u32 / lanes)
    }

    /// Whether a statement has any iteration in a call that passes the guard.
    pub fn runs(&self, statement: usize) -> bool {
        !self.sites[statement].leaf.domain.and(&self.kernel.context).is_empty()
    }
}
