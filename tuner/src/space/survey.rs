//! Finds the legal arrangements of a part that promise most. Plans are ranked first, and only then checked.

use nestune_transform::recipe::LoopName;
use nestune_transform::schedule::{Origin, Schedule, Site, UnrollFactor, sites};
use nestune_transform::{Region, Step};

use super::arrangement::{Arrangement, Treatment};
use super::cost::{cycles, expansion};
use super::numbers::{LONGEST_WRITTEN_OUT, Numbers, proposals};
use super::openings::{blocks, openings};
use super::plan::{Packing, Plan};
use super::profile::{Profile, Summing};
use super::prover::{Prover, Stage};
use super::sizes::Sizes;
use super::threads::{Sharing, in_parallel};
use super::traffic::Traffic;
use super::{Machine, part_of};

/// Arrangements that start from the source's loops, and from each opening.
const QUOTAS: (usize, usize) = (10, 2);
const MOST_ARRANGEMENTS: usize = 16;
/// Further ones that cut the traffic between passes, in a region that spans no calls.
const MOST_JOINED_IN_NEST: usize = 3;
/// Each plan already taken makes the next one that is like it look this much dearer, so that the choice is varied.
const SAMENESS: f64 = 1.12;
/// A body with less than this fraction of the lead's work is only ordered and vectorized.
const LIGHT: f64 = 0.05;
/// A loop is split only if that leaves less than this fraction of its iterations to run alone...
const MOST_ALONE: f64 = 0.3;
/// ...each of which is about so much dearer.
const ALONE_COST: f64 = 4.0;
/// A recurrence with room for fewer lanes gains nothing from them.
const FEWEST_LANES: u32 = 4;
/// The operations that a processor gets through while one addition waits for the last.
const HIDDEN_BY_ADDITION: f64 = 5.0;
/// A row whose bytes are a multiple of this uses few of the cache's sets.
const CROWDED_ROW: f64 = 256.0;

pub(super) struct Survey<'a> {
    region: &'a Region,
    machine: Machine<'a>,
    sizes: &'a Sizes,
    prover: Prover<'a>,
}

impl<'a> Survey<'a> {
    pub(super) fn new(region: &'a Region, machine: Machine<'a>, sizes: &'a Sizes) -> Self {
        Self { region, machine, sizes, prover: Prover::new(region, machine.settings, sizes) }
    }

    /// The most promising first.
    pub(super) fn part(mut self, part: usize) -> Vec<Arrangement> {
        let source = Stage::source(self.region);
        let in_part = sites(&source.schedule.body).into_iter().filter(|site| part_of(self.region, site) == part);
        let statements: Vec<_> = in_part.map(|site| site.leaf.statement).collect();
        let mut joined = self.joined(&source, &statements);
        if self.region.spans_calls() {
            // The passes as they are come second, so that even a short search can tell whether joining them pays.
            let apart =
                self.limited(&source).map(|start| self.arrange_in_place(&start, &statements, 1)).unwrap_or_default();
            joined.splice(joined.len().min(1)..joined.len().min(1), apart);
            return joined.into_iter().map(|(arrangement, _)| arrangement).collect();
        }
        let mut found = self.candidates(&source, &statements).unwrap_or_default();
        self.merge_twins(&mut found);
        found.sort_by(|(a, _), (b, _)| a.cycles.total_cmp(&b.cycles));
        if self.machine.resources.is_code_scarce {
            // They give the search a leader, however little room there is.
            found.sort_by_key(|(arrangement, _)| !arrangement.is_bare());
        }
        let mut kept: Vec<(Arrangement, Stage)> = Vec::new();
        for (arrangement, stage) in found {
            // There is always room for tiles, for none, and for one thread: the costs are too rough to rule them out.
            let is_first =
                |kind: fn(&Arrangement) -> bool| kind(&arrangement) && !kept.iter().any(|(known, _)| kind(known));
            if (kept.len() < MOST_ARRANGEMENTS
                || is_first(Arrangement::is_tiled)
                || is_first(|it| !it.is_tiled())
                || is_first(Arrangement::is_serial))
                && kept.iter().all(|(_, known)| known.schedule.body != stage.schedule.body)
            {
                kept.push((arrangement, stage));
            }
        }
        let padded = kept.iter().find_map(|(arrangement, stage)| self.padded(arrangement, stage));
        joined.retain(|(_, stage)| kept.iter().all(|(_, known)| known.steps != stage.steps));
        for (at, joined) in joined.into_iter().take(MOST_JOINED_IN_NEST).enumerate() {
            kept.insert(kept.len().min(2 * at + 1), joined);
        }
        kept.into_iter().map(|(arrangement, _)| arrangement).chain(padded).collect()
    }

    /// A tile of the reducing loop is free unless it turns the sums into an array.
    fn merge_twins(&self, found: &mut Vec<(Arrangement, Stage)>) {
        for at in (0..found.len()).rev() {
            let (whole, stage) = found[at].clone();
            let is_twin = |(tiled, its_stage): &&mut (Arrangement, Stage)| {
                tiled.is_deeper_twin_of(&whole)
                    && self.prover.expanded_bytes(its_stage) <= self.prover.expanded_bytes(&stage)
            };
            if let Some((tiled, _)) = found.iter_mut().find(is_twin) {
                tiled.stand_for(&whole);
                found.remove(at);
            }
        }
    }

    /// The source's loops, under the limit on scratch memory.
    fn limited(&mut self, source: &Stage) -> Option<Stage> {
        let limit: Vec<_> = self.machine.resources.most_scratch.map(Step::Scratch).into_iter().collect();
        self.prover.advance(source, sites(&source.schedule.body).first()?.leaf.statement, &limit)
    }

    /// Arrangements that cut the traffic between passes: the best of each opening, and then the second best of the first.
    fn joined(&mut self, source: &Stage, statements: &[usize]) -> Vec<(Arrangement, Stage)> {
        let (Some(start), Some(&first)) = (self.limited(source), statements.first()) else { return Vec::new() };
        let traffic = Traffic { region: self.region, machine: self.machine, sizes: self.sizes, statements };
        let mut open =
            |steps: &[Step]| self.prover.advance(&start, first, steps).filter(|stage| self.prover.has_storage(stage));
        let layout: Vec<_> =
            traffic.layouts().into_iter().filter(|step| open(std::slice::from_ref(step)).is_some()).collect();
        let mut openings = traffic.openings(&layout);
        openings.extend((!layout.is_empty()).then(|| traffic.openings(&[])).into_iter().flatten().take(1));
        let mut opened: Vec<Stage> = Vec::new();
        for stage in openings.iter().filter_map(|steps| open(steps)) {
            if opened.iter().all(|known| known.steps != stage.steps) {
                opened.push(stage);
            }
        }
        let mut each: Vec<_> = opened
            .iter()
            .enumerate()
            .map(|(at, stage)| self.arrange_in_place(stage, statements, if at < 2 { 2 } else { 1 }).into_iter())
            .collect();
        let best: Vec<_> = each.iter_mut().filter_map(Iterator::next).collect();
        best.into_iter().chain(each.into_iter().flatten()).collect()
    }

    /// As [`Self::arrange`], with plans that move no loop, since that would take the passes apart again.
    fn arrange_in_place(&mut self, from: &Stage, statements: &[usize], quota: usize) -> Vec<(Arrangement, Stage)> {
        let Some(profile) = self.heaviest(&from.schedule, statements, &[]) else { return Vec::new() };
        let mut found: Vec<(Arrangement, Stage)> = Vec::new();
        // Many bodies that are all jammed take long to compile, so that is left to the second choice.
        let (plain, jammed): (Vec<_>, _) =
            self.ranked(Plan::in_place(&profile), &profile).into_iter().partition(|(plan, _)| plan.jam.is_none());
        for choices in [plain, jammed].into_iter().take(quota) {
            if let Some((lead, stage)) = choices.iter().find_map(|(plan, _)| self.treat(from, plan, &profile, true)) {
                let (arrangement, stage) = self.complete(&from.steps, lead, stage, statements, true);
                let closing = short_loops_in_vectors(&stage.schedule, self.sizes);
                let closed = self.prover.advance(&stage, profile.statement, &closing);
                found.push(
                    closed.map_or((arrangement.clone(), stage), |closed| (arrangement.closed_by(closing), closed)),
                );
            }
        }
        found
    }

    fn candidates(&mut self, source: &Stage, statements: &[usize]) -> Option<Vec<(Arrangement, Stage)>> {
        let lead = self.heaviest(&source.schedule, statements, &[])?;
        let site = source.schedule.site(lead.statement)?;
        let limit: Vec<_> = self.machine.resources.most_scratch.map(Step::Scratch).into_iter().collect();
        let start = self.prover.advance(source, lead.statement, &limit)?;

        let mut found = self.arrange_for_threads(&start, statements, QUOTAS.0);
        if self.machine.resources.is_code_scarce {
            found.extend(
                [true, false].into_iter().filter_map(|is_vector| self.bare(&start, &lead, statements, is_vector)),
            );
        }
        let mut openings = openings(self.region, &source.schedule, &site);
        let outermost = site.loops.first()?;
        let is_tiled = |Treatment { plan, profile, .. }: &Treatment| {
            plan.tiled.iter().any(|&at| profile.loops[at].name == outermost.name)
        };
        let is_carried = self.region.dependence_sets().iter().any(|each| each.carrier == Some(outermost.var));
        if is_carried && !found.iter().any(|(arrangement, _)| is_tiled(arrangement.lead())) {
            openings.extend(blocks(self.region, &site, Plan::unchanged(&lead).holds_sums(&lead)));
        }
        for steps in openings {
            if let Some(opened) = self.prover.advance(&start, lead.statement, &steps) {
                found.extend(self.arrange_for_threads(&opened, statements, QUOTAS.1));
            }
        }
        Some(found)
    }

    /// The best that needs neither tiles nor a jam.
    fn bare(
        &mut self,
        from: &Stage,
        profile: &Profile,
        statements: &[usize],
        is_vector: bool,
    ) -> Option<(Arrangement, Stage)> {
        let mut plans = Plan::all(profile);
        plans.retain(|plan| plan.tiled.is_empty() && plan.jam.is_none() && plan.vector.is_some() == is_vector);
        let (lead, stage) =
            self.ranked(plans, profile).iter().find_map(|(plan, _)| self.treat(from, plan, profile, true))?;
        Some(self.complete(&from.steps, lead, stage, statements, false))
    }

    fn arrange_for_threads(&mut self, from: &Stage, statements: &[usize], quota: usize) -> Vec<(Arrangement, Stage)> {
        // A chunk of the user's own OpenMP loop has its team already.
        let threads = if self.region.kernel().worksharing.is_some() { 1 } else { self.machine.resources.threads };
        let Some(parallel) = in_parallel(&mut self.prover, Sharing::Outermost, from, statements, self.sizes, threads)
        else {
            return self.arrange(from, statements, quota);
        };
        let second = in_parallel(&mut self.prover, Sharing::Second, from, statements, self.sizes, threads);
        let mut found = second.map(|second| self.arrange(&second, statements, quota / 3)).unwrap_or_default();
        found.extend(self.arrange(&parallel, statements, quota));
        found.iter_mut().for_each(|(arrangement, _)| arrangement.cycles /= f64::from(threads));
        found.extend(self.arrange(from, statements, 1));
        found
    }

    /// Up to `quota` arrangements that differ in their plan for the heaviest body, and one with tiles and one without.
    fn arrange(&mut self, from: &Stage, statements: &[usize], quota: usize) -> Vec<(Arrangement, Stage)> {
        let opening = &from.steps;
        let Some(profile) = self.heaviest(&from.schedule, statements, &[]) else { return Vec::new() };
        let mut plans = Plan::all(&profile);
        plans.retain(|plan| plan.tiled.is_empty() || !has_blocks(opening));
        let mut ranked = self.ranked(plans, &profile);
        let quota = if has_blocks(opening) { 2 * quota } else { quota };
        let mut found: Vec<(Arrangement, Stage)> = Vec::new();
        loop {
            if found.len() >= quota {
                let lacks =
                    |tiles: bool| !has_blocks(opening) && found.iter().all(|(known, _)| known.is_tiled() != tiles);
                ranked.retain(|(plan, _)| lacks(!plan.tiled.is_empty()));
            }
            let cheapest = (0..ranked.len()).min_by(|&a, &b| ranked[a].1.total_cmp(&ranked[b].1));
            let Some((plan, _)) = cheapest.filter(|_| !self.prover.is_exhausted()).map(|at| ranked.remove(at)) else {
                return found;
            };
            let Some((lead, stage)) = self.treat(from, &plan, &profile, true) else { continue };
            for (other, cycles) in &mut ranked {
                *cycles *= SAMENESS.powi(likeness(&plan, other));
            }
            let whole = self.complete(opening, lead.clone(), stage.clone(), statements, false);
            // A compiler may find a way along the rows that needs fewer shuffles.
            let alone = (found.is_empty() && whole.0.transposes_beside_lead())
                .then(|| (Arrangement::new(opening, vec![lead], whole.0.cycles * SAMENESS), stage));
            found.extend([whole].into_iter().chain(alone));
        }
    }

    fn ranked(&self, plans: Vec<Plan>, profile: &Profile) -> Vec<(Plan, f64)> {
        let mut ranked: Vec<_> = plans.into_iter().map(|plan| (self.estimate(&plan, profile).1, plan)).collect();
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        ranked.into_iter().map(|(cycles, plan)| (plan, cycles)).collect()
    }

    /// At the best numbers that a model proposes.
    fn estimate(&self, plan: &Plan, profile: &Profile) -> (Numbers, f64) {
        let each = proposals(plan, profile, self.machine).into_iter();
        let each = each.map(|(_, numbers)| (numbers, cycles(plan, profile, &numbers, self.machine)));
        each.min_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or((Numbers::PLAIN, f64::INFINITY))
    }

    /// Gives each remaining body the best plan that is legal after those before it.
    fn complete(
        &mut self,
        opening: &[Step],
        lead: Treatment,
        mut stage: Stage,
        statements: &[usize],
        is_in_place: bool,
    ) -> (Arrangement, Stage) {
        let mut cycles = self.estimate(&lead.plan, &lead.profile).1 * (1.0 + ALONE_COST * lead.alone);
        let rate = cycles / work(&lead.profile);
        let mut treatments = vec![lead];
        let mut done = vec![treatments[0].profile.statement];
        while let Some(profile) = self.heaviest(&stage.schedule, statements, &done) {
            done.push(profile.statement);
            // Inside the lead's register tile a body runs much as the lead does, which its own plan cannot show.
            let unroll_factors: Vec<_> = stage
                .schedule
                .site(profile.statement)
                .iter()
                .flat_map(|site| &site.loops)
                .map(|head| head.unroll)
                .collect();
            let at_most = if unroll_factors.iter().any(|unroll| unroll.width() > 1) {
                rate * work(&profile)
            } else {
                f64::INFINITY
            };
            if unroll_factors.iter().any(|unroll| unroll.is_vector()) {
                cycles += at_most;
                // Its lanes are in different rows too, and only an unrolled loop moves those whole.
                let transposes = treatments[0].plan.has_transposes(&treatments[0].profile)
                    && work(&profile) >= LIGHT * work(&treatments[0].profile);
                if transposes
                    && let Some((treatment, next)) = self.treat(&stage, &Plan::unchanged(&profile), &profile, true)
                {
                    stage = next;
                    treatments.push(treatment);
                }
                continue;
            }
            let is_heavy = work(&profile) >= LIGHT * work(&treatments[0].profile);
            let mut plans = if is_in_place { Plan::in_place(&profile) } else { Plan::all(&profile) };
            plans.retain(|plan| {
                (is_heavy && (!is_in_place || treatments[0].plan.jam.is_some()) || plan.jam.is_none())
                    && (plan.tiled.is_empty() || is_heavy && !has_blocks(opening))
            });
            let mut ranked = self.ranked(plans, &profile);
            let twin = treatments[0].plan.clone();
            if is_twin(&treatments[0].profile, &profile) {
                ranked.sort_by_key(|(plan, _)| *plan != twin);
            }
            let treated =
                ranked.iter().find_map(|(plan, cycles)| Some((self.treat(&stage, plan, &profile, is_heavy)?, cycles)));
            if let Some(((treatment, next), own)) = treated {
                (stage, cycles) = (next, cycles + at_most.min(own * (1.0 + ALONE_COST * treatment.alone)));
                treatments.push(treatment);
            }
        }
        cycles += expansion(self.prover.expanded_bytes(&stage), self.machine);
        (Arrangement::new(opening, treatments, cycles), stage)
    }

    /// Of the bodies that have loops to themselves, apart from the statements that are `done`.
    fn heaviest(&self, schedule: &Schedule, statements: &[usize], done: &[usize]) -> Option<Profile> {
        let all = sites(&schedule.body);
        let all: Vec<&Site> = all.iter().filter(|site| statements.contains(&site.leaf.statement)).collect();
        let mut bodies: Vec<Vec<&Site>> = Vec::new();
        for &site in &all {
            let holder = |site: &Site| site.path[..site.loops.len()].to_vec();
            match bodies.iter_mut().find(|body| holder(body[0]) == holder(site)) {
                Some(body) => body.push(site),
                None => bodies.push(vec![site]),
            }
        }
        let profiles = bodies.iter().filter_map(|body| {
            let site = body[0];
            let others = all.iter().filter(|other| done.contains(&other.leaf.statement));
            let taken = others.map(|other| other.shared_depth(site)).max().unwrap_or(0);
            let changed =
                site.loops.iter().rposition(|head| head.origin != Origin::Source || head.unroll != UnrollFactor::PLAIN);
            let fixed = taken.max(changed.map_or(0, |depth| depth + 1));
            Profile::new(self.region, schedule, body, fixed, self.sizes, self.machine.settings)
        });
        profiles.min_by(|a, b| work(b).total_cmp(&work(a)))
    }

    /// A recurrence over a few iterations may leave room for one vector, or for half of one.
    fn treat(&mut self, from: &Stage, plan: &Plan, profile: &Profile, is_tuned: bool) -> Option<(Treatment, Stage)> {
        let innermost = profile.loops.len() - 1;
        let is_plain = *plan == Plan { vector: Some(innermost), ..Plan::unchanged(profile) };
        let recurs = is_plain && profile.loops[innermost].recurs;
        let one_vector = |lanes| Profile { lanes, most_lanes: lanes, is_one_vector: true, ..profile.clone() };
        let shorter = [profile.lanes, profile.lanes / 2].into_iter().filter(|&lanes| recurs && lanes >= FEWEST_LANES);
        // A light pass that a sum has joined waits for the additions, and a wide vector only costs more to take apart.
        let waits_for_sum = is_plain
            && self.region.spans_calls()
            && profile.summing == Summing::InOrder
            && profile.operations <= HIDDEN_BY_ADDITION * f64::from(FEWEST_LANES);
        let usual = if waits_for_sum { one_vector(FEWEST_LANES.min(profile.lanes)) } else { profile.clone() };
        [usual].into_iter().chain(shorter.map(one_vector)).find_map(|it| self.treat_at_width(from, plan, &it, is_tuned))
    }

    /// The plan's order, vector loop and tiles are tried first, since many plans share those and their verdicts.
    fn treat_at_width(
        &mut self,
        from: &Stage,
        plan: &Plan,
        profile: &Profile,
        is_tuned: bool,
    ) -> Option<(Treatment, Stage)> {
        let ordered = Plan { order: plan.order.clone(), ..Plan::unchanged(profile) };
        self.prover.judge(from, &ordered, profile)?;
        self.prover.judge(from, &Plan { tiled: plan.tiled.clone(), ..ordered.clone() }, profile)?;
        let (mut plan, mut alone) = (plan.clone(), 0.0);
        for aspect in [Plan { jam: plan.jam, ..ordered.clone() }, Plan { vector: plan.vector, ..ordered }] {
            let Some(at) = aspect.jam.or(aspect.vector) else { continue };
            let share = self.prover.judge(from, &Plan { split: vec![at], ..aspect.clone() }, profile)?;
            if share >= MOST_ALONE {
                self.prover.judge(from, &aspect, profile)?;
            } else if share > 0.0 {
                plan.split.push(at);
                alone += share;
            }
        }
        // A dependence may leave room for the usual lanes, and not for more.
        let usual = Profile { most_lanes: profile.lanes, ..profile.clone() };
        let profiles = [profile, &usual].into_iter().take(1 + usize::from(profile.most_lanes > profile.lanes));
        let (profile, steps, stage) = profiles.into_iter().find_map(|profile| {
            let numbers = if is_tuned { self.estimate(&plan, profile).0 } else { Numbers::PLAIN };
            let steps = plan.steps(profile, &numbers);
            let stage = self.prover.advance(from, profile.statement, &steps)?;
            Some((profile, steps, stage))
        })?;
        if (plan.packing != Packing::Nothing || self.machine.resources.most_scratch.is_some())
            && !self.prover.has_storage(&stage)
        {
            return None;
        }
        // Other statements in the vector loop may have wider types.
        let lanes = stage
            .schedule
            .site(profile.statement)?
            .loops
            .iter()
            .map(|head| head.unroll.lanes())
            .find(|&lanes| lanes > 1);
        let is_given = steps.iter().any(|step| matches!(step, Step::Vectorize(_, Some(_))));
        let lanes = lanes.filter(|_| !is_given).unwrap_or(profile.lanes);
        let profile = Profile { lanes, most_lanes: profile.most_lanes.max(lanes), ..profile.clone() };
        Some((Treatment { plan, profile, is_tuned, alone }, stage))
    }

    /// The same with longer rows, if it walks across the rows of an array in place and they crowd a few sets.
    fn padded(&mut self, arrangement: &Arrangement, stage: &Stage) -> Option<Arrangement> {
        let Treatment { plan, profile, .. } = arrangement.lead();
        let innermost = *plan.order.last()?;
        let crowded = profile.references.iter().find(|reference| {
            reference.row_length().is_some_and(|length| (length * reference.bytes) % CROWDED_ROW == 0.0)
                && reference.moves_with(innermost)
                && !reference.is_contiguous_in(innermost)
                && plan.packed_before(reference, profile).is_none()
        })?;
        let (array, line) = (crowded.word.clone()?, (self.machine.caches.l1.line as f64 / crowded.bytes) as u32);
        let stage = self.prover.advance(stage, profile.statement, &[Step::Pad(array.clone(), line)])?;
        self.prover.has_storage(&stage).then(|| arrangement.padding(array, line))
    }
}

/// Steps that write out each short loop inside a vector loop, so that what it indexes can stay in registers.
fn short_loops_in_vectors(schedule: &Schedule, sizes: &Sizes) -> Vec<Step> {
    let (mut steps, mut seen) = (Vec::new(), Vec::new());
    for site in sites(&schedule.body) {
        let loops = site.loops.iter().zip(sizes.trips(&site)).enumerate();
        for (depth, (head, trips)) in loops.skip_while(|(_, (head, _))| !head.unroll.is_vector()).skip(1) {
            let trips =
                trips.fixed.filter(|trips| (2..=LONGEST_WRITTEN_OUT).contains(trips) && head.unroll.width() == 1);
            if let Some(trips) = trips.filter(|_| !seen.contains(&site.path[..=depth].to_vec())) {
                seen.push(site.path[..=depth].to_vec());
                steps.push(Step::Unroll(LoopName { around: Some(site.leaf.statement), ..head.name.clone() }, trips));
            }
        }
    }
    steps
}

fn has_blocks(steps: &[Step]) -> bool {
    steps.iter().any(|step| matches!(step, Step::Block { .. }))
}

fn work(profile: &Profile) -> f64 {
    profile.iterations * (profile.operations + profile.references.len() as f64)
}

fn likeness(a: &Plan, b: &Plan) -> i32 {
    let same_registers = a.vector == b.vector && a.jam == b.jam;
    let same_tiles = a.tiled.len() == b.tiled.len() && a.packing == b.packing;
    [a.vector == b.vector, same_registers, same_tiles, same_registers && same_tiles].into_iter().map(i32::from).sum()
}

/// Whether two bodies go through memory in the same way, as the sweeps of a stencil do.
fn is_twin(lead: &Profile, other: &Profile) -> bool {
    let written = |profile: &Profile| profile.references.iter().filter(|each| each.writes).count();
    lead.references.len() == other.references.len() && written(lead) == written(other)
}
