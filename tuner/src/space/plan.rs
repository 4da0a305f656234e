//! One way to arrange the loops of a body, with its numbers left open, and the steps that it stands for.

use nestune_transform::Step;
use nestune_transform::recipe::LoopName;

use super::numbers::{Knob, LONGEST_WRITTEN_OUT, Numbers};
use super::profile::{Profile, Reference, Summing};

/// A loop with fewer iterations is not worth tiling.
const SHORTEST_TILED: f64 = 24.0;
/// In operations and moves.
const LONGEST_BODY: f64 = 600.0;
const MOST_TILED: usize = 4;
/// Only so many of the innermost loops are moved, which bounds the number of plans.
const MOST_MOVED: usize = 7;

/// Loops are known by their places in a [`Profile`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Plan {
    pub packing: Packing,
    /// In the order of their tile loops.
    pub tiled: Vec<usize>,
    pub jam: Option<usize>,
    pub vector: Option<usize>,
    /// Those of the two that must be split.
    pub split: Vec<usize>,
    /// Outermost first.
    pub order: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Packing {
    Nothing,
    /// The operands that move with the vector loop.
    Vectors,
    /// Also those that move with the jammed loop.
    Both,
}

/// A loop of the arranged nest.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Level {
    Tiles(usize),
    Points(usize),
}

impl Level {
    pub(super) fn of(self) -> usize {
        match self {
            Self::Tiles(at) | Self::Points(at) => at,
        }
    }
}

impl Plan {
    pub(super) fn unchanged(profile: &Profile) -> Self {
        let order = (0..profile.loops.len()).collect();
        Self { order, vector: None, jam: None, split: Vec::new(), tiled: Vec::new(), packing: Packing::Nothing }
    }

    /// Legal or not.
    pub(super) fn all(profile: &Profile) -> Vec<Self> {
        let depth = profile.loops.len();
        let mut plans = Vec::new();
        for start in depth.saturating_sub(MOST_MOVED)..depth {
            let choices = || [None].into_iter().chain((start..depth).map(Some));
            let sums_in_lanes = |at: usize| at + 1 == depth && profile.summing != Summing::Nothing;
            for vector in
                choices().filter(|vector| vector.is_none_or(|at| !profile.loops[at].reduces || sums_in_lanes(at)))
            {
                for jam in choices().filter(|&jam| jam.is_none() || jam != vector) {
                    let bare = Self { vector, jam, ..Self::unchanged(profile) };
                    for order in bare.orders(profile, start) {
                        let ordered = Self { order, ..bare.clone() };
                        // Jamming the innermost loop would only unroll it.
                        if jam.is_none() || jam != ordered.order.last().copied() {
                            plans.extend(ordered.with_tiles(profile, start));
                        }
                    }
                }
            }
        }
        plans.sort();
        plans.dedup();
        plans
    }

    /// Those that leave every loop where it is.
    pub(super) fn in_place(profile: &Profile) -> Vec<Self> {
        Self::all(profile).into_iter().filter(|plan| plan.order.is_sorted() && plan.tiled.is_empty()).collect()
    }

    /// The source's; with the vector loop innermost; and with the reducing loops inside the register tile.
    fn orders(&self, profile: &Profile, start: usize) -> Vec<Vec<usize>> {
        let sorted = |rank: &dyn Fn(usize) -> u8| {
            let mut order = self.order.clone();
            order[start..].sort_by_key(|&at| rank(at));
            order
        };
        let around_sums = |of_jam: u8, of_vector: u8| {
            sorted(&|at| match Some(at) {
                _ if profile.loops[at].reduces => 3,
                at if at == self.jam => of_jam,
                at if at == self.vector => of_vector,
                _ => 0,
            })
        };
        let mut orders = vec![self.order.clone(), sorted(&|at| (Some(at) == self.vector).into()), around_sums(1, 2)];
        if profile.loops[start..].iter().any(|each| each.reduces) {
            orders.push(around_sums(2, 1));
        }
        if self.vector.is_none() {
            orders.push(sorted(&|at| (at == start).into()));
        }
        orders
    }

    fn with_tiles(self, profile: &Profile, start: usize) -> Vec<Self> {
        let is_long = |at: &usize| profile.loops[*at].trips.mean >= SHORTEST_TILED || self.is_lockstep(*at);
        let band = || self.order[start..].iter().copied();
        let parallel: Vec<_> = band().filter(|&at| !profile.loops[at].reduces).filter(is_long).collect();
        let parallel = &parallel[parallel.len().saturating_sub(MOST_TILED - 1)..];
        // Tiling any reducing loop but the outermost would reorder the sum.
        let reducing = band().find(|&at| profile.loops[at].reduces).filter(is_long);
        let all: Vec<_> = band().filter(|&at| parallel.contains(&at) || Some(at) == reducing).collect();

        let mut plans = vec![self.clone()];
        for mut tiled in [parallel.to_vec(), all, reducing.into_iter().collect()] {
            if self.holds_sums(profile) {
                // As in a BLAS: the vector operand's block is the outermost, and the jammed operand's the innermost.
                tiled.sort_by_key(|&at| (Some(at) != self.vector, !profile.loops[at].reduces, Some(at) == self.jam));
            }
            let plan = Self { tiled, ..self.clone() };
            // Tiles that leave the order as it was would only add loops.
            if plan.tiled.len() > 1
                || plan.tiled.first().is_some_and(|&at| at != self.order[start] && at != self.order[0])
            {
                let packed = [Packing::Vectors, Packing::Both].map(|packing| Self { packing, ..plan.clone() });
                let counts = packed.each_ref().map(|packed| packed.packs(profile).len());
                let adds_a_pack = [counts[0] > 0, counts[1] > counts[0]];
                plans.extend(packed.into_iter().zip(adds_a_pack).filter_map(|(plan, adds)| adds.then_some(plan)));
                plans.push(plan);
            }
        }
        plans
    }

    pub(super) fn is_lockstep(&self, at: usize) -> bool {
        [self.vector, self.jam].contains(&Some(at))
    }

    /// Whether the innermost loop leaves the results in registers.
    pub(super) fn holds_sums(&self, profile: &Profile) -> bool {
        self.order.last().is_some_and(|&at| profile.loops[at].reduces)
    }

    /// Outermost first.
    pub(super) fn levels(&self) -> Vec<Level> {
        // A single tile loop goes outside the loop before it, or it would change nothing.
        let first = self.order.iter().position(|at| self.tiled.contains(at)).unwrap_or(0);
        let top = if self.tiled.len() == 1 { first.saturating_sub(1) } else { first };
        let mut levels: Vec<_> = self.order.iter().map(|&at| Level::Points(at)).collect();
        levels.splice(top..top, self.tiled.iter().map(|&at| Level::Tiles(at)));
        levels
    }

    /// Where a reference is packed, if it is: before the first loop that reuses a block of it.
    pub(super) fn packed_before(&self, reference: &Reference, profile: &Profile) -> Option<Level> {
        let vector = self.vector.filter(|vector| {
            self.tiled.contains(vector) && self.holds_sums(profile) && !profile.loops[*vector].reduces
        })?;
        let is_wanted = match self.packing {
            Packing::Nothing => false,
            Packing::Vectors => reference.moves_with(vector),
            Packing::Both => reference.moves_with(vector) || self.jam.is_some_and(|jam| reference.moves_with(jam)),
        };
        let is_streamed = self.order.last().is_some_and(|&innermost| reference.moves_with(innermost));
        if !is_wanted || !is_streamed || reference.word.is_none() || !self.has_panel_order(profile) {
            return None;
        }
        let levels = self.levels();
        let block = levels.iter().rposition(|level| matches!(level, Level::Tiles(at) if reference.moves_with(*at)));
        let mut outside_sums = levels[block.map_or(0, |block| block + 1)..].iter().copied();
        outside_sums.find(|level| !reference.moves_with(level.of()) && !profile.loops[level.of()].reduces)
    }

    /// The vector loop, then the jammed loop if any, then only reducing loops.
    fn has_panel_order(&self, profile: &Profile) -> bool {
        let mut inner = self.order.iter().copied().skip_while(|&at| !self.is_lockstep(at));
        inner.next() == self.vector
            && self.jam.is_none_or(|jam| inner.next() == Some(jam) && self.tiled.contains(&jam))
            && inner.all(|at| profile.loops[at].reduces)
    }

    /// Each array that is packed, the loop along which it is read, and the loop before which it is copied.
    fn packs<'a>(&self, profile: &'a Profile) -> Vec<(&'a str, usize, Level)> {
        let mut packs = Vec::new();
        for reference in &profile.references {
            let along = self.vector.into_iter().chain(self.jam).find(|&at| reference.moves_with(at));
            if let (Some(word), Some(along), Some(before)) =
                (&reference.word, along, self.packed_before(reference, profile))
                && !packs.contains(&(word.as_str(), along, before))
            {
                packs.push((word.as_str(), along, before));
            }
        }
        packs
    }

    /// The innermost loop, unless it is the vector loop.
    pub(super) fn unrolled(&self) -> Option<usize> {
        self.order.last().copied().filter(|&at| !self.is_lockstep(at))
    }

    /// The loop to unroll: the innermost, or else a short one around a loop that is a single vector.
    pub(super) fn repeated(&self, profile: &Profile) -> Option<usize> {
        let is_within = |at: usize, most: u32| profile.loops[at].trips.fixed.is_some_and(|trips| trips <= most);
        self.unrolled().or(match self.order[..] {
            [.., outer, inner] if self.vector == Some(inner) && self.jam.is_none() && self.tiled.is_empty() => {
                Some(outer).filter(|_| is_within(inner, profile.most_lanes) && is_within(outer, LONGEST_WRITTEN_OUT))
            }
            _ => None,
        })
    }

    /// Whether a reference across rows also goes along them in the same trip, so that it can move by rows.
    pub(super) fn transposes(&self, reference: &Reference, profile: &Profile) -> bool {
        let is_across = |at: usize| reference.moves_with(at) && !reference.is_contiguous_in(at);
        let is_written = profile
            .references
            .iter()
            .any(|other| other.writes && other.array == reference.array && other.dims == reference.dims);
        self.vector.is_some_and(|at| is_across(at) && !(is_written && profile.loops[at].recurs))
            && self.unrolled().or(self.jam).is_some_and(|at| reference.is_contiguous_in(at))
            && self.packed_before(reference, profile).is_none()
    }

    pub(super) fn has_transposes(&self, profile: &Profile) -> bool {
        profile.references.iter().any(|reference| self.transposes(reference, profile))
    }

    pub(super) fn tile_knob(&self, at: usize, profile: &Profile) -> Knob {
        let innermost = self.order.iter().rfind(|&&at| !profile.loops[at].reduces && Some(at) != self.jam);
        match Some(at) {
            _ if profile.loops[at].reduces => Knob::TileDepth,
            at if at == self.vector.or(innermost.copied()) => Knob::TileColumns,
            at if at == self.jam || self.jam.is_none() => Knob::TileRows,
            _ => Knob::TilePlanes,
        }
    }

    /// How many iterations of a loop run together.
    pub(super) fn width(&self, at: usize, profile: &Profile, numbers: &Numbers) -> u32 {
        match Some(at) {
            at if at == self.vector => profile.lanes_at(numbers) * numbers[Knob::Vectors],
            at if at == self.jam => numbers[Knob::Jam],
            _ => 1,
        }
    }

    /// A whole number of register tiles.
    pub(super) fn tile_size(&self, at: usize, profile: &Profile, numbers: &Numbers) -> u32 {
        numbers[self.tile_knob(at, profile)].next_multiple_of(self.width(at, profile, numbers))
    }

    /// With fewer copies, if the body would otherwise be too long to compile quickly.
    fn affordable(&self, profile: &Profile, mut numbers: Numbers) -> Numbers {
        let moves = |reference: &Reference| {
            let is_dense =
                |at: usize| reference.is_contiguous_in(at) || reference.shuffles_in(at, &profile.references).is_some();
            let is_across = self.vector.is_some_and(|at| reference.moves_with(at) && !is_dense(at));
            if is_across && self.packed_before(reference, profile).is_none() && !self.transposes(reference, profile) {
                f64::from(profile.lanes_at(&numbers))
            } else {
                1.0
            }
        };
        let length = profile.operations + profile.references.iter().map(moves).sum::<f64>();
        let knobs = [(self.repeated(profile), Knob::Unroll), (self.vector, Knob::Vectors), (self.jam, Knob::Jam)];
        let knobs = || knobs.iter().filter_map(|(at, knob)| at.map(|_| *knob));
        while length * knobs().map(|knob| f64::from(numbers[knob])).product::<f64>() > LONGEST_BODY
            && let Some(knob) = knobs().find(|&knob| numbers[knob] > 1)
        {
            numbers = numbers.with([(knob, numbers[knob] / 2)]);
        }
        numbers
    }

    pub(super) fn steps(&self, profile: &Profile, numbers: &Numbers) -> Vec<Step> {
        let numbers = &self.affordable(profile, *numbers);
        let name = |at: usize| profile.loops[at].name.clone();
        let tiles = |at: usize, inner: u32| LoopName { level: profile.loops[at].tile_levels + 1 + inner, ..name(at) };
        let named = |level: Level| match level {
            Level::Tiles(at) => tiles(at, 0),
            Level::Points(at) if self.is_lockstep(at) && self.packing != Packing::Nothing => tiles(at, 1),
            Level::Points(at) => name(at),
        };
        let mut steps = Vec::new();
        let moved = self.order.iter().enumerate().skip_while(|&(place, &at)| place == at).map(|(_, &at)| name(at));
        steps.extend(Some(moved.collect::<Vec<_>>()).filter(|moved| !moved.is_empty()).map(Step::Order));
        if !self.tiled.is_empty() {
            steps.push(Step::Tile(
                self.tiled.iter().map(|&at| (name(at), self.tile_size(at, profile, numbers))).collect(),
            ));
        }
        if let [only] = self.tiled[..]
            && let Some(&passed) = self.order.iter().take_while(|&&at| at != only).last()
        {
            steps.push(Step::Interchange(name(passed), tiles(only, 0)));
        }
        if self.packing != Packing::Nothing {
            // Loops over the register tiles give the packed buffers their panels.
            let lockstep = self.vector.into_iter().chain(self.jam);
            steps.push(Step::Tile(lockstep.map(|at| (name(at), self.width(at, profile, numbers))).collect()));
            // Where a diagonal crosses a register tile, its rows then part ways, and not its lanes.
            steps.extend(self.vector.zip(self.jam).map(|(vector, jam)| Step::Interchange(name(vector), name(jam))));
        }
        let repeated =
            |at: Option<usize>, knob: Knob| at.filter(|_| numbers[knob] > 1).map(|at| (name(at), numbers[knob]));
        steps.extend(repeated(self.jam, Knob::Jam).map(|(name, copies)| Step::Jam(name, copies)));
        let lanes = Some(profile.lanes_at(numbers)).filter(|&lanes| lanes > profile.lanes || profile.is_one_vector);
        steps.extend(self.vector.map(|at| Step::Vectorize(name(at), lanes)));
        steps.extend(self.vector.filter(|_| profile.may_approximate).map(|_| Step::Approximate));
        let vectors = repeated(self.vector, Knob::Vectors).filter(|_| !profile.is_one_vector);
        steps.extend(vectors.map(|(name, copies)| Step::Jam(name, copies)));
        steps.extend(self.split.iter().map(|&at| Step::Split(name(at))));
        steps.extend(repeated(self.repeated(profile), Knob::Unroll).map(|(name, times)| Step::Unroll(name, times)));
        for (array, along, before) in self.packs(profile) {
            steps.push(Step::Pack { array: array.into(), before: named(before), along: Some(name(along)) });
        }
        steps
    }

    pub(super) fn describe(&self, profile: &Profile) -> Vec<String> {
        let names =
            |loops: &[usize]| loops.iter().map(|&at| format!(" {}", profile.loops[at].name)).collect::<String>();
        let mut packed: Vec<_> = self.packs(profile).into_iter().map(|(array, ..)| format!(" {array}")).collect();
        packed.dedup();
        let phrases = [
            ("order", if self.order.is_sorted() { String::new() } else { names(&self.order) }),
            ("tile", names(&self.tiled)),
            ("jam", names(self.jam.as_slice())),
            ("vectorize", names(self.vector.as_slice())),
            ("split", names(&self.split)),
            ("pack", packed.concat()),
        ];
        phrases
            .into_iter()
            .filter(|(_, names)| !names.is_empty())
            .map(|(verb, names)| format!("{verb}{names}"))
            .collect()
    }
}
