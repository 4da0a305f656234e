//! The convergence curve, and time against code size.

use maud::{Markup, html};

use super::plot::{Axis, BOTTOM, DASH, DIAMOND, DOT, LEFT, RIGHT, Scale, TOP, crowd, frame, legend, staircase};
use crate::history::{Attempt, AttemptOutcome, History, Origin, Setback};
use crate::text::{bytes, large, number, seconds};
use crate::{Trace, TunedRegion};

/// The most marks in a chart that have a tooltip.
const TOOLTIPS: usize = 24;

#[derive(Clone, Copy)]
pub(super) enum Unit {
    Seconds,
    /// So many to one unit of the search's scale.
    Cycles(f64),
}

impl Unit {
    pub(super) fn of(report: &TunedRegion, trace: &Trace) -> Self {
        report.original_cycles.map_or(Self::Seconds, |cycles| Self::Cycles(cycles / trace.original))
    }

    pub(super) fn spell(self, cost: f64) -> String {
        match self {
            Self::Seconds => seconds(cost),
            Self::Cycles(_) => large(cost) + " cycles",
        }
    }

    fn axis(self, costs: impl Iterator<Item = f64>) -> Axis<'static> {
        let scale = Scale::logarithmic(costs, [BOTTOM, TOP]);
        match self {
            Self::Seconds => Axis { scale, title: "rough time of a call (log scale)", spell: &seconds },
            Self::Cycles(_) => Axis { scale, title: "cycles of a call (log scale)", spell: &large },
        }
    }
}

/// A mark's class, shape and meaning.
pub(super) fn mark(setback: Setback) -> (&'static str, &'static str, &'static str) {
    match setback {
        Setback::TooSlow => ("setback", "m0-4 4 7h-8z", "too slow to finish"),
        Setback::Pruned => ("setback", "m-3-3 6 6m0-6-6 6", "ruled out by its code"),
        Setback::Refused => ("setback", "m-4 0h8", "refused"),
        Setback::Defect => ("defect", "m-3-3h6v6h-6z", "wrong or broken"),
    }
}

/// A variant that has a time.
struct Sample<'a> {
    /// Counts the evaluations, from 1.
    order: f64,
    cost: f64,
    code_bytes: f64,
    history: &'a History,
    attempt: &'a Attempt,
}

/// A region's searches, one after the other on one scale.
struct Course<'a> {
    unit: Unit,
    evaluations: usize,
    original: f64,
    samples: Vec<Sample<'a>>,
    setbacks: Vec<(f64, Setback)>,
    /// Its code size and cost.
    winner: Option<[f64; 2]>,
}

pub(super) fn curves(report: &TunedRegion, trace: &Trace) -> Markup {
    let course = Course::of(report, trace);
    html! {
        @if !course.samples.is_empty() || !course.setbacks.is_empty() {
            div.pair { (course.convergence()) @if !course.samples.is_empty() { (course.trade_off()) } }
        }
    }
}

impl<'a> Course<'a> {
    fn of(report: &TunedRegion, trace: &'a Trace) -> Self {
        let unit = Unit::of(report, trace);
        let factor = if let Unit::Cycles(factor) = unit { factor } else { 1.0 };
        let post_passes = trace.post_passes.iter().map(|post_passes| {
            let unfinished = post_passes
                .of_part(0)
                .find(|(point, _)| point.structure == 0 && point.coordinates.iter().all(|&at| at == 0));
            let unfinished = unfinished.and_then(|it| it.1.ok());
            let ratio = trace.search.winner.as_ref().zip(unfinished).map(|(winner, again)| winner.time / again);
            (post_passes, factor * ratio.unwrap_or(1.0))
        });
        let searches: Vec<_> = [(&trace.search, factor)].into_iter().chain(post_passes).collect();
        // The evaluations of a search that had to start again are counted, and not drawn.
        let drawn = searches.iter().flat_map(|(history, _)| &history.attempts).filter(|it| it.is_evaluation()).count();
        let mut evaluations = report.evaluations.saturating_sub(drawn);
        let (mut samples, mut setbacks, mut winner) = (Vec::new(), Vec::new(), None);
        for (history, factor) in searches {
            for attempt in history.attempts.iter().filter(|attempt| attempt.origin != Origin::Twin) {
                evaluations += usize::from(attempt.is_evaluation());
                let order = evaluations as f64 + if attempt.is_evaluation() { 0.0 } else { 0.5 };
                match &attempt.outcome {
                    AttemptOutcome::Timed { times, code_bytes } => {
                        let (cost, code_bytes) = (factor * times.iter().sum::<f64>(), *code_bytes as f64);
                        samples.push(Sample { order, cost, code_bytes, history, attempt });
                    }
                    AttemptOutcome::Untimed(Setback::Refused) => {}
                    AttemptOutcome::Untimed(setback) => setbacks.push((order, *setback)),
                }
            }
            winner = history.winner.as_ref().map(|it| [it.code_bytes as f64, factor * it.time]).or(winner);
        }
        Self { unit, evaluations, original: factor * trace.original, samples, setbacks, winner }
    }

    fn convergence(&self) -> Markup {
        let x = Axis { scale: Scale::counting(self.evaluations, [LEFT, RIGHT]), title: "evaluations", spell: &number };
        let y = self.unit.axis(self.samples.iter().map(|sample| sample.cost).chain([self.original]));
        let place = |sample: &Sample| [x.scale.at(sample.order), y.scale.at(sample.cost)];
        let records = records(self.samples.iter());
        let mut kinds: Vec<_> = self.setbacks.iter().map(|(_, setback)| *setback).collect();
        kinds.sort();
        kinds.dedup();
        let marks = html! {
            path.original d={ "M" (LEFT) " " (y.scale.at(self.original)) "H" (RIGHT) } {
                title { "the original: " (self.unit.spell(self.original)) }
            }
            @if !kinds.is_empty() { text.end x=(LEFT - 6.0) y="17" { "no time" } }
            @for &kind in &kinds {
                @let (class, shape, meaning) = mark(kind);
                @let own = self.setbacks.iter().filter(|(_, setback)| *setback == kind);
                g {
                    title { (own.clone().count()) " " (meaning) }
                    (crowd(class, shape, own.map(|(order, _)| [x.scale.at(*order), 13.0])))
                }
            }
            (self.dots(&records, &place))
        };
        let lines = [("best", DASH, "best so far"), ("original", DASH, "the original, timed apart")];
        html! {
            figure.convergence {
                figcaption { "Convergence" }
                (frame("convergence curve", &x, &y, marks))
                (legend(self.dot_legend().chain(lines).chain(kinds.into_iter().map(mark))))
            }
        }
    }

    fn trade_off(&self) -> Markup {
        let all = || self.samples.iter().map(|sample| [sample.code_bytes, sample.cost]).chain(self.winner);
        let scale = Scale::logarithmic(all().map(|[code_bytes, _]| code_bytes), [LEFT, RIGHT]);
        let x = Axis { scale, title: "machine code, without the guard (log scale)", spell: &bytes };
        let y = self.unit.axis(all().map(|[_, cost]| cost));
        let mut by_size: Vec<_> = self.samples.iter().collect();
        by_size.sort_by(|a, b| a.code_bytes.total_cmp(&b.code_bytes).then(a.cost.total_cmp(&b.cost)));
        let marks = html! {
            (self.dots(&records(by_size.into_iter()), &|it| [x.scale.at(it.code_bytes), y.scale.at(it.cost)]))
            @if let Some([code_bytes, cost]) = self.winner {
                path.winner d={ "M" (x.scale.at(code_bytes)) " " (y.scale.at(cost)) (DIAMOND) } {
                    title { "winner of the last races: " (self.unit.spell(cost)) ", " (bytes(code_bytes)) }
                }
            }
        };
        let winner = self.winner.map(|_| ("winner", DIAMOND, "winner of the last races"));
        html! {
            figure.trade-off {
                figcaption { @if let Unit::Seconds = self.unit { "Time" } @else { "Cycles" } " against code size" }
                (frame("time against code size", &x, &y, marks))
                (legend(self.dot_legend().chain([("best", DASH, "best within a size")]).chain(winner)))
            }
        }
    }

    /// Every sample, and a line through the `records`. Of many samples, only records have tooltips.
    fn dots(&self, records: &[&Sample], place: &dyn Fn(&Sample) -> [f64; 2]) -> Markup {
        let from = |origin| self.samples.iter().filter(move |sample| sample.attempt.origin == origin).map(place);
        let all: Vec<_> = self.samples.iter().collect();
        let notable = if all.len() <= TOOLTIPS { &all } else { records };
        html! {
            (crowd("dot recalled", DOT, from(Origin::Journal)))
            (crowd("dot", DOT, from(Origin::ThisRun)))
            (staircase(records.iter().map(|sample| place(sample))))
            @for sample in notable.iter().rev().take(TOOLTIPS) {
                @let [x, y] = place(sample);
                circle.tip cx=(x) cy=(y) r="6" { title { (self.tooltip(sample)) } }
            }
        }
    }

    fn dot_legend(&self) -> impl Iterator<Item = (&'static str, &'static str, &'static str)> {
        let kinds = [(Origin::ThisRun, "dot", "a variant"), (Origin::Journal, "dot recalled", "from the journal")];
        let present =
            kinds.into_iter().filter(|(origin, ..)| self.samples.iter().any(|it| it.attempt.origin == *origin));
        present.map(|(_, class, meaning)| (class, DOT, meaning))
    }

    fn tooltip(&self, Sample { order, cost, code_bytes, history, attempt }: &Sample) -> String {
        let mut text = format!("evaluation {order}: {}, {}", self.unit.spell(*cost), bytes(*code_bytes));
        if let [(part, point)] = &attempt.points[..] {
            let structure = &history.parts[*part][point.structure];
            text += &format!("\n{}", structure.description);
            let values = structure.axes.iter().zip(&point.coordinates);
            text.extend(values.map(|(axis, &at)| format!("\n{} = {}", axis.name, axis.values[at])));
        }
        text
    }
}

/// The samples that beat all before them.
fn records<'s, 'a>(samples: impl Iterator<Item = &'s Sample<'a>>) -> Vec<&'s Sample<'a>> {
    let mut records: Vec<&Sample> = Vec::new();
    for sample in samples {
        if records.last().is_none_or(|record| sample.cost < record.cost) {
            records.push(sample);
        }
    }
    records
}
