//! Reports as lines for people.

use std::time::Duration;

use indicatif::{HumanBytes, HumanCount};
use nestune_tuner::{
    Applied, Arithmetic, Explanation, RegionExplanation, StructureExplanation, Tuned, TunedRegion, Variants,
};

pub fn tuned(tuned: &Tuned) -> Vec<String> {
    let mut lines: Vec<_> = tuned.regions.iter().flat_map(tuned_region).collect();
    let reused = if tuned.reused > 0 { format!(" ({} from the journal)", tuned.reused) } else { String::new() };
    let evaluations = count(tuned.evaluations as u64, "evaluation");
    lines.push(format!("{evaluations}{reused} in {:.1} s; {}", tuned.seconds, arithmetic(&tuned.arithmetic)));
    if tuned.changed {
        lines.push(format!("checked against the original: {}", tuned.check));
    }
    if !tuned.defects.is_empty() {
        lines.push(format!("{} discarded because of a BUG: see above", count(tuned.defects.len() as u64, "variant")));
    }
    let verdict = if tuned.changed { format!("speedup {}", tuned.speedup) } else { "no gain, so unchanged".into() };
    lines.push(format!("wrote {}: {verdict}", tuned.output.display()));
    lines
}

fn tuned_region(region: &TunedRegion) -> [String; 3] {
    let TunedRegion { place, name, recipe, stop, .. } = region;
    let time = |seconds: f64| format!("{:.1?}", Duration::try_from_secs_f64(seconds).unwrap_or_default());
    let before = time(region.original_seconds);
    let [result, detail] = match region.speedup {
        Some(speedup) if region.changed => {
            let after = time(region.original_seconds / speedup.estimate);
            [format!("{before} -> {after}, {speedup}"), format!("recipe: {recipe}")]
        }
        _ => [format!("{before}, no gain"), region.reason.clone().unwrap_or_default()],
    };
    [format!("{place}: {name}: {result}"), format!("  {detail}"), format!("  the search ended because {stop}")]
}

pub fn applied(applied: &Applied) -> Vec<String> {
    let unchanged = if applied.changed { "" } else { ", unchanged" };
    vec![format!("wrote {}{unchanged}", applied.output.display()), format!("  recipe: {}", applied.recipe)]
}

pub fn variants(drawn: &Variants) -> Vec<String> {
    drawn.variants.iter().map(|variant| format!("{}: {}", variant.output.display(), variant.recipe)).collect()
}

pub fn explanation(explanation: &Explanation) -> Vec<String> {
    let caches = (1..).zip(&explanation.caches).map(|(level, cache)| {
        format!("L{level} {} in {} ways of {}-byte lines", HumanBytes(cache.bytes as u64), cache.ways, cache.line)
    });
    let mut lines = vec![arithmetic(&explanation.arithmetic), caches.collect::<Vec<_>>().join("; ")];
    for region in &explanation.regions {
        lines.extend([String::new(), format!("{}: region {}", region.place, region.name)]);
        lines.extend(indented(region_explanation(region)));
    }
    if !explanation.declined.is_empty() {
        lines.push(String::new());
        lines.extend(section("left alone", explanation.declined.iter().map(ToString::to_string).collect()));
    }
    lines
}

fn region_explanation(region: &RegionExplanation) -> Vec<String> {
    let mut lines = section("loops", region.outline.clone());
    lines.extend(section("dependences", region.dependences.clone()));
    lines.extend(section("assumptions, tested at run time", region.assumptions.clone()));
    for (number, structures) in (1..).zip(&region.parts) {
        let part = if region.parts.len() > 1 { format!(" of part {number}") } else { String::new() };
        let points = structures.iter().fold(0, |points: u64, structure| points.saturating_add(structure.points));
        let title =
            format!("space{part}, {} in {}", count(points, "point"), count(structures.len() as u64, "structure"));
        let mut body: Vec<_> = structures.iter().flat_map(structure).collect();
        let first = structures.first().and_then(|structure| structure.proposals.first());
        body.extend(first.map(|proposal| format!("tried first: {}", proposal.recipe)));
        lines.extend(section(&title, body));
    }
    lines.extend(region.unverifiable.iter().map(|refusal| format!("`tune` leaves it alone: {refusal}")));
    lines
}

fn structure(structure: &StructureExplanation) -> Vec<String> {
    let mut lines = vec![structure.description.clone()];
    if structure.axes.is_empty() {
        return lines;
    }
    let ranges = structure.axes.iter().map(|axis| match axis.values[..] {
        [first, .., last] => format!("{} {first}..{last}", axis.name),
        _ => format!("{} {}", axis.name, axis.values.first().unwrap_or(&0)),
    });
    lines.push(format!("  {}: {}", count(structure.points, "point"), ranges.collect::<Vec<_>>().join(", ")));
    for proposal in &structure.proposals {
        let values = structure.axes.iter().zip(&proposal.values).map(|(axis, value)| format!("{} {value}", axis.name));
        lines.push(format!("  {} proposes {}", proposal.model, values.collect::<Vec<_>>().join(", ")));
    }
    lines
}

fn arithmetic(Arithmetic { target, fp, flags_fuse, threads }: &Arithmetic) -> String {
    let why = if *flags_fuse { " (these compiler flags already fuse multiply-adds)" } else { "" };
    let threads = if *threads > 1 { format!(", {threads} threads (build with -fopenmp)") } else { String::new() };
    format!("target {target}, fp {fp}{why}{threads}")
}

fn section(title: &str, body: Vec<String>) -> Vec<String> {
    if body.is_empty() {
        return vec![format!("{title}: none")];
    }
    [format!("{title}:")].into_iter().chain(indented(body)).collect()
}

fn indented(lines: Vec<String>) -> impl Iterator<Item = String> {
    lines.into_iter().map(|line| format!("  {}", line.replace('\n', "\n  ")))
}

fn count(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(number), if number == 1 { "" } else { "s" })
}
