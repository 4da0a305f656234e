//! Reports as lines for people.

use std::time::Duration;

use indicatif::{HumanBytes, HumanCount};
use nestune_tuner::{
    Applied, Arithmetic, CodeSize, Evaluation, Explanation, Explored, ExploredFunction, GeneratedExplanation, Node,
    RegionExplanation, Remark, Replayed, Round, StructureExplanation, Swept, Trained, Tuned, TunedRegion, Variants,
};

/// The trade between size and time is shown to those who care about size.
pub fn tuned(tuned: &Tuned, code_size: CodeSize) -> Vec<String> {
    let front = |region| front(region).filter(|_| code_size != CodeSize::default());
    let mut lines: Vec<_> =
        tuned.regions.iter().flat_map(|region| tuned_region(region, tuned).into_iter().chain(front(region))).collect();
    let evaluations = count(tuned.evaluations as u64, "evaluation") + &reused(tuned.reused);
    let pruned =
        if tuned.pruned > 0 { format!(", {} more ruled out by their code,", tuned.pruned) } else { String::new() };
    lines.push(format!("{evaluations}{pruned} in {:.1} s; {}", tuned.seconds, arithmetic(&tuned.arithmetic)));
    lines.extend(tuned.added_code_bytes.map(|bytes| format!("added {} of machine code", count(bytes, "byte"))));
    if tuned.changed {
        lines.push(format!("checked against the original: {}", tuned.check));
    }
    if !tuned.defects.is_empty() {
        lines.push(format!("{} discarded because of a BUG: see above", count(tuned.defects.len() as u64, "variant")));
    }
    lines.extend(tuned.report.iter().map(|page| format!("report: {}", page.display())));
    let verdict = match tuned.program_speedup {
        _ if !tuned.changed => "no gain, so unchanged".into(),
        Some(speedup) => format!("speedup {speedup} of the whole program"),
        None => format!("speedup {}", tuned.speedup),
    };
    lines.push(format!("wrote {}: {verdict}", tuned.output.display()));
    lines
}

fn tuned_region(region: &TunedRegion, tuned: &Tuned) -> Vec<String> {
    let TunedRegion { place, name, recipe, stop, .. } = region;
    let cost = |speedup: f64| match region.original_cycles {
        Some(cycles) => count((cycles / speedup).round() as u64, "cycle"),
        None => time(region.original_seconds / speedup),
    };
    let [result, detail] = match region.speedup {
        Some(speedup) if region.changed => {
            [format!("{} -> {}, {speedup}", cost(1.0), cost(speedup.estimate)), format!("recipe: {recipe}")]
        }
        _ => [format!("{}, no gain", cost(1.0)), region.reason.clone().unwrap_or_default()],
    };
    let has_versions = tuned.regions.iter().any(|other| other.sizes != region.sizes);
    let sizes: String =
        region.sizes.iter().filter(|_| has_versions).map(|(name, value)| format!(" {name}={value}")).collect();
    let mut lines = vec![format!("{place}: {name}{sizes}: {result}"), format!("  {detail}")];
    lines.extend(remarks(&region.remarks));
    lines.push(format!("  the search ended because {stop}"));
    lines
}

fn remarks(remarks: &[Remark]) -> impl Iterator<Item = String> {
    remarks.iter().map(|remark| format!("  remark: {remark}"))
}

fn front(region: &TunedRegion) -> Option<String> {
    let points = region.front.iter().map(|it| format!("{} at {:.2}x", HumanBytes(it.code_bytes), it.relative_time));
    (region.front.len() > 1).then(|| format!("  code size against time: {}", points.collect::<Vec<_>>().join(", ")))
}

pub fn explored(explored: &Explored) -> Vec<String> {
    let judged = if explored.evaluation == Evaluation::Timed { "timed" } else { "estimated" };
    let function = |function: &ExploredFunction| {
        let ExploredFunction { place, proposed, configuration, expected_speedup, .. } = function;
        let sampled = function.sampled_speedup.map_or("it failed".into(), |speedup| format!("{speedup:.2}x"));
        let figures = format!("{judged} at {expected_speedup:.2}x, and then {sampled}");
        let result = match () {
            () if *proposed == Default::default() => "unchanged".into(),
            () if proposed == configuration => format!("{configuration} ({figures})"),
            () => format!("unchanged ({proposed} was {figures})"),
        };
        format!("{place}: {}, {:.0}% of the time: {result}", place.function, 100.0 * function.share)
    };
    let mut lines: Vec<_> = explored.functions.iter().map(function).collect();
    let most = explored.functions.iter().map(|function| function.compilations).max().unwrap_or(0);
    let settings = explored.arithmetic.as_ref().map(arithmetic).unwrap_or_default();
    lines.push(format!(
        "up to {} of each function {judged} in {:.1} s; {settings}",
        count(most as u64, "version"),
        explored.seconds
    ));
    let verdict = match &explored.reason {
        Some(reason) => format!("no gain, so unchanged: {reason}"),
        None => {
            lines.push("checked against the original: the same standard output, files and exit status".into());
            let (before, speedup) = (explored.original_seconds, explored.speedup);
            format!("{} -> {}, speedup {speedup}", time(before), time(before / speedup.estimate))
        }
    };
    lines.push(format!(
        "wrote {} to {}: {verdict}",
        count(explored.files.len() as u64, "file"),
        explored.output.display()
    ));
    lines
}

pub fn trained(Trained { output, rounds, reused: recalled, tree }: &Trained) -> Vec<String> {
    let round = |(number, round): (usize, &Round)| {
        format!("round {number}: kept {} of {}, which give {:.3}x", round.kept.len(), round.candidates, round.speedup)
    };
    let mut lines: Vec<_> = (1..).zip(rounds).map(round).collect();
    lines.extend(section("tree", nodes(&tree.children)));
    lines.extend(tree.estimator.map(|it| {
        format!(
            "estimator: cycles {}, instruction cache {}, loads {}, mispredictions {}; load latency {}",
            it.cycles, it.instruction_cache, it.loads, it.mispredictions, it.load_latency
        )
    }));
    let (functions, programs) = (tree.trained.functions as u64, tree.trained.programs as u64);
    let (functions, programs) = (count(functions, "function"), count(programs, "program"));
    lines.push(format!("wrote {}, from the times of {functions} in {programs}{}", output.display(), reused(*recalled)));
    lines
}

fn nodes(level: &[Node]) -> Vec<String> {
    level
        .iter()
        .flat_map(|node| [node.configuration.to_string()].into_iter().chain(indented(nodes(&node.children))))
        .collect()
}

pub fn swept(swept: &Swept) -> Vec<String> {
    let ending = match swept.noise_floor {
        _ if !swept.complete => "it is unfinished, and the same command goes on".into(),
        Some(floor) => format!("noise floor {}", percent(floor)),
        None => "the noise could not be measured".into(),
    };
    vec![
        format!("best: {}", time(swept.best_seconds)),
        format!("  recipe: {}", swept.best_recipe),
        format!(
            "wrote {}: {}{}; {ending}",
            swept.output.display(),
            count(swept.points as u64, "point"),
            reused(swept.reused)
        ),
    ]
}

pub fn replayed(replayed: &Replayed) -> Vec<String> {
    let Replayed { strategy, points, runs, evaluations, curve, .. } = replayed;
    let seeds = if replayed.seeded { "" } else { " without the models' seeds" };
    let mut lines = vec![
        format!("{strategy}{seeds} on {}, {}", count(*points as u64, "point"), count(*runs as u64, "run")),
        "evaluations  above the minimum: median  90th percentile".into(),
    ];
    let is_round = |after: usize| [1, 2, 5].iter().any(|digit| after == digit * 10usize.pow(after.ilog10()));
    let shown = (1..).zip(curve).filter(|(after, _)| is_round(*after) || after == evaluations);
    lines
        .extend(shown.map(|(after, gap)| format!("{after:11}  {:>25}  {:>15}", percent(gap.median), percent(gap.p90))));
    lines.push(match replayed.evaluations_to_5_percent {
        Some(after) => format!("the median run is within 5% after {}", count(after as u64, "evaluation")),
        None => format!("the median run does not get within 5% in {}", count(*evaluations as u64, "evaluation")),
    });
    lines.extend(replayed.noise_floor.map(|floor| format!("the landscape's noise floor is {}", percent(floor))));
    lines
}

pub fn applied(applied: &Applied) -> Vec<String> {
    let unchanged = if applied.changed { "" } else { ", unchanged" };
    let lines = [format!("wrote {}{unchanged}", applied.output.display()), format!("  recipe: {}", applied.recipe)];
    lines.into_iter().chain(remarks(&applied.remarks)).collect()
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
    lines.extend(region.warning.iter().map(|warning| format!("warning: {warning}")));
    if !region.versions.is_empty() {
        lines.extend(section("versions for likely calls", region.versions.clone()));
    }
    for (number, structures) in (1..).zip(&region.parts).filter(|(_, structures)| !structures.is_empty()) {
        let part = if region.parts.len() > 1 { format!(" of part {number}") } else { String::new() };
        let points = structures.iter().fold(0, |points: u64, structure| points.saturating_add(structure.points));
        let title =
            format!("space{part}, {} in {}", count(points, "point"), count(structures.len() as u64, "structure"));
        let mut body: Vec<_> = structures.iter().flat_map(structure).collect();
        let first = structures.first().and_then(|structure| structure.proposals.first());
        body.extend(first.map(|proposal| format!("tried first: {}", proposal.recipe)));
        lines.extend(section(&title, body));
    }
    if let Some(GeneratedExplanation { recipe, remarks, ir }) = &region.generated {
        lines.push(format!("with the recipe {recipe}"));
        lines.extend(indented(section("remarks", remarks.iter().map(ToString::to_string).collect())));
        lines.extend(indented(ir.iter().flat_map(|text| section("IR", vec![text.trim_end().into()])).collect()));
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

fn arithmetic(all @ Arithmetic { target, fp, threads, .. }: &Arithmetic) -> String {
    let why = all.reason().map(|reason| format!(" ({reason})")).unwrap_or_default();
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

pub fn time(seconds: f64) -> String {
    format!("{:.1?}", Duration::try_from_secs_f64(seconds).unwrap_or_default())
}

fn percent(fraction: f64) -> String {
    if fraction.is_finite() { format!("{:.1}%", 100.0 * fraction) } else { "no time".into() }
}

fn reused(number: usize) -> String {
    if number > 0 { format!(" ({} from the journal)", HumanCount(number as u64)) } else { String::new() }
}
