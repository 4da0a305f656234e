//! The search of one region. It owns the limits, the journal and the best so far, and says why it stopped.

mod evaluator;
mod finals;
mod journal;
mod planner;
#[cfg(test)]
mod tests;
mod workshop;

use std::collections::HashMap;
use std::thread;
use std::time::{Duration, Instant};

pub(crate) use evaluator::{Builder, Failure, Raced, Racer, Samples, Terms};
pub(crate) use journal::Journal;
use journal::{Entry, Verdict};
pub(crate) use planner::Choice;
use planner::{Planner, Proposal};
use workshop::{Assistant, Built, Delivery, Workshop};

use crate::Error;
use crate::fingerprint::Fingerprint;
use crate::lattice::Structure;
use crate::report::{Defect, Stop};
use crate::strategy::StrategyName;

/// A run is abandoned once it has taken this many times as long as the best. The machine's own swings stay below it.
const HOPELESS: f64 = 3.0;
/// Seconds added to that limit, since even the shortest run can be descheduled.
const GRACE: f64 = 0.05;
/// The fraction of the time that one race may spend on repeating its runs.
const RACE_SHARE: f64 = 0.02;
/// The fraction of the time that is kept for the finals.
const FINALS_SHARE: f64 = 0.1;
/// The parts are timed without steps only if one run of the original takes less than this fraction of the time.
const PLAIN_SHARE: f64 = 0.06;

/// What to search, and within which limits.
pub(crate) struct Brief<'a> {
    pub parts: &'a [Vec<Structure>],
    /// Of the region and its workload. Journal entries about anything else are not used.
    pub subject: Fingerprint,
    pub original_seconds: f64,
    pub strategy: StrategyName,
    pub seed: u64,
    pub deadline: Instant,
    pub evaluations: Option<usize>,
    /// How many variants the second thread may owe. With none, the search is repeatable.
    pub ahead: usize,
}

pub(crate) trait Observer {
    /// `best` is one run of the best variant so far, in seconds.
    fn progress(&mut self, evaluations: usize, best: Option<f64>);
    fn defect(&mut self, defect: Defect);
    fn warning(&mut self, warning: String);
    fn is_interrupted(&self) -> bool;
}

pub(crate) struct Searched {
    /// It has steps, and was checked against the original in this run.
    pub winner: Option<Winner>,
    pub evaluations: usize,
    pub reused: usize,
    pub stop: Stop,
}

pub(crate) struct Winner {
    pub choice: Choice,
    /// One run, roughly.
    pub seconds: f64,
}

pub(crate) fn search<B: Builder>(
    brief: &Brief,
    builder: &B,
    racer: &mut dyn Racer<B::Variant>,
    journal: &mut Journal,
    observer: &mut dyn Observer,
) -> Result<Searched, Error> {
    let time = brief.deadline.saturating_duration_since(Instant::now());
    let mut search = Search {
        brief,
        builder,
        racer,
        journal,
        observer,
        time,
        planner: Planner::new(brief.parts, brief.strategy, brief.seed),
        leader: None,
        variants: HashMap::new(),
        wants_plain: brief.parts.len() > 1 && brief.original_seconds < PLAIN_SHARE * time.as_secs_f64(),
        evaluations: 0,
    };
    search.resume()?;
    let reused = search.evaluations;
    let stop = search.explore(brief.deadline - time.mul_f64(FINALS_SHARE))?;
    let winner = search.finals()?.filter(|winner| winner.choice.iter().any(Option::is_some));
    Ok(Searched { winner, evaluations: search.evaluations, reused, stop })
}

struct Search<'a, B: Builder> {
    brief: &'a Brief<'a>,
    builder: &'a B,
    racer: &'a mut dyn Racer<B::Variant>,
    journal: &'a mut Journal,
    observer: &'a mut dyn Observer,
    /// All that there was at the start.
    time: Duration,
    planner: Planner,
    leader: Option<Leader>,
    /// The leader and the finalists, as far as they have been built and checked.
    variants: HashMap<Choice, B::Variant>,
    /// Whether the parts are still to be timed without steps, which shows the ones that are better left alone.
    wants_plain: bool,
    evaluations: usize,
}

/// The fastest variant so far, with which every candidate is paired.
struct Leader {
    choice: Choice,
    /// Of each part, on the scale that the planner uses.
    times: Vec<f64>,
    /// One run, by the clock.
    seconds: f64,
}

impl<B: Builder> Search<'_, B> {
    /// Takes over what earlier runs measured. Only times are trusted: whatever may win is built and checked again.
    fn resume(&mut self) -> Result<(), Error> {
        let mut leaders = Vec::new();
        for Entry { recipe, choice, on_trial, verdict, .. } in self.journal.recall(&self.brief.subject) {
            let proposal = Proposal { choice, on_trial };
            if self.evaluations_left() > 0
                && self.is_valid(&proposal, &verdict)
                && self.builder.recipe(&proposal.choice) == recipe
            {
                self.wants_plain &= proposal.choice.iter().any(Option::is_some);
                leaders.extend(self.learn(&proposal, &verdict));
            }
        }
        leaders.sort_by(|a, b| total(&a.times).total_cmp(&total(&b.times)));
        for leader in leaders {
            if self.observer.is_interrupted() || Instant::now() >= self.brief.deadline {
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
        let parts = self.brief.parts;
        choice.len() == parts.len()
            && !matches!(verdict, Verdict::Timed { times, .. } if times.len() != parts.len())
            && on_trial.iter().all(|&part| part < parts.len())
            && choice.iter().zip(parts).all(|(point, structures)| point.iter().all(|point| point.lies_in(structures)))
    }

    fn explore(&mut self, deadline: Instant) -> Result<Stop, Error> {
        let workshop = Workshop::new(self.builder, deadline);
        thread::scope(|scope| {
            let mut assistant = workshop.hire(scope)?;
            loop {
                if self.observer.is_interrupted() {
                    return Ok(Stop::Interrupted);
                } else if self.evaluations_left() == 0 {
                    return Ok(Stop::Evaluations);
                } else if Instant::now() >= deadline {
                    return Ok(Stop::Budget);
                }
                let Some((proposal, built)) = self.next_built(&workshop, &mut assistant)? else {
                    return Ok(Stop::Exhausted);
                };
                self.evaluate(proposal, built, &workshop)?;
            }
        })
    }

    /// With nothing ready to measure this thread builds too, so both cores work and a race meets at most one compiler.
    fn next_built(
        &mut self,
        workshop: &Workshop<B>,
        assistant: &mut Assistant<B>,
    ) -> Result<Option<Delivery<B>>, Error> {
        let finished = assistant.finished()?;
        let has_room = assistant.owed() < self.evaluations_left();
        let own = if finished.is_none() && has_room { self.propose() } else { None };
        while assistant.owed() < self.brief.ahead.min(self.evaluations_left() - 1)
            && let Some(proposal) = self.propose()
        {
            assistant.order(proposal)?;
        }
        match (finished, own) {
            (None, Some(proposal)) => workshop.build(proposal).map(Some),
            (None, None) => assistant.wait(),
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

    fn evaluate(&mut self, proposal: Proposal, built: Built<B::Variant>, workshop: &Workshop<B>) -> Result<(), Error> {
        let verdict = match built {
            Built::Known(verdict) => {
                self.tell(&proposal, &verdict);
                return Ok(());
            }
            Built::Failed(failure) => Verdict::Failed(failure),
            Built::New(variant, code) => {
                let verdict = self.measure(&variant, &proposal.choice)?;
                if let Verdict::Timed { .. } = verdict {
                    self.variants.insert(proposal.choice.clone(), variant);
                }
                workshop.remember(code, verdict.clone());
                verdict
            }
        };
        if verdict == Verdict::Failed(Failure::CutShort) {
            return Ok(());
        }
        if let Some(candidate) = self.learn(&proposal, &verdict)
            && self.leader.as_ref().is_none_or(|leader| total(&candidate.times) < total(&leader.times))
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

    fn measure(&mut self, variant: &B::Variant, choice: &Choice) -> Result<Verdict, Error> {
        let mut terms = self.terms(self.time.mul_f64(RACE_SHARE), false);
        if choice.iter().all(Option::is_none) {
            terms.run_limit = HOPELESS * self.brief.original_seconds + GRACE;
        }
        let leader = self.leader.as_ref();
        Ok(match self.racer.race(variant, leader.and_then(|leader| self.variants.get(&leader.choice)), terms)? {
            Ok(samples) => Verdict::Timed {
                times: samples.times(self.brief.parts.len(), leader.map(|leader| &leader.times[..])),
                against: leader.map(|leader| self.builder.recipe(&leader.choice)),
                samples,
            },
            Err(failure) => Verdict::Failed(failure),
        })
    }

    fn terms(&self, allowance: Duration, precise: bool) -> Terms {
        let best = self.leader.as_ref().map_or(self.brief.original_seconds, |leader| leader.seconds);
        let deadline = (Instant::now() + allowance).min(self.brief.deadline);
        Terms { run_limit: HOPELESS * best + GRACE, deadline, precise }
    }

    /// Counts an evaluation, and returns its variant as a possible leader if it has a time.
    fn learn(&mut self, proposal: &Proposal, verdict: &Verdict) -> Option<Leader> {
        self.tell(proposal, verdict);
        self.evaluations += usize::from(!matches!(verdict, Verdict::Failed(Failure::Refused(_))));
        match verdict {
            Verdict::Timed { times, samples, .. } => {
                Some(Leader { choice: proposal.choice.clone(), times: times.clone(), seconds: samples.seconds() })
            }
            Verdict::Failed(failure) => {
                self.report_if_defect(&proposal.choice, failure);
                None
            }
        }
    }

    fn tell(&mut self, proposal: &Proposal, verdict: &Verdict) {
        match verdict {
            Verdict::Timed { times, .. } => self.planner.timed(proposal, times),
            Verdict::Failed(_) => self.planner.failed(proposal),
        }
    }

    /// Races a choice outside the exploration, against the leader if there is one. Builds it if need be.
    fn trial(&mut self, choice: &Choice, terms: Terms) -> Result<Option<Samples>, Error> {
        let built = match self.variants.remove(choice) {
            Some(variant) => Ok(variant),
            None => match self.builder.generate(choice) {
                Ok(code) => self.builder.compile(&code, self.brief.deadline)?,
                Err(failure) => Err(failure),
            },
        };
        let reference = self.leader.as_ref().map(|leader| &leader.choice);
        let failure = match built {
            Ok(variant) => match self.racer.race(&variant, reference.and_then(|at| self.variants.get(at)), terms)? {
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
        let (subject, recipe) = (self.brief.subject.clone(), self.builder.recipe(&choice));
        if let Err(error) = self.journal.record(&Entry { subject, recipe, choice, on_trial, verdict }) {
            self.observer.warning(format!("the journal cannot be written, so this run cannot be resumed: {error}"));
        }
    }

    fn report_if_defect(&mut self, choice: &Choice, failure: &Failure) {
        if let Failure::Defect(what) = failure {
            self.observer.defect(Defect { recipe: self.builder.recipe(choice), what: what.clone() });
        }
    }

    fn report_progress(&mut self) {
        self.observer.progress(self.evaluations, self.leader.as_ref().map(|leader| leader.seconds));
    }

    fn evaluations_left(&self) -> usize {
        self.brief.evaluations.map_or(usize::MAX, |limit| limit.saturating_sub(self.evaluations))
    }
}

fn total(times: &[f64]) -> f64 {
    times.iter().sum()
}
