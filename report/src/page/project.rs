//! The page of a whole project.

use maud::{Markup, html};

use super::gauge::Gauge;
use super::headline::{gain, no_gain, troubles};
use super::patch::{self, FilePatch};
use super::prose::{declined, prose};
use super::{CLOSING, opening, time_spent};
use crate::text::{count, seconds};
use crate::{ChangedFile, Outcome, Refusal, Speedup, TunedProject, TunedRegion};

/// The page opens on the time before and after. `program` is its title, and `command` the command line that tuned it.
/// `patch` is the text of the project's patch: a unified diff, with `b/` before each new name.
pub fn project_page(project: &TunedProject, program: &str, command: &str, patch: &str) -> String {
    let body = html! {
        div.summary { (verdict(project)) (time_spent::chart(project)) }
        h2 { "Where the time goes" }
        (time_spent::table(project))
        (other_refusals(project))
        h2 { "This run" }
        (facts(project, command))
        (troubles(project.interrupted, &project.warnings, &project.defects))
        @if !project.regions.is_empty() { h2 { "Nests searched" } (regions(&project.regions)) }
        @if project.changed {
            h2 { "Changed files" }
            (changes(&project.files, patch::by_file(patch)))
            h2 { "Install" }
            (installation(project))
        }
    };
    opening(program) + &body.0 + CLOSING
}

fn verdict(project: &TunedProject) -> Markup {
    if project.changed { gain(project.program_speedup, "The whole program") } else { no_gain("No file is changed.") }
}

fn facts(project: &TunedProject, command: &str) -> Markup {
    html! {
        dl {
            dt { "Command" } dd { code { (command) } }
            dt { "One run" }
            dd { (seconds(project.seconds_before)) @if project.changed { " before, " (seconds(project.seconds_after)) " after" } }
            @if project.changed {
                dt { "Output" } dd { (count(project.files.len(), "file")) " in " code { (project.out_dir.display()) } }
                dt { "Checked" } dd { "against the original: " (project.check) }
            }
            dt { "Search" } dd { (project.effort()) }
        }
    }
}

/// The declined nests that the table of functions does not show.
fn other_refusals(project: &TunedProject) -> Markup {
    let is_shown = |refusal: &Refusal| {
        let mut outcomes = project.functions.iter().map(|function| &function.outcome);
        outcomes.any(|outcome| matches!(outcome, Outcome::Declined { reasons } if reasons.contains(refusal)))
    };
    let others: Vec<_> = project.declined.iter().filter(|refusal| !is_shown(refusal)).cloned().collect();
    html! {
        @if !others.is_empty() { details { summary { (count(others.len(), "other declined nest")) } (declined(&others)) } }
    }
}

fn regions(regions: &[TunedRegion]) -> Markup {
    let gauge = Gauge::new(regions.iter().filter_map(|region| region.speedup));
    html! {
        table.speedups {
            thead { tr { th { "Nest" } (gauge.heading()) th.figure.wide { "Evaluations" } } }
            tbody {
                @for region in regions {
                    tr {
                        th {
                            (region.name) " " span.place { (region.place) }
                            @if let Some(reason) = &region.reason { p.note { (prose(reason)) } }
                            @for remark in &region.remarks { p.note { (prose(&remark.to_string())) } }
                        }
                        (gauge.cells(region.speedup.unwrap_or(Speedup::NONE), region.changed))
                        td.figure.wide { (region.evaluations) }
                    }
                }
            }
        }
        p.note { "A speedup here is that of the nest alone, over all its calls." }
    }
}

/// No part of the patch is left out, even if it is for none of `files`.
fn changes(files: &[ChangedFile], parts: Vec<FilePatch>) -> Markup {
    html! {
        @for ChangedFile { file, recipe, recipe_file, unit } in files {
            h3 { (file) @if let Some(unit) = unit { " " span.place { "as " (unit) " includes it" } } }
            p { "This recipe makes the same changes again, with no timing. It is kept in " code { (recipe_file.display()) } "." }
            pre.wrapped { (recipe) }
            @for part in parts.iter().filter(|part| part.file == *file) { (part.fold()) }
        }
        @for part in parts.iter().filter(|part| files.iter().all(|changed| changed.file != part.file)) {
            h3 { (part.file) }
            (part.fold())
        }
    }
}

fn installation(project: &TunedProject) -> Markup {
    let (copy, apply) = project.installers();
    html! {
        p { "In the folder where nestune ran, copy the changed files over their originals:" }
        pre.wrapped.command { (copy) }
        @if let Some(apply) = apply { p { "Or apply the patch:" } pre.wrapped.command { (apply) } }
        p { "Then build as usual." }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::page::tests::HOSTILE;
    use crate::project::tests::{empty, example};
    use crate::{Defect, FunctionTime, Place};

    const PATCH: &str = "--- a/src/filter.h\n+++ b/src/filter.h\n@@ -1 +1,2 @@\n+in_header\n same\n\
                         --- a/src/image.c\n+++ b/src/image.c\n@@ -1 +1 @@\n-old\n+in_source\n\
                         --- a/extra.c\n+++ b/extra.c\n@@ -1 +1 @@\n-old\n+unlisted\n";

    fn assert_in_order(page: &str, texts: &[&str]) {
        let mut rest = page;
        for text in texts {
            rest = rest.split_once(text).unwrap_or_else(|| panic!("`{text}` is not next in {rest}")).1;
        }
    }

    #[test]
    fn the_page_has_the_headline_the_account_the_changes_and_the_installation() {
        let page = project_page(&example(), "./app", "nestune tune -- ./app in.pgm", PATCH);
        let expected = [
            "<h1>./app</h1>",
            "2.00× <small>",
            "1.90× to 2.10×",
            r#"class="is-tuned" x="0.00%" width="60.00%""#,
            r#"class="is-cold" x="92.50%" width="7.50%""#,
            r#"class="is-tuned" x="0.00%" width="10.00%""#,
            r#"class="is-cold" x="42.50%" width="7.50%""#,
            "<b>blur</b>",
            "vectorize x",
            "no variant was clearly faster",
            "src/image.c:71:5",
            "the nest calls <code>fputc</code>",
            "Help: fill a buffer",
            "in a library",
            "1 other declined nest<",
            "src/image.c:9:5",
            "nestune tune -- ./app in.pgm",
            "4 s before, 2 s after",
            "5.50× to 6.50×",
            "tuned/src/image.c.recipe",
            "<del>-old\n</del><ins>+in_source\n</ins>",
            "as src/image.c includes it",
            "+in_header",
            "<h3>extra.c</h3>",
            "+unlisted",
            "cp -R tuned/. .",
            "git apply tuned/nestune.patch",
        ];
        assert_in_order(&page, &expected);
        assert_eq!(["src/image.c:71:5", "+in_header", "+in_source"].map(|text| page.matches(text).count()), [1; 3]);
    }

    #[test]
    fn no_gain_claims_nothing() {
        let page = project_page(&empty(), "./app", "", "");
        assert_in_order(&page, &["No gain", "<b>main</b>", "Interrupted."]);
        assert_eq!(["NaN", "as fast", "Install", "Checked"].into_iter().find(|text| page.contains(text)), None);
    }

    #[test]
    fn every_text_of_the_users_stays_text() {
        let text = || HOSTILE.to_owned();
        let place = || Place { function: text(), file: text(), line: 1, column: 1 };
        let refusal = |cause| Refusal { place: place(), cause, help: Some(text()) };
        let function = |outcome| FunctionTime {
            function: text(),
            file: Some(text()),
            line: None,
            seconds_before: 1.0,
            seconds_after: 1.0,
            outcome,
        };
        let outcomes = [
            Outcome::Tuned { how: text() },
            Outcome::NoGain { reason: text() },
            Outcome::Declined { reasons: vec![refusal(text())] },
        ];
        let region = TunedRegion { name: text(), place: place(), reason: Some(text()), ..example().regions.remove(0) };
        let project = TunedProject {
            out_dir: text().into(),
            files: vec![ChangedFile { file: text(), recipe: text(), recipe_file: text().into(), unit: Some(text()) }],
            patch: Some("-a b".into()),
            check: text(),
            functions: outcomes.map(function).into(),
            regions: vec![region],
            declined: vec![refusal(format!("`{HOSTILE}`"))],
            defects: vec![Defect { recipe: text(), what: text() }],
            warnings: vec![text()],
            ..example()
        };
        let page =
            project_page(&project, HOSTILE, HOSTILE, &format!("+++ b/{HOSTILE}\n@@ -1 +1 @@\n-\0\n+{HOSTILE}\n"));
        assert!(!page.contains("<script") && !page.contains('\0'), "{page}");
        assert_in_order(
            &page,
            &["Warning:", "1 variant discarded", "<ins>+&lt;/pre&gt;", "cp -R '", "git apply './-a b'"],
        );
    }
}
