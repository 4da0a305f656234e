//! What a page says of one file.

use std::path::Path;

use maud::{Markup, html};
use nestune_transform::{Program, Region};

use super::curves::{Unit, curves};
use super::gauge::Gauge;
use super::headline::{gain, no_gain, troubles};
use super::prose::{declined, prose};
use super::source::Sources;
use super::{CLOSING, opening, space, words};
use crate::text::{bytes, count, duration};
use crate::{Arithmetic, Speedup, Story, Tuned, TunedRegion};

/// All that is shown of the tuning of one file.
pub struct FileRun<'a> {
    pub file: &'a Path,
    pub program: &'a Program,
    pub tuned: &'a Tuned,
    /// In step with the tuned regions.
    pub stories: &'a [Story],
    /// The text of the tuned file.
    pub output: &'a [u8],
    pub platform: Platform,
    pub replay: Replay,
}

/// What built and ran the code.
pub struct Platform {
    /// Its name and version.
    pub compiler: String,
    pub flags: String,
    pub processor: Option<String>,
    /// The command through which programs were run.
    pub runner: Option<String>,
}

/// The shell command that writes the tuned file again.
pub struct Replay {
    pub command: String,
    /// The macros whose values it takes from shell variables of their names.
    pub withheld: Vec<String>,
}

impl FileRun<'_> {
    pub fn page(&self) -> String {
        opening(&self.file.to_string_lossy()) + &self.section() + CLOSING
    }

    /// The page's contents, to go into the page of a batch.
    pub fn section(&self) -> String {
        let (tuned, program, replay) = (self.tuned, self.program, &self.replay);
        let sources = Sources::new(program, self.output);
        let results: Vec<_> = tuned.regions.iter().zip(self.stories).collect();
        let section = html! {
            div.summary { (verdict(tuned)) (facts(tuned, &self.platform)) }
            (troubles(tuned.interrupted, &tuned.warnings, &tuned.defects))
            (speedups(tuned, self.stories))
            @for sizes in results.chunk_by(|a, b| a.1.region == b.1.region) {
                @let region = &program.regions()[sizes[0].1.region];
                h2 { (region.name()) " " span.place { (region.location()) } }
                @for (report, story) in sizes {
                    @if sizes.len() > 1 { h3.size { "At " (size(report)) } }
                    (search(region, report, story))
                }
                (sources.of_region(region))
            }
            @if tuned.changed {
                details { summary { "All changes to the file, with its run-time tests and support code" } (sources.difference()) }
            }
            h2 { "Declined" }
            @if tuned.declined.is_empty() { p { "No nest was declined." } } @else { (declined(&tuned.declined)) }
            @if tuned.changed {
                h2 { "Replay" }
                p { "In the folder where nestune ran, this writes the same file again, with no timing:" }
                pre.wrapped.command { (replay.command) }
                @if !replay.withheld.is_empty() {
                    p.note {
                        "The nests do not use every macro, and this page keeps no other values. First set these shell variables: "
                        code { (replay.withheld.join(" ")) }
                    }
                }
                details { summary { "The recipe alone" } pre.wrapped { (tuned.recipe) } }
            }
        };
        section.into()
    }
}

fn verdict(tuned: &Tuned) -> Markup {
    let headline = tuned.program_speedup.unwrap_or(tuned.speedup);
    let what = if tuned.program_speedup.is_some() { "The whole program" } else { "The searched nests together" };
    if tuned.changed { gain(headline, what) } else { no_gain("The output is a copy of the input.") }
}

fn facts(tuned: &Tuned, Platform { compiler, flags, processor, runner }: &Platform) -> Markup {
    let Arithmetic { target, fp, threads, .. } = &tuned.arithmetic;
    html! {
        dl {
            dt { "Output" } dd { (tuned.output.display()) }
            dt { "Compiler" } dd { (compiler) " " code { (flags) } }
            @if let Some(processor) = processor {
                dt { "Processor" }
                dd { (processor) @if let Some(runner) = runner { ", through " code { (runner) } } }
            }
            dt { "Target" } dd { (target) @if *threads > 1 { ", " (threads) " threads (build with -fopenmp)" } }
            dt { "Floating point" } dd { (fp) @if let Some(reason) = tuned.arithmetic.reason() { " (" (reason) ")" } }
            @if tuned.changed { dt { "Checked" } dd { "against the original, " (tuned.check) } }
            dt { "Measured" }
            dd {
                @match tuned.measure {
                    "time" => "by the clock",
                    "command" => "in cycles, by a simulator",
                    simulator => { "in cycles, by " (simulator) },
                }
            }
            @if let Some(added) = tuned.added_code_bytes { dt { "Added code" } dd { (bytes(added as f64)) } }
            dt { "Search" }
            dd {
                (count(tuned.evaluations, "evaluation"))
                @if tuned.reused > 0 { " (" (tuned.reused) " from the journal)" }
                @if tuned.pruned > 0 { ", " (tuned.pruned) " more ruled out by their code," }
                " in " (duration(tuned.seconds))
            }
        }
    }
}

fn size(report: &TunedRegion) -> String {
    report.sizes.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(", ")
}

fn speedups(tuned: &Tuned, stories: &[Story]) -> Markup {
    let gauge = Gauge::new(tuned.regions.iter().filter_map(|region| region.speedup));
    html! {
        table.speedups {
            thead { tr { th { "Nest" } (gauge.heading()) th.figure.wide { "Before" } th.figure.wide { "After" } } }
            tbody {
                @for (region, story) in tuned.regions.iter().zip(stories) {
                    @let unit = Unit::of(region, &story.trace);
                    @let before = region.original_cycles.unwrap_or(region.original_seconds);
                    @let speedup = region.speedup.unwrap_or(Speedup::NONE);
                    tr {
                        th { (region.name) " " span.place { (size(region)) } }
                        (gauge.cells(speedup, region.changed))
                        td.figure.wide { (unit.spell(before)) }
                        td.figure.wide { @if region.changed { (unit.spell(before / speedup.estimate)) } @else { "the same" } }
                    }
                }
            }
        }
    }
}

fn search(region: &Region, report: &TunedRegion, Story { steps, trace, .. }: &Story) -> Markup {
    html! {
        @if let Some(reason) = &report.reason {
            p.reason { b { "Left as it was:" } " " (prose(reason)) "." }
        } @else {
            h3 { "What was done" }
            ol.steps {
                @for (step, sentence) in words::explained(steps, region.kernel()) {
                    li { div { span { (prose(&sentence)) } code.step { (step) } } }
                }
            }
            @if !report.remarks.is_empty() {
                h3 { "What stays scalar" }
                ul { @for remark in &report.remarks { li { "Line " (remark.line) ": " (prose(&remark.message)) "." } } }
            }
        }
        h3 { "The search" }
        p {
            (count(report.evaluations, "evaluation")) ", until " (report.stop) ". "
            @if report.original_cycles.is_none() {
                "These times are rough and have no interval: each is from a few runs beside the best variant so far. "
                "They rank the variants, and need not match the final comparison. "
            }
            @if trace.is_shortened { "They cover only the first trips of the outermost loop." }
        }
        (curves(report, trace))
        (space::spaces(region.kernel(), trace))
    }
}
