//! Keeps what tuning adds to a file's machine code within a limit.

use std::time::Instant;

use nestune_transform::{Recipe, Step};

use super::Session;
use super::region::SearchedRegion;
use crate::Error;

/// Of a file.
#[derive(Clone, Copy)]
pub(super) struct CodeAccount {
    most_added: u64,
    original: u64,
    pub added: u64,
}

impl Session<'_> {
    pub(super) fn open_code_account(&mut self) -> Result<(), Error> {
        if let Some(most_added) = self.tuning.code_size.most_bytes {
            let original = self.analysis.compiler.code_bytes(self.analysis.program.source())?;
            self.code = Some(CodeAccount { most_added, original, added: 0 });
        }
        Ok(())
    }

    /// The most that a variant may have, if its region gets this fraction of what is left and pays for its guard.
    pub(super) fn variant_limit(&self, region: usize, fraction: f64, deadline: Instant) -> Result<Option<u64>, Error> {
        let Some(account) = self.code else { return Ok(None) };
        let (analysis, steps) = (self.analysis, vec![Step::Exact]);
        let trial = analysis.compiler.variant(&analysis.program.trial(region, &steps, analysis.settings)?, deadline)?;
        let whole = self.added_by(account, &analysis.recipe(&analysis.program.regions()[region], steps))?;
        let guard = whole.saturating_sub(trial.map_or(0, |variant| variant.code_bytes));
        let share = (account.most_added.saturating_sub(account.added) as f64 * fraction) as u64;
        Ok(Some(share.saturating_sub(guard)))
    }

    /// Measures the real file. While that is too large, the last search takes its next smaller variant.
    pub(super) fn fit_code(&mut self, all_searched: &mut [SearchedRegion]) -> Result<(), Error> {
        let Some(account) = self.code else { return Ok(()) };
        loop {
            let added = self.added_by(account, &self.winning_recipe(all_searched))?;
            let oversized = all_searched.iter_mut().rfind(|searched| searched.candidate.is_some());
            let Some(searched) = oversized.filter(|_| added > account.most_added) else {
                self.code = Some(CodeAccount { added, ..account });
                return Ok(());
            };
            if let Some(candidate) = &mut searched.candidate
                && let Some(steps) = candidate.smaller.pop()
            {
                candidate.steps = steps;
            } else {
                searched.keep_original(TOO_LARGE.into());
            }
        }
    }

    fn added_by(&self, account: CodeAccount, recipe: &Recipe) -> Result<u64, Error> {
        let text = self.analysis.program.rewrite(recipe, self.analysis.settings)?;
        Ok(self.analysis.compiler.code_bytes(&text)?.saturating_sub(account.original))
    }
}

pub(super) const TOO_LARGE: &str = "no variant fits within --max-code-size";
