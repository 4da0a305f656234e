//! Which structures were tried for each part of a region, beside a heat map of the best.

use std::cmp::Ordering;

use maud::{Markup, html};
use nestune_transform::model::Kernel;

use super::curves::mark;
use super::heat::{Showing, better, heat_map, shade};
use crate::Trace;
use crate::history::History;
use crate::text::{count, large, times};

/// The part that takes longest comes first, and the others are folded.
pub(super) fn spaces(kernel: &Kernel, Trace { search, post_passes, .. }: &Trace) -> Markup {
    let mut parts: Vec<_> = (0..search.parts.len()).filter_map(|number| Part::of(search, number)).collect();
    parts.sort_by(|a, b| b.best.total_cmp(&a.best));
    let name = |part: &Part| {
        let first = kernel.body.get(part.number).and_then(|nest| nest.statements().first().copied());
        let line = first.map(|statement| format!(", with line {}", kernel.statements[statement].line));
        format!("Part {} of {}{}", part.number + 1, search.parts.len(), line.unwrap_or_default())
    };
    html! {
        @for (rank, part) in parts.iter().enumerate() {
            @let pair = html! { div.pair { (part.heat_map()) (part.table("Structures tried")) } };
            @if search.parts.len() == 1 { (pair) } @else { details open[rank == 0] { summary { (name(part)) } (pair) } }
        }
        @if let Some(part) = post_passes.as_ref().and_then(|post_passes| Part::of(post_passes, 0)) {
            details { summary { "Finishing touches" } div.pair { (part.table("Tried on the best steps")) } }
        }
    }
}

struct Part<'a> {
    history: &'a History,
    number: usize,
    /// The least time, or zero if there is none.
    best: f64,
    /// Never empty. The best comes first.
    tried: Vec<Tried<'a>>,
}

struct Tried<'a> {
    structure: usize,
    points: Vec<(&'a [usize], Showing)>,
    best: Showing,
}

impl<'a> Part<'a> {
    /// `None` if nothing was tried.
    fn of(history: &'a History, number: usize) -> Option<Self> {
        let best = history.of_part(number).filter_map(|(_, time)| time.ok()).reduce(f64::min).unwrap_or(0.0);
        let tried = |structure| {
            let own = history.of_part(number).filter(|(point, _)| point.structure == structure);
            let points: Vec<_> = own.map(|(point, time)| (&point.coordinates[..], time.map(|it| it / best))).collect();
            Some(Tried { structure, best: points.iter().map(|(_, showing)| *showing).reduce(better)?, points })
        };
        let mut tried: Vec<_> = (0..history.parts[number].len()).filter_map(tried).collect();
        tried.sort_by(|a, b| a.best.partial_cmp(&b.best).unwrap_or(Ordering::Equal));
        (!tried.is_empty()).then_some(Self { history, number, best, tried })
    }

    fn is_winner(&self, tried: &Tried) -> bool {
        self.history.winning_point(self.number).is_some_and(|point| point.structure == tried.structure)
    }

    fn heat_map(&self) -> Markup {
        let shown = self.tried.iter().find(|tried| self.is_winner(tried)).unwrap_or(&self.tried[0]);
        let winner = self.history.winning_point(self.number).filter(|_| self.is_winner(shown));
        let structure = &self.history.parts[self.number][shown.structure];
        heat_map(structure, &shown.points, winner.map(|point| &point.coordinates[..]))
    }

    fn table(&self, caption: &str) -> Markup {
        let structures = &self.history.parts[self.number];
        let untried = structures.len() - self.tried.len();
        html! {
            figure.structures {
                figcaption { (caption) }
                table {
                    thead { tr { th { "Structure" } th.figure { "Points" } th.figure { "Time / best" } } }
                    tbody {
                        @for tried in &self.tried {
                            @let structure = &structures[tried.structure];
                            tr {
                                td { (structure.description) @if self.is_winner(tried) { " " b.status { "winner" } } }
                                td.figure { (tried.points.len()) small { " of " (large(structure.axes.iter().map(|axis| axis.values.len() as f64).product())) } }
                                @match tried.best {
                                    Ok(ratio) => td.figure { span class={ "chip " (shade(ratio)) } { (times(ratio)) } },
                                    Err(setback) => td.untimed { (mark(setback).2) },
                                }
                            }
                        }
                    }
                }
                @if untried > 0 { p.note { "Never tried: " (count(untried, "more structure")) "." } }
            }
        }
    }
}
