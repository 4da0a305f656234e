//! Races the best few again, more precisely: the leader of a long search is often only the luckiest.

use std::time::Instant;

use super::{Builder, Choice, Compiled, Leader, Search, Winner, total};
use crate::Error;

impl<B: Builder> Search<'_, B> {
    /// Each finalist meets the leader. The last race is for the combination of every part's best showing.
    pub(super) fn finals(&mut self) -> Result<Option<Winner>, Error> {
        let Some(leader) = &self.leader else { return Ok(None) };
        let mut finalists = self.planner.finalists();
        finalists.retain(|choice| *choice != leader.choice);

        let mut raced = vec![Leader { choice: leader.choice.clone(), times: leader.times.clone(), ..*leader }];
        let races = finalists.len() + usize::from(self.request.parts.len() > 1);
        for (done, choice) in finalists.into_iter().enumerate() {
            raced.extend(self.final_race(choice, races - done)?);
        }
        let combination = self.combination(&raced);
        if raced.iter().all(|finalist| finalist.choice != combination) {
            raced.extend(self.final_race(combination.clone(), 1)?);
        }
        // The combination leaves out steps that do not pay, so it also wins a near tie.
        let score = |finalist: &Leader| finalist.cost() * if finalist.choice == combination { 0.99 } else { 1.0 };
        let winner = raced.into_iter().min_by(|a, b| score(a).total_cmp(&score(b)));
        Ok(winner.map(|Leader { choice, times, seconds, code_bytes, .. }| Winner {
            choice,
            time: total(&times),
            seconds,
            code_bytes,
        }))
    }

    fn final_race(&mut self, choice: Choice, races_left: usize) -> Result<Option<Leader>, Error> {
        let time_left = self.request.deadline.saturating_duration_since(Instant::now());
        if time_left.is_zero() || self.observer.is_interrupted() {
            return Ok(None);
        }
        let allowance =
            time_left.min(super::FINALS.of(self.time, self.request.original_seconds)).div_f64(races_left as f64);
        let samples = self.trial(&choice, self.terms(allowance, true))?;
        let scale = self.leader.as_ref().map(|leader| &leader.times[..]);
        Ok(samples.zip(self.variants.get(&choice)).map(|(samples, &Compiled { code_bytes, .. })| Leader {
            times: samples.times(choice.len(), scale),
            seconds: samples.seconds(),
            code_bytes,
            handicap: self.handicap(code_bytes),
            choice,
        }))
    }

    fn combination(&self, raced: &[Leader]) -> Choice {
        let cost = |finalist: &Leader, part: usize| finalist.times[part] * finalist.handicap;
        let fastest = |part: usize| raced.iter().min_by(|a, b| cost(a, part).total_cmp(&cost(b, part)));
        let parts = self.planner.best().into_iter().enumerate();
        parts.map(|(part, helpful)| helpful.and(fastest(part)?.choice[part].clone())).collect()
    }
}
