//! Shows a running session: a bar on a terminal, plain lines anywhere else.

use std::fmt::Display;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressState, ProgressStyle};
use nestune_tuner::Event;

use crate::console::diagnostic;

/// Off a terminal, a new best gets a line only if it is this much better than the last one shown.
const NEWSWORTHY: f64 = 1.02;

pub struct Progress {
    bar: ProgressBar,
    file: String,
    started: Instant,
    budget: Arc<OnceLock<Duration>>,
    /// The region and speedup of the last plain line.
    shown: Mutex<(String, f64)>,
}

impl Progress {
    pub fn start(file: &Path, budget: Option<Duration>) -> Self {
        let budget = Arc::new(budget.map_or_else(OnceLock::new, OnceLock::from));
        let known = budget.clone();
        // The bar fills with the clock, so that it moves during a long run of the original too.
        let gauge = move |state: &ProgressState, out: &mut dyn std::fmt::Write| {
            const WIDTH: usize = 20;
            let Some(&budget) = known.get() else {
                return write!(out, "{} s", state.elapsed().as_secs()).unwrap_or(());
            };
            let filled = "#".repeat((state.elapsed().div_duration_f64(budget).min(1.0) * WIDTH as f64) as usize);
            let _ = write!(out, "[{filled:-<WIDTH$}] {}/{} s", state.elapsed().as_secs(), budget.as_secs());
        };
        let style = ProgressStyle::with_template("{gauge} {wide_msg}").unwrap_or(ProgressStyle::default_spinner());
        let bar = ProgressBar::no_length().with_style(style.with_key("gauge", gauge));
        let bar = bar.with_finish(ProgressFinish::AndClear).with_message("analysing");
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(250));
        }
        Self { bar, file: file.display().to_string(), started: Instant::now(), budget, shown: Mutex::default() }
    }

    pub fn show(&self, event: Event) {
        match event {
            Event::Profiling { sizes_budget } => {
                let purpose = if sizes_budget { ", to size the budget" } else { "" };
                self.status(format!("timing the original{purpose}"), true);
            }
            Event::Budgeted { budget, run_seconds } => {
                let budget = self.budget.get_or_init(|| budget).as_secs();
                self.interject(format_args!(
                    "note: the original runs for {}, so the budget is {budget} s; --budget sets another",
crate::print::time(run_seconds)
                ));
            }
            Event::Confirming { interrupted } => {
                let hint = if interrupted { "; Ctrl-C again gives up" } else { "" };
                self.status(format!("comparing the best with the original{hint}"), true);
            }
            Event::Searching { region, evaluations, speedup, is_of_program } => {
                let whole = if is_of_program { " for the program" } else { "" };
                let status = match speedup {
                    Some(speedup) => format!("{region}: best so far about {speedup:.2}x{whole}, evaluations: {evaluations}"),
                    None => format!("{region}: searching"),
                };
                self.status(status, self.is_news(region, speedup.unwrap_or(0.0)));
            }
            Event::Sweeping { pass, done, points } => {
                let twentieths = done * 20 / points.max(1);
                let count = if points > 1 { format!(": {done} of {points}") } else { String::new() };
                self.status(format!("{pass}{count}"), self.is_news(pass, twentieths as f64));
            }
            Event::Stage(stage) => self.status(stage.into(), true),
            Event::Warning(warning) => self.interject(format_args!("warning: {warning}")),
            Event::Defect(defect) => self.interject(format_args!(
                "BUG: a variant of {} {}\n  recipe: {}\n  It is discarded. Please report this, with the file and the recipe, \
                 unless the program has undefined behaviour.",
                self.file, defect.what, defect.recipe
            )),
        }
    }

    fn is_news(&self, region: &str, speedup: f64) -> bool {
        let Ok(mut shown) = self.shown.lock() else { return true };
        let is_news = shown.0 != region || speedup > shown.1 * NEWSWORTHY;
        if is_news {
            *shown = (region.into(), speedup);
        }
        is_news
    }

    fn status(&self, status: String, is_news: bool) {
        if !self.bar.is_hidden() {
            self.bar.set_message(status);
        } else if is_news {
            diagnostic(format_args!("[{:5.1} s] {}: {status}", self.started.elapsed().as_secs_f64(), self.file));
        }
    }

    fn interject(&self, text: impl Display) {
        self.bar.suspend(|| diagnostic(text));
    }
}
