//! A batch's results as lines for people.

use std::path::Path;

use nestune_tuner::batch::{BatchFile, Outcome, Row, Summary, Totals};

const CAUSE_CHARACTERS: usize = 100;

pub fn news(row: &Row) -> String {
    format!("{}: {}: {}", name(&row.name), row.outcome.verdict(), detail(row))
}

pub fn lines(summary: &Summary, files: &[BatchFile]) -> impl Iterator<Item = String> {
    let width = files.iter().map(|file| name(&file.name).chars().count()).fold("file".len(), usize::max);
    let line =
        move |name: &str, result: &str, detail: &str| format!("{name:width$}  {result:15}  {detail}").trim_end().into();
    let rows = summary.rows().map(move |row| line(&name(&row.name), &row.outcome.verdict().to_string(), &detail(&row)));
    let ending = [
        String::new(),
        totals(&summary.totals),
        format!("report: {}", summary.report.display()),
        format!("summary: {} and .json", summary.csv.display()),
    ];
    [line("file", "result", "speedup, or cause")].into_iter().chain(rows).chain(ending)
}

fn detail(Row { outcome, up_to_date, .. }: &Row) -> String {
    let detail = match outcome {
        Outcome::Tuned { speedup, interrupted: true, .. } => format!("{speedup}, cut short"),
        Outcome::Tuned { speedup, .. } => speedup.to_string(),
        _ => shortened(&printable(outcome.short_cause().unwrap_or_default())),
    };
    if *up_to_date { format!("{detail}, up to date") } else { detail }
}

fn totals(
    Totals { changed, unchanged, nothing_to_tune, failed, skipped, up_to_date, mean_speedup }: &Totals,
) -> String {
    let mut text =
        format!("{changed} faster, {unchanged} with no gain, {nothing_to_tune} with nothing to tune, {failed} failed");
    text.extend((*skipped > 0).then(|| format!(", {skipped} not done")));
    text.extend((*up_to_date > 0).then(|| format!("; {up_to_date} up to date")));
    text.extend(mean_speedup.map(|mean| format!("; geometric mean {mean:.2}x")));
    text
}

fn name(path: &Path) -> String {
    printable(&path.to_string_lossy())
}

/// A terminal would obey a control character.
fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

fn shortened(text: &str) -> String {
    text.char_indices().nth(CAUSE_CHARACTERS).map_or(text.into(), |(end, _)| format!("{}...", &text[..end]))
}
