//! The numbers of a plan: the values that each may take, and those that the analytic models propose.

use nestune_transform::Fp;

use super::Machine;
use super::plan::{Packing, Plan};
use super::profile::Profile;
use crate::lattice::Axis;
use crate::models::{blis, coleman_mckinley, lam_rothberg_wolf};

pub(super) const BLIS: &str = "BLIS";
pub(super) const TILE_SIZES: [u32; 19] =
    [4, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024, 1536, 2048, 4096];
/// A loop with a fixed length up to this is best written out in full.
pub(super) const LONGEST_WRITTEN_OUT: u32 = 16;
/// Rows that the hardware prefetches well side by side.
const STREAMS: u32 = 8;

/// The plans of one structure share their numbers: nests that look alike want the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Knob {
    /// The tile of the vector loop, or else of the innermost loop that moves the result.
    TileColumns,
    TileRows,
    TilePlanes,
    /// The tile of the reducing loop.
    TileDepth,
    Jam,
    Lanes,
    Vectors,
    Unroll,
    /// The size along each direction of a blocked nest.
    BlockFirst,
    BlockSecond,
    BlockThird,
    BlockFourth,
    /// Of a parallel loop, for each thread.
    Chunks,
    /// In cache lines.
    Pad,
}

impl Knob {
    /// Those that repeat the body.
    pub(super) const COPIES: [Self; 3] = [Self::Jam, Self::Vectors, Self::Unroll];
    pub(super) const BLOCKS: [Self; 4] = [Self::BlockFirst, Self::BlockSecond, Self::BlockThird, Self::BlockFourth];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Numbers([u32; Knob::Pad as usize + 1]);

impl Numbers {
    /// Nothing is written twice, and tiles are of a size that suits most caches.
    pub(super) const PLAIN: Self = Self([64, 64, 64, 64, 1, 1, 1, 1, 64, 64, 64, 64, 2, 1]);

    pub(super) fn with(mut self, values: impl IntoIterator<Item = (Knob, u32)>) -> Self {
        values.into_iter().for_each(|(knob, value)| self.0[knob as usize] = value.max(1));
        self
    }
}

impl Profile {
    pub(super) fn lanes_at(&self, numbers: &Numbers) -> u32 {
        numbers[Knob::Lanes].clamp(self.lanes, self.most_lanes)
    }
}

impl std::ops::Index<Knob> for Numbers {
    type Output = u32;

    fn index(&self, knob: Knob) -> &u32 {
        &self.0[knob as usize]
    }
}

pub(super) fn axes(plan: &Plan, profile: &Profile) -> Vec<(Knob, Axis)> {
    let axis = |knob, verb: &str, at: usize, values: &[u32], iterations_each: u32| {
        let each = &profile.loops[at];
        let is_beyond = |value: &u32| f64::from(value * iterations_each) >= each.trips.mean;
        let count = values.iter().position(is_beyond).map_or(values.len(), |last| last + 1);
        (knob, Axis { name: format!("{verb} {}", each.name), values: values[..count].to_vec() })
    };
    let mut axes: Vec<_> =
        plan.tiled.iter().map(|&at| axis(plan.tile_knob(at, profile), "tile", at, &TILE_SIZES, 1)).collect();
    axes.extend(plan.jam.map(|at| axis(Knob::Jam, "jam", at, &[2, 3, 4, 5, 6, 8], 1)));
    let vectors: &[u32] = match plan.jam {
        _ if profile.is_one_vector => &[1],
        Some(_) => &[1, 2, 3, 4],
        None => &[1, 2, 3, 4, 6, 8, 12],
    };
    let lanes: Vec<_> =
        (0..).map(|doublings| profile.lanes << doublings).take_while(|&it| it <= profile.most_lanes).collect();
    axes.extend(
        plan.vector.map(|at| axis(Knob::Lanes, "lanes", at, &lanes, 1)).filter(|(_, axis)| axis.values.len() > 1),
    );
    axes.extend(plan.vector.map(|at| axis(Knob::Vectors, "vectors", at, vectors, profile.lanes)));
    axes.extend(plan.repeated(profile).map(|at| match written_out(plan, profile) {
        Some(length) => axis(Knob::Unroll, "unroll", at, &[1, length], 1),
        None => axis(Knob::Unroll, "unroll", at, &[1, 2, 4, 8], 1),
    }));
    axes
}

fn written_out(plan: &Plan, profile: &Profile) -> Option<u32> {
    profile.loops[plan.repeated(profile)?].trips.fixed.filter(|length| (2..=LONGEST_WRITTEN_OUT).contains(length))
}

/// What each model proposes. They all fill the registers as BLIS does, and differ in their tiles.
pub(super) fn proposals(plan: &Plan, profile: &Profile, machine: Machine) -> Vec<(&'static str, Numbers)> {
    let Machine { settings, caches, .. } = machine;
    let bytes = settings.isa.vector_bytes() / profile.lanes as usize;
    let lanes = if plan.vector.is_some() { profile.lanes as usize } else { 1 };
    let blocking = blis(caches, bytes, lanes, settings.isa.registers() / profile.results(), settings.fp != Fp::Exact);
    let (jam, vectors) = match (plan.holds_sums(profile), plan.jam, plan.vector) {
        (true, Some(_), Some(_)) => (blocking.rows, blocking.vectors),
        (true, ..) => ((STREAMS as usize / profile.results()).max(2), (blocking.rows * blocking.vectors).min(8)),
        (false, Some(_), _) => (4, 1),
        (false, None, _) => (1, 2),
    };
    let transposes = plan.has_transposes(profile);
    // Each lane is then a stream of its own, and the rows that are being transposed need registers too.
    let (jam, vectors) = if transposes {
        (if plan.holds_sums(profile) { 8 } else { 4 }, if plan.jam.is_some() { 1 } else { 2 })
    } else {
        (jam, vectors)
    };
    let is_bare = plan.vector.is_none() && plan.jam.is_none();
    let unroll = written_out(plan, profile).unwrap_or(if is_bare || transposes { 4 } else { 1 });
    let trips = plan.vector.filter(|_| profile.prefers_most_lanes).map_or(1, |at| profile.loops[at].trips.mean as u32);
    let lanes = (1 << trips.max(1).ilog2()).clamp(profile.lanes, profile.most_lanes);
    // More lanes take the place of more vectors, unless they are summed into one register.
    let sums_lanes = plan.vector.is_some_and(|at| profile.loops[at].reduces);
    let (jam, vectors) = (jam as u32, vectors as u32);
    let (jam, vectors) = match lanes / profile.lanes {
        1 => (jam, vectors),
        _ if sums_lanes => (jam.min(4), 1),
        registers => ((jam / registers).max(2), vectors / registers),
    };
    let registers =
        Numbers::PLAIN.with([(Knob::Jam, jam), (Knob::Lanes, lanes), (Knob::Vectors, vectors), (Knob::Unroll, unroll)]);
    if plan.tiled.is_empty() {
        return vec![("BLIS registers", registers)];
    }

    let tiles = |columns: usize, rows: usize, depth: usize| {
        let sizes =
            [(Knob::TileColumns, columns), (Knob::TileRows, rows), (Knob::TilePlanes, rows), (Knob::TileDepth, depth)];
        registers.with(sizes.map(|(knob, size)| (knob, size.min(usize::from(u16::MAX)) as u32)))
    };
    let row_length = profile.references.iter().filter_map(|reference| reference.row_length()).reduce(f64::max);
    let row_length = row_length.unwrap_or(profile.loops[plan.tiled[0]].trips.mean).max(1.0) as usize;
    let side = lam_rothberg_wolf(&caches.l1, bytes, row_length);
    let rectangle = coleman_mckinley(&caches.l1, bytes, row_length);
    let mut proposals = vec![
        (BLIS, tiles(blocking.l3_block, blocking.l2_block, blocking.depth)),
        ("Lam-Rothberg-Wolf", tiles(side, side, side)),
        ("Coleman-McKinley", tiles(rectangle.columns, rectangle.rows, rectangle.rows)),
    ];
    // A packed block is one stream however deep it is, and a shallow one would not repay its copy.
    if plan.packing == Packing::Nothing {
        proposals.push(("streaming", tiles(blocking.l3_block, 2 * STREAMS as usize, STREAMS as usize)));
    }
    proposals
}
