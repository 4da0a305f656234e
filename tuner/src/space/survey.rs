//! Finds the arrangements of a part that promise most: from each opening, a beam for its heaviest body, and then the rest.

use std::collections::HashMap;

use nestune_transform::Step;
use nestune_transform::recipe::LoopName;

use super::arrangement::Arrangement;
use super::beam::{Beam, Candidate, Scope, Traits, dear, varied};
use super::body::{Body, Subject};
use super::enabling_steps::{blocks, enabling_steps};
use super::final_steps::{padding, short_loops_in_vectors};
use super::pricer::Pricer;
use super::prover::{Prover, Stage};
use super::seeding::Seeding;

use super::sketch::{OpenStep, Sketch};
use super::threads::{Sharing, in_parallel};
use super::traffic::Traffic;
use super::{Machine, side_by_side, statements_of};
use crate::lattice::{Seed, Structure};

/// The pricer's effort for a region, beyond one sketch for each body. It takes a second or two of one processor.
const EFFORT: f64 = 160_000.0;
/// The fraction of that for a brief search.
const BRIEF: f64 = 0.25;
/// However small a part is, it may take so much.
const LEAST_EFFORT: f64 = 60_000.0;
/// The fractions of it after which the beam from the source's loops, and then all beams, take only their best sketch.
const BEAM_SHARES: (f64, f64) = (0.35, 0.6);
/// The arrangements that start from the source's loops, and from each opening.
const QUOTAS: (usize, usize) = (10, 2);
/// So many openings are tried whatever the effort, and all of them until one allows vectors.
const LEAST_OPENINGS: usize = 2;
const MOST_ARRANGEMENTS: usize = 16;
/// Of all the arrangements from one opening.
const MOST_BODIES: usize = 48;
/// Further ones that cut the traffic between passes, in a region that spans no calls.
const MOST_JOINED_IN_NEST: usize = 3;
/// So many of the cheapest get a descent on their numbers.
const DESCENTS: usize = 4;
/// Beyond the first few, none is kept that is so many times dearer than the best.
const HOPELESS: (usize, f64) = (5, 4.0);
/// A body with less than this fraction of the lead's weight is only ordered and vectorized.
const LIGHT: f64 = 0.05;
/// The numbers of further bodies stay as the cost model sets them.
const MOST_TUNED_BODIES: usize = 4;
/// So do those of a body that would give a structure more points than this. Points are numbered in 64 bits.
const MOST_POINTS: f64 = 1e17;
/// Another body follows the lead in its jams and tiles unless that is so many times dearer. One structure then shows
/// what they are worth.
const WORTH_FOLLOWING: f64 = 1.3;
/// The model cannot price what a compiler makes of scalar code, so it takes that to be so much dearer than its own.
const LEFT_TO_COMPILER: f64 = 1.1;
/// Padding must bring the price below this fraction, or it comes last.
const WORTH_PADDING: f64 = 0.97;

pub(super) struct Survey<'a> {
    subject: Subject<'a>,
    machine: Machine<'a>,
    prover: Prover<'a>,
    pricer: Pricer<'a>,
    /// Those of the part.
    statements: Vec<usize>,
    effort: f64,
    /// The pricer's effort at which beams narrow.
    beam_effort: f64,
    /// What the beam found for a body other than the heaviest, which serves again wherever it has the same loops.
    others: HashMap<OtherBody, Vec<(Sketch, Traits, f64)>>,
    /// For the statements of the heaviest body, the sketches that were dear in the source's loops.
    dear: Option<(Vec<usize>, Vec<Vec<Step>>)>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct OtherBody {
    statements: Vec<usize>,
    loops: Vec<(LoopName, u32)>,
    is_in_vector: bool,
    width: usize,
    is_in_place: bool,
    may_tile: bool,
}

#[derive(Clone)]
struct Found {
    arrangement: Arrangement,
    stage: Stage,
    /// Infinite until it has been priced.
    cycles: f64,
    /// A padding that its heaviest body may gain from.
    padding: Option<Sketch>,
    /// Whether the lanes of another body cross rows.
    transposes: bool,
}

impl<'a> Survey<'a> {
    pub(super) fn new(subject: Subject<'a>, machine: Machine<'a>, part: usize) -> Self {
        let Subject { region, sizes, settings } = subject;
        let statements = statements_of(region, part);
        let share = sizes.share_of(&statements);
        let (prover, pricer) = (Prover::new(region, settings, sizes), Pricer::new(subject, machine));
        let effort = EFFORT * share * if machine.is_brief { BRIEF } else { 1.0 };
        Self {
            subject,
            machine,
            prover,
            pricer,
            statements,
            effort,
            beam_effort: 0.0,
            others: HashMap::new(),
            dear: None,
        }
    }

    /// The most promising first.
    pub(super) fn structures(mut self) -> Vec<(Arrangement, Structure)> {
        let Some(start) = self.start() else { return Vec::new() };
        let spans_calls = self.subject.region.spans_calls();
        self.beam_effort = BEAM_SHARES.0 * self.effort;
        let mut joined = self.joined(&start);
        // What the joined passes have taken is not to narrow the first beam.
        self.beam_effort += self.pricer.effort().min(self.beam_effort);
        let shared_start = self.shared_passes(&start);
        let apart = if spans_calls {
            self.arrange(shared_start.as_ref().unwrap_or(&start), 1, true)
        } else {
            self.apart(&start)
        };
        joined.sort_by(|a, b| a.cycles.total_cmp(&b.cycles));
        joined.retain(|it| apart.iter().all(|known| known.stage.steps != it.stage.steps));
        joined.truncate(if spans_calls { MOST_ARRANGEMENTS } else { MOST_JOINED_IN_NEST });
        let mut all = self.seeded([apart, joined].concat());
        if spans_calls && let Some(apart) = all.iter().position(|(arrangement, _)| !arrangement.joins_passes()) {
            // The passes as they are come second, so that even a short search can tell whether joining them pays.
            let apart = all.remove(apart);
            all.insert(all.len().min(1), apart);
        }
        if self.machine.resources.is_code_scarce {
            // They give the search a leader, however little room there is.
            all.sort_by_key(|(arrangement, _)| !arrangement.is_bare());
        }
        all
    }

    /// The source's loops, under the limit on scratch memory.
    fn start(&mut self) -> Option<Stage> {
        let limit: Vec<_> = self.machine.resources.most_scratch.map(Step::Scratch).into_iter().collect();
        self.prover.advance(&Stage::source(self.subject.region), *self.statements.first()?, &limit)
    }

    /// Those that leave the passes apart.
    fn apart(&mut self, start: &Stage) -> Vec<Found> {
        let mut found = self.candidates(start).unwrap_or_default();
        found.sort_by(|a, b| a.cycles.total_cmp(&b.cycles));
        let limit = found.first().map_or(0.0, |best| HOPELESS.1 * best.cycles);
        let mut kept: Vec<Found> = Vec::new();
        for it in found {
            // There is always room for tiles, for none, and for one thread: the costs are too rough to rule them out.
            let is_first = |kind: &dyn Fn(&Arrangement) -> bool| {
                kind(&it.arrangement) && !kept.iter().any(|known| kind(&known.arrangement))
            };
            if (kept.len() < if it.cycles < limit { MOST_ARRANGEMENTS } else { HOPELESS.0 }
                || is_first(&Arrangement::is_tiled)
                || is_first(&|it| !it.is_tiled())
                || is_first(&Arrangement::is_serial)
                || self.machine.resources.is_code_scarce && it.arrangement.is_bare())
                && kept.iter().all(|known| known.stage.schedule.body != it.stage.schedule.body)
            {
                kept.push(it);
            }
        }
        let padded = kept.iter().find_map(|it| {
            let padded = self.extended(it, it.padding.clone()?)?;
            // The model may miss a conflict, so it stays; but not ahead of what differs more.
            let limit = kept.last().filter(|_| padded.cycles > WORTH_PADDING * it.cycles).map(|last| last.cycles);
            Some(Found { cycles: padded.cycles.max(limit.unwrap_or(0.0)), ..padded })
        });
        kept.into_iter().chain(padded).collect()
    }

    fn candidates(&mut self, start: &Stage) -> Option<Vec<Found>> {
        let region = self.subject.region;
        let lead = self.subject.heaviest(&start.schedule, &self.statements, &[])?;
        let site = start.schedule.site(lead.statement)?;
        let mut found = self.arrange_for_threads(start, QUOTAS.0 / if self.machine.is_brief { 2 } else { 1 });
        self.beam_effort += (BEAM_SHARES.1 - BEAM_SHARES.0) * self.effort;
        let (mut enabling_steps, outermost) = (enabling_steps(region, &start.schedule, &site), site.loops.first()?);
        let tiles_it = |open: &OpenStep| matches!(open, OpenStep::Tile(names) if names.contains(&outermost.name));
        let is_carried = region.dependence_sets().iter().any(|each| each.carrier == Some(outermost.var));
        if is_carried && !found.iter().any(|it| it.arrangement.lead().moves.iter().any(tiles_it)) {
            enabling_steps.splice(0..0, blocks(region, &site, lead.loops.last()?.reduces));
        }
        for (rank, steps) in enabling_steps.into_iter().enumerate() {
            let has_no_vectors = found.iter().all(|it| !it.arrangement.lead().is_vectorized());
            let is_optional = rank >= LEAST_OPENINGS && !has_no_vectors;
            if is_optional && self.pricer.effort() > self.beam_effort || rank > 0 && self.is_overspent() {
                break;
            } else if let Some(opened) = self.prover.advance(start, lead.statement, &steps) {
                found.extend(self.arrange_for_threads(&opened, QUOTAS.1));
            }
        }
        Some(found)
    }

    /// Arrangements that cut the traffic between passes.
    fn joined(&mut self, start: &Stage) -> Vec<Found> {
        let (Subject { region, sizes, .. }, statements) = (self.subject, self.statements.clone());
        let traffic = Traffic { region, machine: self.machine, sizes, statements: &statements };
        let open = |steps: &[Step]| {
            self.prover.advance(start, statements[0], steps).filter(|stage| self.prover.has_storage(stage))
        };
        let layout: Vec<_> =
            traffic.layouts().into_iter().filter(|step| open(std::slice::from_ref(step)).is_some()).collect();
        let mut enabling_steps = traffic.enabling_steps(&layout);
        enabling_steps.extend((!layout.is_empty()).then(|| traffic.enabling_steps(&[])).into_iter().flatten().take(1));
        let mut opened: Vec<Stage> = Vec::new();
        for stage in enabling_steps.iter().filter_map(|steps| self.shared_passes(&open(steps)?)) {
            if opened.iter().all(|known| known.steps != stage.steps) {
                opened.push(stage);
            }
        }
        let mut found = Vec::new();
        for (rank, stage) in opened.iter().enumerate() {
            if rank == 0 || !self.is_overspent() {
                found.extend(self.arrange(stage, if rank < 2 { 2 } else { 1 }, true));
            }
        }
        found
    }

    /// With the passes of a region across calls shared among its threads. `None` if the original's would then stand idle.
    fn shared_passes(&self, from: &Stage) -> Option<Stage> {
        let (Subject { region, sizes, .. }, threads) = (self.subject, self.machine.resources.threads);
        let threads = if region.spans_calls() { threads } else { 1 };
        let shared = in_parallel(&self.prover, Sharing::Outermost, from, &self.statements, sizes, threads);
        shared.or_else(|| (threads == 1 || !region.kernel().has_team).then(|| from.clone()))
    }

    /// From then on, only what any search needs is priced.
    fn is_overspent(&self) -> bool {
        self.pricer.effort() > self.effort.max(LEAST_EFFORT) || self.prover.is_exhausted()
    }

    fn arrange_for_threads(&mut self, from: &Stage, quota: usize) -> Vec<Found> {
        let (Subject { region, sizes, .. }, statements) = (self.subject, self.statements.clone());
        // A chunk of the user's own OpenMP loop has its team already.
        let threads = if region.kernel().worksharing.is_some() { 1 } else { self.machine.resources.threads };
        let shared = |sharing| in_parallel(&self.prover, sharing, from, &statements, sizes, threads);
        let Some(parallel) = shared(Sharing::Outermost) else { return self.arrange(from, quota, false) };
        let second = shared(Sharing::Second).filter(|_| quota >= 3);
        let starts = [Some((&parallel, quota)), second.as_ref().map(|it| (it, quota / 3)), Some((from, 1))];
        starts.into_iter().flatten().flat_map(|(from, quota)| self.arrange(from, quota, false)).collect()
    }

    /// Up to `quota` arrangements that differ in the heaviest body, and one with tiles and one without.
    fn arrange(&mut self, from: &Stage, quota: usize, is_in_place: bool) -> Vec<Found> {
        let Some(body) = self.subject.heaviest(&from.schedule, &self.statements, &[]) else { return Vec::new() };
        let has_blocks = from.steps.iter().any(|step| matches!(step, Step::Block { .. }));
        let quota = if has_blocks && !is_in_place { 2 * quota } else { quota };
        // Many bodies that are all jammed take long to compile, so that is left to the second choice.
        let width = if is_in_place { quota - 1 } else { quota.div_ceil(2) };
        let may_tile = !has_blocks && !is_in_place;
        let scope = Scope { width, is_light: false, is_in_place, may_tile, most_effort: self.beam_effort };
        // Distribution only frees the body from its neighbours.
        let is_distributed = from.steps.iter().all(|step| matches!(step, Step::At(_) | Step::Distribute(_)));
        let known = self.dear.as_ref().filter(|(statements, _)| is_distributed && *statements == body.statements);
        let pool = self.beam(from, &body, scope, known.map_or(&[], |(_, dear)| dear));
        if is_distributed && !is_in_place {
            self.dear.get_or_insert_with(|| (body.statements.clone(), dear(&pool)));
        }
        let mut leads = varied(&pool, quota, |it| it.price.whole);

        let is_scarce = self.machine.resources.is_code_scarce;
        let kinds: [&dyn Fn(&Candidate) -> bool; 4] = [
            &|it| it.sketch.is_tiled(),
            &|it| !it.sketch.is_tiled(),
            &|it| (is_scarce || is_in_place) && it.sketch.is_bare() && it.traits.vector.is_some(),
            &|it| is_scarce && it.sketch.is_bare() && it.traits.vector.is_none(),
        ];
        for kind in kinds {
            leads.extend(pool.iter().find(|it| kind(it)).filter(|_| !leads.iter().any(kind)).cloned());
        }
        let mut completed = Vec::new();
        for lead in &leads {
            // Each is priced whole, so with many bodies only a few can be afforded.
            let bodies: usize = completed.iter().map(|it: &Found| it.arrangement.bodies()).sum();
            if bodies < if self.is_overspent() { MOST_BODIES / 4 } else { MOST_BODIES } {
                completed.push(self.complete(from, &body, lead, scope));
            }
        }
        if let Some((lead, whole)) = leads.first().zip(completed.first()).filter(|(_, whole)| whole.transposes) {
            // A compiler may find a way along the rows that needs fewer shuffles.
            let arrangement = Arrangement::new(&from.steps, lead.sketch.clone());
            let cycles = self.price(&whole.arrangement).map_or(f64::INFINITY, |cycles| cycles * LEFT_TO_COMPILER);
            completed.push(Found { arrangement, stage: lead.stage.clone(), cycles, ..whole.clone() });
        }
        side_by_side(&completed, |found| self.closed(found)).into_iter().flatten().collect()
    }

    fn beam(&self, from: &Stage, body: &Body, scope: Scope, dear: &[Vec<Step>]) -> Vec<Candidate> {
        let Self { subject, machine, prover, pricer, .. } = self;
        Beam { subject: *subject, machine: *machine, prover, pricer, from, body, scope, dear }.search()
    }

    /// Gives each remaining body its cheapest sketch that is legal after those before it.
    fn complete(&mut self, from: &Stage, body: &Body, lead: &Candidate, scope: Scope) -> Found {
        let (mut arrangement, mut stage) = (Arrangement::new(&from.steps, lead.sketch.clone()), lead.stage.clone());
        let (mut done, mut transposes) = (vec![body.statement], false);
        while let Some(other) = self.subject.heaviest(&stage.schedule, &self.statements, &done) {
            done.push(other.statement);
            let is_heavy = other.weight >= LIGHT * body.weight;
            let width = scope.width.min((is_heavy && !self.is_overspent()).into());
            let own = Scope { width, is_light: !is_heavy, ..scope };
            let sketches = self.sketches_for(&stage, &other, own);
            let follows = |it: &Traits| {
                (it.jams.is_empty(), it.tiles == 0) == (lead.traits.jams.is_empty(), lead.traits.tiles == 0)
            };
            let rank =
                |(_, traits, price): &(_, Traits, f64)| price * if follows(traits) { 1.0 } else { WORTH_FOLLOWING };
            let mut ranked: Vec<_> = sketches.iter().collect();
            ranked.retain(|(_, traits, _)| !scope.is_in_place || traits.jams.is_empty() || follows(traits));
            ranked.sort_by(|a, b| rank(a).total_cmp(&rank(b)));
            let mut legal =
                ranked.iter().filter_map(|(it, traits, _)| Some((self.prover.made_legal(&stage, it.clone())?, traits)));
            if let Some(((sketch, next), traits)) = legal.next() {
                let crosses_rows = |at: usize| other.references.iter().any(|it| it.crosses_rows_in(at));
                transposes |= is_heavy && !scope.is_in_place && traits.vector.is_some_and(crosses_rows);
                let has_room = done.len() <= MOST_TUNED_BODIES && arrangement.points() * sketch.points() <= MOST_POINTS;
                let is_tuned = is_heavy && has_room;
                (arrangement, stage) = (arrangement.with(if is_tuned { sketch } else { sketch.settled() }), next);
            }
        }
        let is_priced = arrangement.bodies() == 1 && body.reach.len() == self.statements.len();
        let cycles = if is_priced { lead.price.whole } else { f64::INFINITY };
        Found { arrangement, stage, cycles, padding: padding(body, lead, self.machine), transposes }
    }

    /// With its price, and with its short loops written out if that lowers it.
    fn closed(&self, found: &Found) -> Option<Found> {
        let cycles = Some(found.cycles).filter(|cycles| cycles.is_finite()).or_else(|| self.price(&found.arrangement));
        let closing = Some(short_loops_in_vectors(&found.stage.schedule, self.subject.sizes));
        let closed = closing.filter(|steps| !steps.is_empty()).and_then(|it| self.extended(found, Sketch::of(&it)));
        let open = cycles.map(|cycles| Found { cycles, ..found.clone() });
        [open, closed].into_iter().flatten().min_by(|a, b| a.cycles.total_cmp(&b.cycles))
    }

    fn sketches_for(&mut self, from: &Stage, body: &Body, scope: Scope) -> Vec<(Sketch, Traits, f64)> {
        let key = OtherBody {
            statements: body.reach.clone(),
            loops: body.loops.iter().map(|each| (each.name.clone(), each.tile_levels)).collect(),
            is_in_vector: body.is_in_vector,
            width: scope.width,
            is_in_place: scope.is_in_place,
            may_tile: scope.may_tile,
        };
        let wider = OtherBody { width: 1, ..key.clone() };
        if let Some(known) = self.others.get(&key).or_else(|| self.others.get(&wider).filter(|_| self.is_overspent())) {
            return known.clone();
        }
        let found: Vec<_> =
            self.beam(from, body, scope, &[]).into_iter().map(|it| (it.sketch, it.traits, it.price.whole)).collect();
        self.others.insert(key, found.clone());
        found
    }

    /// With more steps at its end, if they are legal.
    fn extended(&self, found: &Found, sketch: Sketch) -> Option<Found> {
        let stage = self.prover.advance(&found.stage, found.arrangement.lead().statement?, &sketch.steps())?;
        let arrangement = found.arrangement.clone().with(sketch);
        Some(Found { cycles: self.price(&arrangement)?, arrangement, stage, ..found.clone() })
    }

    fn price(&self, arrangement: &Arrangement) -> Option<f64> {
        self.pricer.price(&arrangement.steps(), &self.statements, arrangement.bodies()).map(|price| price.whole)
    }

    /// The cheapest first. The effort that is left goes to the numbers of the cheapest.
    fn seeded(&self, mut found: Vec<Found>) -> Vec<(Arrangement, Structure)> {
        found.sort_by(|a, b| a.cycles.total_cmp(&b.cycles));
        // Two openings may lead to the same code.
        found.dedup_by(|a, b| a.cycles == b.cycles && a.arrangement.coordinates() == b.arrangement.coordinates());
        let each = (self.effort - self.pricer.effort()).clamp(0.2 * self.effort, 0.5 * self.effort) / DESCENTS as f64;
        let efforts: Vec<_> =
            found.iter().zip(0..).map(|(it, rank)| (it, if rank < DESCENTS { each } else { 0.0 })).collect();
        let mut all = side_by_side(&efforts, |&(Found { arrangement, cycles, .. }, effort)| {
            let pricer = Pricer::new(self.subject, self.machine);
            let seeding = Seeding { arrangement, prover: &self.prover, pricer, statements: &self.statements, effort };
            let (mut seeds, cycles) = seeding.seeds(*cycles);
            if self.machine.resources.is_code_scarce {
                let numbers = arrangement.numbers().zip(&seeds[0].coordinates);
                let coordinates = numbers.map(|((_, it), &at)| if it.kind.repeats_code() { 0 } else { at }).collect();
                seeds.insert(0, Seed { model: "least code".into(), coordinates });
            }
            (cycles, (arrangement.structure(seeds), arrangement.clone()))
        });
        all.sort_by(|a, b| a.0.total_cmp(&b.0));
        all.into_iter().map(|(_, (structure, arrangement))| (arrangement, structure)).collect()
    }
}
