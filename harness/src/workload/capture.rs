//! One call of a region with its real data, on which variants are checked and timed.

use std::time::Duration;

use super::stopped::{StoppedProgram, run_limit};
use crate::error::{ErrorOrFailure, ProgramError, split_failure};
use crate::race::{self, Side};
use crate::runner::retry_on_disconnect;
use crate::{
    Agreement, Call, ComparisonBudget, Error, Failure, RaceOptions, Samples, Speedup, Variant, Workload,
    compare_in_pairs,
};

/// A call may have met its data in memory if it took this many times as long in the program as it does when repeated.
const COLD_FACTOR: f64 = 1.5;
/// In seconds. The probes weigh too much on a shorter call, and a longer one is not worth running again to find out.
const COLD_CALLS: std::ops::Range<f64> = 2e-6..0.1;

/// A program that is stopped at one call. It holds memory, but uses no processor time between measurements.
pub struct Capture {
    workload: Workload,
    testbed: Testbed,
    call: Call,
    original_seconds: f64,
    /// How long the program takes to reach the call.
    lead_time: Duration,
    abnormal_array: Option<String>,
    stand_in: Option<Variant>,
    has_cold_caches: bool,
}

/// A stopped program that has a reference output.
struct Testbed {
    stopped: StoppedProgram,
    /// Whether the reference output comes from another run of the program, which saves running a slow original. That
    /// run's data may have been different.
    is_borrowed: bool,
    /// The time limit of one run of the original, in seconds.
    limit: f64,
}

impl Testbed {
    /// Replaces a borrowed reference output with the program's own, and says whether there was one to replace.
    fn stop_borrowing(&mut self) -> Result<bool, Error> {
        let was_borrowed = std::mem::take(&mut self.is_borrowed);
        if was_borrowed {
            self.stopped.record(self.limit)?;
        }
        Ok(was_borrowed)
    }

    /// Runs `attempt`. A mismatch with a borrowed reference proves nothing, so it is tried again with the program's
    /// own.
    fn verify<T>(
        &mut self,
        mut attempt: impl FnMut(&mut StoppedProgram) -> Result<T, ErrorOrFailure>,
    ) -> Result<T, ErrorOrFailure> {
        match attempt(&mut self.stopped) {
            Err(ErrorOrFailure::Failure(Failure::Wrong(_))) if self.stop_borrowing()? => attempt(&mut self.stopped),
            outcome => outcome,
        }
    }
}

/// A time limit for work that has been seen to take `seconds`, however busy the machine gets.
fn generous_limit(seconds: f64) -> f64 {
    10.0 * seconds + 10.0
}

impl Capture {
    pub(crate) fn new(
        workload: Workload,
        mut stopped: StoppedProgram,
        call: Call,
        lead_time: Duration,
    ) -> Result<Self, Error> {
        let limit = generous_limit(call.seconds);
        let is_borrowed = call.ordinal == 0 && stopped.load(&stopped.stored_output(call.region))?;
        let original_seconds = if is_borrowed { call.seconds } else { stopped.record(limit)? };
        let abnormal_array = if stopped.is_synthetic() { stopped.abnormal_array()? } else { None };
        let testbed = Testbed { stopped, is_borrowed, limit };
        let (stand_in, has_cold_caches) = (None, false);
        let mut capture =
            Self { workload, testbed, call, original_seconds, lead_time, abnormal_array, stand_in, has_cold_caches };
        if capture.has_cold_heap() {
            capture.testbed.stopped.use_cold_heap()?;
        } else if !capture.testbed.stopped.is_synthetic() && COLD_CALLS.contains(&call.seconds) {
            capture.match_caches()?;
        }
        Ok(capture)
    }

    /// A repeated call finds its arrays in a cache, where the program's own may not, as in the layers of a large
    /// network. This takes whichever state gives a time nearer to the one in the program.
    fn match_caches(&mut self) -> Result<(), Error> {
        let (Testbed { stopped, limit, .. }, warm) = (&mut self.testbed, self.original_seconds);
        if self.call.seconds < COLD_FACTOR * warm {
            return Ok(());
        }
        stopped.use_cold_caches(true)?;
        let cold = stopped.record(*limit)?;
        self.has_cold_caches = cold > COLD_FACTOR * warm && self.call.seconds > (cold * warm).sqrt();
        self.original_seconds = if self.has_cold_caches { cold } else { warm };
        stopped.use_cold_caches(self.has_cold_caches)
    }

    /// Gives another stopped program the state of this one's heap and caches.
    fn condition(&self, stopped: &mut StoppedProgram) -> Result<(), Error> {
        if self.has_cold_heap() {
            stopped.use_cold_heap()?;
        }
        if self.has_cold_caches { stopped.use_cold_caches(true) } else { Ok(()) }
    }

    /// Runs `measure`. If the connection drops, the program is brought back to the call and `measure` starts afresh.
    fn with_reconnection<T>(
        &mut self,
        mut measure: impl FnMut(&mut Self) -> Result<T, ErrorOrFailure>,
    ) -> Result<Result<T, Failure>, Error> {
        retry_on_disconnect(|has_dropped| {
            if has_dropped {
                self.restart()?;
            }
            split_failure(measure(self))
        })
    }

    fn restart(&mut self) -> Result<(), Error> {
        let unrepeatable = |cause| Error::Program { cause, stderr: String::new() };
        let stopped = self.workload.stop_at(self.call, self.lead_limit())?;
        let mut stopped = stopped.ok_or_else(|| unrepeatable(ProgramError::RestartDeclined))?;
        let limit = self.testbed.limit;
        match &self.stand_in {
            Some(variant) => split_failure(stopped.record_variant(variant, limit))?
                .map_err(|it| unrepeatable(ProgramError::RestartFailed(it)))?,
            None => stopped.record(limit)?,
        };
        self.condition(&mut stopped)?;
        self.testbed = Testbed { stopped, is_borrowed: false, limit };
        Ok(())
    }

    fn lead_limit(&self) -> Duration {
        run_limit(generous_limit(self.lead_time.as_secs_f64()))
    }

    /// Whether each run pays for its scratch memory's pages. A region that a program runs once never finds them left
    /// over from an earlier call.
    fn has_cold_heap(&self) -> bool {
        self.workload.runs_once(self.call.region) && !self.testbed.stopped.is_synthetic()
    }

    /// The index and the value of each integer parameter at this call.
    pub fn parameters(&self) -> &[(usize, i64)] {
        &self.testbed.stopped.parameters
    }

    pub fn original_seconds(&self) -> f64 {
        self.original_seconds
    }

    pub fn warning(&self) -> Option<String> {
        self.abnormal_array.as_ref().map(|array| {
            format!(
                "the generated data leads to NaN, infinite or denormal values in `{array}`, which weakens the checks \
                 and may distort the times; add a `main` that calls the kernel with real data"
            )
        })
    }

    /// Runs `variant` once, and compares its results with the original's.
    pub fn check(&mut self, variant: &Variant, agreement: Agreement, limit: f64) -> Result<Result<(), Failure>, Error> {
        let check =
            |stopped: &mut StoppedProgram| stopped.fork_variants(&[variant])?.run(0, limit, Some(agreement)).map(drop);
        self.with_reconnection(|capture| capture.testbed.verify(check))
    }

    /// Checks `candidate`, then times it in turn with `reference`, or alone.
    pub fn race(
        &mut self,
        candidate: &Variant,
        reference: Option<&Variant>,
        options: RaceOptions,
    ) -> Result<Result<Samples, Failure>, Error> {
        let variants: Vec<_> = [candidate].into_iter().chain(reference).collect();
        let generous = self.testbed.limit;
        let race = |stopped: &mut StoppedProgram| {
            let mut worker = stopped.fork_variants(&variants)?;
            let mut has_kept_limit = false;
            let mut measure = |side, is_checked: bool| match side {
                Side::Reference => worker.run(1, generous.max(options.run_limit), None),
                Side::Candidate => {
                    // Once the candidate has kept the limit, a longer run is the machine's fault.
                    let limit = if has_kept_limit { generous.max(options.run_limit) } else { options.run_limit };
                    has_kept_limit = true;
                    worker.run(0, limit, is_checked.then_some(options.agreement))
                }
            };
            race::race(&mut measure, reference.is_some(), options)
        };
        self.with_reconnection(|capture| capture.testbed.verify(race))
    }

    /// Runs each variant once, with a check if asked, and gives the seconds of its parts. No variant has a warm-up of
    /// its own. The remaining variants are left out once `must_stop` holds.
    pub fn run_each(
        &mut self,
        variants: &[&Variant],
        check: Option<Agreement>,
        limit: f64,
        must_stop: impl Fn() -> bool,
    ) -> Result<Vec<Result<Vec<f64>, Failure>>, Error> {
        let mut runs = Vec::new();
        // Variants share a worker until one fails. An earlier variant may be to blame, so the failed one is tried again
        // in a fresh worker.
        while runs.len() < variants.len() && !must_stop() {
            let mut first = runs.len();
            let mut run_rest = |stopped: &mut StoppedProgram| {
                first = runs.len();
                let mut worker = stopped.fork_variants(&[])?;
                for variant in variants[runs.len()..].iter().take_while(|_| !must_stop()) {
                    worker.open(0, variant)?;
                    runs.push(Ok(worker.run(0, limit, check)?));
                }
                Ok(())
            };
            let outcome = self.with_reconnection(|capture| capture.testbed.verify(&mut run_rest))?;
            let is_alone = runs.len() == first;
            runs.extend(outcome.err().filter(|_| is_alone).map(Err));
        }
        Ok(runs)
    }

    /// Runs `work` with the results of `stand_in` as the reference output. `work` is given the stand-in's seconds, or
    /// `None` if it failed and the original is still the reference.
    pub fn with_stand_in<T>(
        &mut self,
        stand_in: &Variant,
        work: impl FnOnce(&mut Self, Option<f64>) -> T,
    ) -> Result<T, Error> {
        let (name, limit) = (format!("stand-in-{}", self.call.region), self.testbed.limit);
        let recorded = self.with_reconnection(|Self { testbed: Testbed { stopped, .. }, .. }| {
            let is_saved = stopped.save(&stopped.scratch_file(&name))?;
            is_saved.then(|| stopped.record_variant(stand_in, limit)).transpose()
        })?;
        let Ok(Some(seconds)) = recorded else { return Ok(work(self, None)) };
        let was_borrowed = std::mem::take(&mut self.testbed.is_borrowed);
        self.stand_in = Some(stand_in.clone());
        let outcome = work(self, Some(seconds));
        self.stand_in = None;
        if !self.testbed.stopped.is_connected() {
            // The lost connection may be what ended `work`. The next measurement starts the program again, with its own
            // reference.
            return Ok(outcome);
        }
        let _no_variant_ran =
            self.with_reconnection(|Self { testbed: Testbed { stopped, is_borrowed, .. }, .. }| {
                let file = stopped.scratch_file(&name);
                let is_loaded = stopped.load(&file)?;
                *is_borrowed = was_borrowed && is_loaded;
                if !is_loaded {
                    stopped.record(limit)?;
                }
                Ok(stopped.remove(&file)?)
            })?;
        Ok(outcome)
    }

    /// How long the program takes to reach the call.
    pub fn lead_seconds(&self) -> f64 {
        self.lead_time.as_secs_f64()
    }

    /// The bytes of the call's arrays on pages that the program has yet to touch. Runs of a capture do not pay for
    /// those page faults.
    pub fn untouched_bytes(&self) -> u64 {
        self.testbed.stopped.untouched_bytes
    }

    /// Stops `tuned` at the same call, and checks its results there.
    pub fn check_output(&mut self, tuned: &Workload, agreement: Agreement) -> Result<Result<(), Failure>, Error> {
        self.with_tuned(tuned, |original, tuned| {
            tuned.stopped.fork_site()?.run(0, original.limit, Some(agreement)).map(drop)
        })
    }

    /// Stops `tuned` at the same call, checks its results, and times its region in turn with the original's.
    pub fn compare(
        &mut self,
        tuned: &Workload,
        agreement: Agreement,
        comparison_budget: ComparisonBudget,
    ) -> Result<Result<Speedup, Failure>, Error> {
        self.with_tuned(tuned, |original, tuned| run_in_turn(original, tuned, agreement, comparison_budget))
    }

    fn with_tuned<T>(
        &mut self,
        tuned: &Workload,
        work: impl Fn(&mut Testbed, &mut Testbed) -> Result<T, ErrorOrFailure>,
    ) -> Result<Result<T, Failure>, Error> {
        self.with_reconnection(|capture| {
            let mut tuned = capture.stop_tuned(tuned)?;
            match work(&mut capture.testbed, &mut tuned) {
                Err(ErrorOrFailure::Failure(Failure::Wrong(_)))
                    if capture.testbed.stop_borrowing()? | tuned.stop_borrowing()? =>
                {
                    work(&mut capture.testbed, &mut tuned)
                }
                outcome => outcome,
            }
        })
    }

    fn stop_tuned(&mut self, tuned: &Workload) -> Result<Testbed, ErrorOrFailure> {
        let mut stopped = match tuned.stop_at(self.call, self.lead_limit()) {
            Ok(stopped) => stopped.ok_or(Failure::GuardDeclined)?,
            Err(Error::Program { cause, .. }) => return Err(Failure::Crashed(cause.to_string()).into()),
            Err(Error::ProgramTimedOut { .. }) => return Err(Failure::TimedOut.into()),
            Err(error) => return Err(error.into()),
        };
        let (file, limit) = (stopped.scratch_file("reference"), self.testbed.limit);
        let is_borrowed = self.testbed.stopped.save(&file)? && stopped.load(&file)?;
        stopped.remove(&file)?;
        if !is_borrowed {
            stopped.record(limit)?;
        }
        self.condition(&mut stopped)?;
        Ok(Testbed { stopped, is_borrowed, limit })
    }
}

/// Times the two programs in pairs. The first two runs of each side are checked, since the second shows that a run can
/// be repeated.
fn run_in_turn(
    original: &mut Testbed,
    tuned: &mut Testbed,
    agreement: Agreement,
    comparison_budget: ComparisonBudget,
) -> Result<Speedup, ErrorOrFailure> {
    let (limit, mut pairs) = (original.limit, 0);
    let (mut original, mut tuned) = (original.stopped.fork_site()?, tuned.stopped.fork_site()?);
    // If the original is not the same on every run, then its times mean nothing either.
    let unrepeatable = |error| match error {
        ErrorOrFailure::Failure(failure) => {
            Failure::Wrong(format!("could not be compared, since a repeated run of the original {failure}")).into()
        }
        error => error,
    };
    let run_pair = || -> Result<_, ErrorOrFailure> {
        pairs += 1;
        let candidate = tuned.run(0, limit, (pairs <= 2).then_some(agreement))?;
        let reference = original.run(0, limit, (pairs <= 2).then_some(Agreement::Exact)).map_err(unrepeatable)?;
        Ok(vec![(candidate.iter().sum(), reference.iter().sum())])
    };
    Ok(compare_in_pairs(comparison_budget, run_pair, |speedups| speedups[0].is_unproved())?[0])
}
