//! The search of one region. It owns the limits, the journal and the best so far, and says why it stopped.

mod compile_pool;
mod evaluator;
mod finals;
mod front;
mod history;
mod journal;
pub mod lattice;
pub(crate) mod ledger;
mod planner;
mod pruning;
mod request;
pub(crate) mod strategy;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::thread;
use std::time::{Duration, Instant};

use compile_pool::{Built, CompilePool, Completion, Worker};
use evaluator::Flaw;
pub(crate) use evaluator::{Builder, Compiled, Failure, Raced, Racer, Samples, Terms};
pub(crate) use front::{Front, TradeOff};
pub(crate) use journal::Journal;
use journal::{JournalEntry, Verdict};
pub(crate) use planner::Choice;
use planner::{Planner, Proposal};
pub(crate) use request::{Counts, Observer, SearchRequest, Searched, Winner};

use crate::Error;
use crate::report::history::{Attempt, Origin};
use crate::report::{Defect, Stop};

/// A run is abandoned once it has taken this many times as long as the best. The machine's own swings stay below it.
const HOPELESS: f64 = 3.0;
/// Seconds added to that limit, since even the shortest run can be descheduled.
const GRACE: f64 = 0.05;
/// With no best yet, a run that would take this fraction of the time is abandoned once it is clearly no gain.
const DEAR_SHARE: f64 = 0.1;
const NO_GAIN: f64 = 1.2;
/// A candidate that seems to beat the leader by less than this factor must do so twice.
const NARROW_WIN: f64 = 1.3;
/// The fraction of the time that one race may spend on repeating its runs.
const RACE_SHARE: f64 = 0.02;
const FINALS: Reserve = Reserve { share: 0.1, seconds: 5.0, runs: 100.0 };
/// The parts are timed without steps only if one run of the original takes less than this fraction of the time.
const PLAIN_SHARE: f64 = 0.06;

/// Time that is kept for a later stage: a share of all, but no more than so many seconds and runs of the original.
pub(crate) struct Reserve {
    pub share: f64,
    pub seconds: f64,
    pub runs: f64,
}

impl Reserve {
    pub(crate) fn of(&self, time: Duration, original_seconds: f64) -> Duration {
        let needed = Duration::try_from_secs_f64(self.seconds + self.runs * original_seconds).unwrap_or(Duration::MAX);
        time.mul_f64(self.share).min(needed)
    }
}

pub(crate) fn search<B: Builder>(
    request: &SearchRequest,
    builder: &B,
    racer: &mut dyn Racer<B::Variant>,
    journal: &mut Journal,
    observer: &mut dyn Observer,
) -> Result<Searched, Error> {
    let time = request.deadline.saturating_duration_since(Instant::now());
    let mut search = Search {
        request,
        builder,
        racer,
        journal,
        observer,
        time,
        planner: Planner::new(request.parts, request.method, request.seed),
        leader: None,
        variants: HashMap::new(),
        wants_plain: request.parts.len() > 1 && request.original_seconds < PLAIN_SHARE * time.as_secs_f64(),
        counts: Counts::default(),
        front: Front::default(),
        attempts: Vec::new(),
    };
    search.resume()?;
    search.counts.reused = search.counts.evaluations;
    let stop = search.explore(request.deadline - FINALS.of(time, request.original_seconds))?;
    let winner = search.finals()?.filter(|winner| winner.choice.iter().any(Option::is_some));
    let history = history::history(request.parts, search.attempts, winner.as_ref());
    Ok(Searched { winner, history, counts: search.counts, front: search.front, stop })
}

struct Search<'a, B: Builder> {
    request: &'a SearchRequest<'a>,
    builder: &'a B,
    racer: &'a mut dyn Racer<B::Variant>,
    journal: &'a mut Journal,
    observer: &'a mut dyn Observer,
    /// All that there was at the start.
    time: Duration,
    planner: Planner,
    leader: Option<Leader>,
    /// The leader and the finalists, as far as they have been built and checked.
    variants: HashMap<Choice, Compiled<B::Variant>>,
    /// Whether the parts are still to be timed without steps, which shows the ones that are better left alone.
    wants_plain: bool,
    counts: Counts,
    front: Front,
    attempts: Vec<Attempt>,
}

/// The best variant so far, with which every candidate is paired.
struct Leader {
    choice: Choice,
    /// Of each part, on the scale that the whole search shares.
    times: Vec<f64>,
    code_bytes: u64,
    /// What its size multiplies its times by, to give what is minimised.
    handicap: f64,
    /// One run, by the clock.
    seconds: f64,
}

impl Leader {
    fn cost(&self) -> f64 {
        total(&self.times) * self.handicap
    }
}

impl<B: Builder> Search<'_, B> {
    /// Takes over what earlier runs measured. Only times are trusted: whatever may win is built and checked again.
    fn resume(&mut self) -> Result<(), Error> {
        let mut leaders = Vec::new();
        for JournalEntry { recipe, choice, on_trial, verdict, .. } in self.journal.recall(&self.request.subject) {
            let proposal = Proposal { choice, on_trial };
            if self.evaluations_left() > 0
                && self.is_valid(&proposal, &verdict)
                && self.builder.recipe(&proposal.choice) == recipe
            {
                self.wants_plain &= proposal.choice.iter().any(Option::is_some);
                leaders.extend(self.learn(&proposal, &verdict, Origin::Journal));
            }
        }
        leaders.sort_by(|a, b| a.cost().total_cmp(&b.cost()));
        for leader in leaders {
            if self.observer.is_interrupted() || Instant::now() >= self.request.deadline {
                break;
            }
            if let Some(samples) = self.trial(&leader.choice, self.terms(Duration::ZERO, false))? {
                self.leader = Some(Leader { seconds: samples.seconds(), ..leader });
                break;
            }
        }
        self.report_progress();
        Ok(())
    }

    fn is_valid(&self, Proposal { choice, on_trial }: &Proposal, verdict: &Verdict) -> bool {
        let parts = self.request.parts;
        choice.len() == parts.len()
            && !matches!(verdict, Verdict::Timed { times, .. } if times.len() != parts.len())
            && on_trial.iter().all(|&part| part < parts.len())
            && choice.iter().zip(parts).all(|(point, structures)| point.iter().all(|point| point.lies_in(structures)))
    }

    fn explore(&mut self, deadline: Instant) -> Result<Stop, Error> {
        let pool = CompilePool::new(self.builder, deadline);
        thread::scope(|scope| {
            let mut worker = pool.spawn(scope)?;
            loop {
                if self.observer.is_interrupted() {
                    return Ok(Stop::Interrupted);
                } else if self.evaluations_left() == 0 {
                    return Ok(Stop::Evaluations);
                } else if Instant::now() >= deadline {
                    return Ok(Stop::Budget);
                } else if self.observer.gives_up(&self.attempts) {
                    return Ok(Stop::Exhausted);
                }
                let Some((proposal, built)) = self.next_built(&pool, &mut worker)? else {
                    return Ok(Stop::Exhausted);
                };
                self.evaluate(proposal, built, &pool)?;
            }
        })
    }

    /// With nothing ready to measure this thread builds too, so both cores work and a race meets at most one compiler.
    fn next_built(&mut self, pool: &CompilePool<B>, worker: &mut Worker<B>) -> Result<Option<Completion<B>>, Error> {
        let finished = worker.finished()?;
        let has_room = worker.pending() < self.evaluations_left();
        let own = if finished.is_none() && has_room { self.propose() } else { None };
        while worker.pending() < self.request.ahead.min(self.evaluations_left() - 1)
            && let Some(proposal) = self.propose()
        {
            worker.submit(proposal)?;
        }
        match (finished, own) {
            (None, Some(proposal)) => pool.build(proposal).map(Some),
            (None, None) => worker.wait(),
            (finished, _) => Ok(finished),
        }
    }

    fn propose(&mut self) -> Option<Proposal> {
        // The slow plain version waits for a leader: it would make a costly one itself.
        if self.wants_plain && self.leader.is_some() {
            self.wants_plain = false;
            return Some(self.planner.plain());
        }
        self.planner.propose()
    }

    fn evaluate(&mut self, proposal: Proposal, built: Built<B::Variant>, pool: &CompilePool<B>) -> Result<(), Error> {
        let verdict = match built {
            Built::Known(verdict) => {
                self.tell(&proposal, &verdict, Origin::Twin);
                return Ok(());
            }
            Built::Failed(failure) => Verdict::Failed(failure),
            Built::New(compiled, code) => {
                if let Some(verdict) = pool.recall(&compiled.machine_code) {
                    return self.evaluate(proposal, Built::Known(verdict), pool);
                }
                let verdict = self.measure(&compiled, &proposal.choice)?;
                pool.remember(code, verdict.clone());
                pool.remember(compiled.machine_code.clone(), verdict.clone());
                if let Verdict::Timed { .. } = verdict {
                    self.variants.insert(proposal.choice.clone(), compiled);
                }
                verdict
            }
        };
        // A signal to the whole job, as Slurm sends, also kills the compiler or the variant. The journal must not blame it.
        let is_doubtful = matches!(verdict, Verdict::Failed(_)) && self.observer.is_interrupted();
        if is_doubtful || verdict == Verdict::Failed(Failure::CutShort) {
            return Ok(());
        }
        if let Some(candidate) = self.learn(&proposal, &verdict, Origin::ThisRun)
            && self.leader.as_ref().is_none_or(|leader| candidate.cost() < leader.cost())
        {
            self.leader = Some(candidate);
        }
        let finalists = self.planner.finalists();
        let leader = self.leader.as_ref().map(|leader| &leader.choice);
        self.variants.retain(|choice, _| leader == Some(choice) || finalists.contains(choice));
        self.record(proposal, verdict);
        self.report_progress();
        Ok(())
    }

    fn leading_variant(&self) -> Option<&Compiled<B::Variant>> {
        self.variants.get(&self.leader.as_ref()?.choice)
    }

    fn is_too_large(&self, compiled: &Compiled<B::Variant>) -> bool {
        self.request.code_size.most_bytes.is_some_and(|most| compiled.code_bytes > most)
    }

    fn handicap(&self, code_bytes: u64) -> f64 {
        (code_bytes.max(1) as f64).powf(self.request.code_size.weight)
    }

    fn race(&mut self, candidate: &Compiled<B::Variant>, terms: Terms) -> Result<Raced, Error> {
        let reference = self.leader.as_ref().and_then(|leader| self.variants.get(&leader.choice));
        self.racer.race(&candidate.variant, reference.map(|compiled| &compiled.variant), terms)
    }

    fn measure(&mut self, compiled: &Compiled<B::Variant>, choice: &Choice) -> Result<Verdict, Error> {
        // With several parts, a flaw in one would hide what the others can show.
        let leader = self.leading_variant().filter(|_| choice.len() == 1);
        let flaw = leader.and_then(|leader| pruning::flaw(compiled.longest_loop, leader.longest_loop));
        if let Some(flaw) = self.is_too_large(compiled).then_some(Flaw::OverSizeLimit).or(flaw) {
            return Ok(Verdict::Failed(Failure::Pruned(flaw)));
        }
        let verdict = self.screen(compiled, choice)?;
        // Of many equals one is lucky. It would shrink the scale of all later times, so only its second race counts.
        let is_narrow_win = |(leader, times): (&Leader, &[f64])| {
            (1.0..NARROW_WIN).contains(&(leader.cost() / (total(times) * self.handicap(compiled.code_bytes))))
        };
        let times = if let Verdict::Timed { times, .. } = &verdict { Some(&times[..]) } else { None };
        if self.leader.as_ref().zip(times).is_some_and(is_narrow_win) && Instant::now() < self.request.deadline {
            return self.screen(compiled, choice);
        }
        Ok(verdict)
    }

    fn screen(&mut self, compiled: &Compiled<B::Variant>, choice: &Choice) -> Result<Verdict, Error> {
        let mut terms = self.terms(self.time.mul_f64(RACE_SHARE), false);
        if choice.iter().all(Option::is_none) {
            terms.run_limit = HOPELESS * self.request.original_seconds + GRACE;
        }
        let raced = self.race(compiled, terms)?;
        let leader = self.leader.as_ref();
        Ok(match raced {
            Ok(samples) => Verdict::Timed {
                times: samples.times(self.request.parts.len(), leader.map(|leader| &leader.times[..])),
                against: leader.map(|leader| self.builder.recipe(&leader.choice)),
                samples,
                code_bytes: compiled.code_bytes,
            },
            Err(failure) => Verdict::Failed(failure),
        })
    }

    fn terms(&self, allowance: Duration, precise: bool) -> Terms {
        let best = self.leader.as_ref().map_or(self.request.original_seconds, |leader| leader.seconds);
        let deadline = (Instant::now() + allowance).min(self.request.deadline);
        // A much smaller variant may win although it is much slower.
        let best = if self.request.code_size.weight > 0.0 { best.max(self.request.original_seconds) } else { best };
        let is_dear = self.leader.is_none() && HOPELESS * best > DEAR_SHARE * self.time.as_secs_f64();
        Terms { run_limit: if is_dear { NO_GAIN } else { HOPELESS } * best + GRACE, deadline, precise }
    }

    /// Counts an evaluation, and returns its variant as a possible leader if it has a time.
    fn learn(&mut self, proposal: &Proposal, verdict: &Verdict, origin: Origin) -> Option<Leader> {
        self.tell(proposal, verdict, origin);
        match verdict {
            Verdict::Failed(Failure::Refused(_)) => {}
            Verdict::Failed(Failure::Pruned(_)) => self.counts.pruned += 1,
            _ => self.counts.evaluations += 1,
        }
        match verdict {
            Verdict::Timed { times, samples, code_bytes, .. } => {
                let choice = proposal.choice.clone();
                self.front.offer(TradeOff { variant: choice.clone(), time: total(times), code_bytes: *code_bytes });
                Some(Leader {
                    choice,
                    times: times.clone(),
                    code_bytes: *code_bytes,
                    handicap: self.handicap(*code_bytes),
                    seconds: samples.seconds(),
                })
            }
            Verdict::Failed(failure) => {
                self.report_if_defect(&proposal.choice, failure);
                None
            }
        }
    }

    fn tell(&mut self, proposal: &Proposal, verdict: &Verdict, origin: Origin) {
        self.attempts.extend(history::attempt(proposal, verdict, origin));
        match verdict {
            Verdict::Timed { times, code_bytes, .. } => {
                let handicap = self.handicap(*code_bytes);
                self.planner.timed(proposal, &times.iter().map(|time| time * handicap).collect::<Vec<_>>());
            }
            Verdict::Failed(_) => self.planner.failed(proposal),
        }
    }

    /// Races a choice outside the exploration, against the leader if there is one. Builds it if need be.
    fn trial(&mut self, choice: &Choice, terms: Terms) -> Result<Option<Samples>, Error> {
        let built = match self.variants.remove(choice) {
            Some(variant) => Ok(variant),
            None => self.builder.build(choice, self.request.deadline)?,
        };
        let failure = match built {
            Ok(variant) if self.is_too_large(&variant) => return Ok(None),
            Ok(variant) => match self.race(&variant, terms)? {
                Ok(samples) => {
                    self.variants.insert(choice.clone(), variant);
                    return Ok(Some(samples));
                }
                Err(failure) => failure,
            },
            Err(failure) => failure,
        };
        self.report_if_defect(choice, &failure);
        Ok(None)
    }

    fn record(&mut self, Proposal { choice, on_trial }: Proposal, verdict: Verdict) {
        let (subject, recipe) = (self.request.subject.clone(), self.builder.recipe(&choice));
        if let Err(error) = self.journal.record(&JournalEntry { subject, recipe, choice, on_trial, verdict }) {
            self.observer.warning(format!("the journal cannot be written, so this run cannot be resumed: {error}"));
        }
    }

    fn report_if_defect(&mut self, choice: &Choice, failure: &Failure) {
        if let Failure::Defect(what) = failure {
            self.observer.defect(Defect { recipe: self.builder.recipe(choice), what: what.clone() });
        }
    }

    fn report_progress(&mut self) {
        self.observer.progress(self.counts.evaluations, self.leader.as_ref().map(|leader| leader.seconds));
    }

    fn evaluations_left(&self) -> usize {
        self.request.evaluations.map_or(usize::MAX, |limit| limit.saturating_sub(self.counts.evaluations))
    }
}

fn total(times: &[f64]) -> f64 {
    times.iter().sum()
}
