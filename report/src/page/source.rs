//! The source before and after: each nest beside the functions that replace it, and then all else that changed.

use std::ops::Range;

use maud::{Markup, html};
use nestune_transform::{Program, Region, RegionName};
use similar::{Algorithm, ChangeTag, capture_diff_slices, group_diff_ops};

use super::listing::{fitting, lines, listing, omission};

const CONTEXT_LINES: usize = 3;

pub(super) struct Sources<'a> {
    program: &'a Program,
    before: Vec<String>,
    after: Vec<String>,
}

impl<'a> Sources<'a> {
    pub(super) fn new(program: &'a Program, output: &[u8]) -> Self {
        Self { program, before: lines(program.source()), after: lines(output) }
    }

    pub(super) fn of_region(&self, region: &Region) -> Markup {
        let nest = self.program.lines(region);
        let versions = self.replacements(region.name());
        html! {
            h3 { @if versions.is_empty() { "Source, unchanged" } @else { "Source before" } }
            div.before { (listing(&self.before, nest.start().saturating_sub(1)..*nest.end())) }
            @if !versions.is_empty() {
                h3 { "Source after" }
                p.note { "The original loops stay in the file, and run whenever a test in front of this code fails." }
                div.after { @for version in versions { (listing(&self.after, version)) } }
            }
        }
    }

    /// The lines of the output's functions that do a region's work, one for each version.
    fn replacements(&self, RegionName { function, ordinal }: &RegionName) -> Vec<Range<usize>> {
        let name = format!("{function}_{ordinal}_fast");
        let is_head = |line: &str| {
            let defined = line.split(' ').find_map(|word| word.strip_suffix("(const"));
            let unprefixed = defined.and_then(|defined| defined.split_once('_'));
            unprefixed.is_some_and(|(_, rest)| rest.trim_end_matches(char::is_numeric) == name)
        };
        let heads = (0..self.after.len()).filter(|&at| is_head(&self.after[at]));
        heads
            .filter_map(|head| Some(head..head + 1 + self.after[head..].iter().position(|line| line == "}")?))
            .collect()
    }

    /// Without the bodies that [`Self::of_region`] shows.
    pub(super) fn difference(&self) -> Markup {
        let mut after: Vec<_> = self.after.iter().map(String::as_str).collect();
        let mut shown: Vec<_> = self.program.regions().iter().flat_map(|it| self.replacements(it.name())).collect();
        shown.sort_by_key(|lines| lines.start);
        for lines in shown.into_iter().rev() {
            after.splice(lines.start + 1..lines.end, ["{ /* shown above */ }"]);
        }
        let before: Vec<_> = self.before.iter().map(String::as_str).collect();
        let hunks = group_diff_ops(capture_diff_slices(Algorithm::Myers, &before, &after), CONTEXT_LINES);
        html! {
            @for hunk in hunks {
                @let changes: Vec<_> = hunk.iter().flat_map(|op| op.iter_changes(&before, &after)).collect();
                @let fitting = fitting(changes.iter().map(|change| change.value()));
                pre.diff {
                    @for change in &changes[..fitting] {
                        @match change.tag() {
                            ChangeTag::Equal => { "  " (change.value()) "\n" },
                            ChangeTag::Insert => ins { "+ " (change.value()) "\n" },
                            ChangeTag::Delete => del { "- " (change.value()) "\n" },
                        }
                    }
                }
                (omission(changes.len() - fitting))
            }
        }
    }
}
