//! Finds a program's hot functions in its sources, and the regions that take their time.

use std::collections::{BTreeMap, HashMap, HashSet};

use nestune_harness::{Frame, Stack};
use nestune_transform::{Definition, Dialect, Step};

use super::baseline::{LEAST_SHARE, Reference};
use super::owners::{self, Owner};
use super::source_index::{SourceIndex, far_frames, near_frames};
use super::{Configuration, Running, Task};
use crate::analysis::Analysis;
use crate::report::Refusal;
use crate::{Error, Input};

/// In seconds. A shorter profile has too few samples to rank functions.
const SHORTEST_PROFILE: f64 = 0.02;
/// In seconds. A run this long does not lack work.
const LONG_RUN: f64 = 1.0;
/// A region with this fraction of the time makes its function hot, even if that time is in the functions that it calls.
const HOT_REGION: f64 = 0.02;

/// The steps for one region.
#[derive(Clone, PartialEq)]
pub(crate) struct Section {
    pub file: usize,
    pub region: usize,
    pub steps: Vec<Step>,
}

#[derive(Clone, Copy)]
pub(crate) struct HotRegion {
    pub file: usize,
    /// Among those of its file.
    pub index: usize,
    /// Of the program's time, with all that it calls.
    pub share: f64,
}

pub(crate) struct HotFunction {
    pub file: usize,
    pub definition: Definition,
    /// Of the program's time.
    pub share: f64,
    /// As the profile names them. `#line` can give a function several.
    places: Vec<String>,
    /// Its own, and those of the helpers that are inlined into it, which may be in other files.
    pub regions: Vec<HotRegion>,
    /// One for each rank, or none if it has no nest to transform.
    pub recipes: Vec<Vec<Section>>,
    /// The functions whose work its recipes take over, and whose time under it is therefore its own.
    pub absorbed: Vec<String>,
}

impl HotFunction {
    pub(crate) fn name(&self) -> &str {
        &self.definition.name
    }

    pub(crate) fn is(&self, frame: &Frame) -> bool {
        frame.function == self.name() && self.places.contains(&frame.file)
    }

    /// Without what has no meaning for this function, so that configurations which do the same to it are equal.
    pub(crate) fn fit(&self, Configuration { flags, recipe }: Configuration, dialect: Dialect) -> Configuration {
        let flags = self.definition.fit(flags.for_dialect(dialect));
        let sections = recipe.and_then(|rank| self.recipes.get(usize::from(rank))).filter(|it| !it.is_empty());
        Configuration { flags, recipe: (0..).zip(&self.recipes).find(|it| Some(it.1) == sections).map(|it| it.0) }
    }

    /// The position of the function that pays for a sample: the innermost, unless a caller absorbs it.
    pub(crate) fn charged(functions: &[Self], stack: &Stack) -> Option<usize> {
        let hot = stack.frames().filter_map(|frame| functions.iter().position(|function| function.is(frame)));
        hot.reduce(
            |inner, outer| {
                if functions[outer].absorbed.iter().any(|it| it == functions[inner].name()) { outer } else { inner }
            },
        )
    }
}

/// Hottest first, with the hot functions that cannot be changed. Fails unless there is one that can.
pub(super) fn find(
    input: &Input,
    running: &Running,
    task: Task,
    reference: &Reference,
    source_index: &SourceIndex,
) -> Result<(Vec<HotFunction>, Vec<Refusal>), Error> {
    let stands_apart = |frame: &Frame| {
        input.functions.contains(&frame.function)
            || source_index.find(frame).is_some_and(|(_, it)| it.is_stage && it.takes_attributes())
    };
    let stacks = &reference.stacks;
    let owners = owners::owners(stacks, |stack| owners::owner(stack, stands_apart));
    require_work(owners::total_seconds(&owners), reference, running)?;
    let total = stacks.iter().map(|stack| stack.seconds).sum::<f64>();
    let under_named: Vec<_> = stacks
        .iter()
        .filter(|stack| task == Task::Tune && stack.frames().any(|it| input.functions.contains(&it.function)))
        .collect();
    let callees = owners::owners(under_named, |stack| owners::owner(stack, stands_apart));
    let mut chosen: Vec<_> =
        chosen(&owners, input, running.cover, stacks)?.into_iter().map(|it| (it.frame, it.seconds)).collect();
    let callees = owners::covering(&callees, running.cover).iter().filter(|it| it.seconds >= LEAST_SHARE * total);
    chosen.extend(callees.filter(|it| !input.functions.contains(&it.frame.function)).map(|it| (it.frame, it.seconds)));
    chosen
        .retain(|(_, seconds)| task == Task::Explore || !input.functions.is_empty() || *seconds >= LEAST_SHARE * total);

    // A helper that is inlined in some callers, and hot by itself, is charged with its time in all of them.
    let is_chosen = |it: &Frame| chosen.iter().any(|(own, _)| (&own.function, &own.file) == (&it.function, &it.file));
    let regions = hosted_regions(stacks, source_index, |frame| stands_apart(frame) || is_chosen(frame));
    for (region, host) in &regions {
        let is_new = chosen.iter().all(|(frame, _)| (&frame.function, &frame.file) != (&host.function, &host.file));
        let is_wanted = input.functions.is_empty() || input.functions.contains(&host.function);
        if task == Task::Tune && is_wanted && region.share >= HOT_REGION && is_new {
            chosen.push((host, 0.0));
        }
    }

    let (mut functions, mut declined) = (Vec::<HotFunction>::new(), Vec::new());
    for (frame, seconds) in chosen {
        let Some((file, definition)) =
            source_index.find_definition(frame).filter(|(_, definition)| definition.takes_attributes())
        else {
            declined.push(source_index.refusal(frame, task));
            continue;
        };
        let known = functions.iter().position(|it| it.file == file && it.name() == definition.name);
        let at = known.unwrap_or_else(|| {
            let (definition, (places, regions, recipes, absorbed)) = (definition.clone(), Default::default());
            functions.push(HotFunction { file, definition, share: 0.0, places, regions, recipes, absorbed });
            functions.len() - 1
        });
        functions[at].share += seconds / total;
        functions[at].places.push(frame.file.clone());
    }
    for (region, host) in regions {
        functions.iter_mut().filter(|function| function.is(host)).for_each(|function| function.regions.push(region));
    }
    if functions.is_empty() {
        return Err(Error::NothingToTune { file: input.file.clone(), reasons: declined });
    }
    Ok((functions, declined))
}

/// Each region that has samples, with the function that is charged with most of them.
fn hosted_regions<'a>(
    stacks: &'a [Stack],
    source_index: &SourceIndex,
    stands_apart: impl Fn(&Frame) -> bool,
) -> Vec<(HotRegion, &'a Frame)> {
    let mut known = HashMap::new();
    // Each comes with whether it spans calls.
    let regions_at = |frame: &Frame| -> Vec<((usize, usize), bool)> {
        let Some((file, _)) = source_index.find(frame) else { return Vec::new() };
        let Ok(Analysis { program, .. }) = &source_index.analyses[file] else { return Vec::new() };
        let holds = |it| program.lines(it).contains(&frame.line) && it.name().function == frame.function;
        let first =
            |spans_calls: bool| program.regions().iter().position(|it| holds(it) && it.spans_calls() == spans_calls);
        [false, true].into_iter().filter_map(|spans_calls| Some(((file, first(spans_calls)?), spans_calls))).collect()
    };
    let (mut hosts, total) = (BTreeMap::<_, Vec<Owner>>::new(), stacks.iter().map(|stack| stack.seconds).sum::<f64>());
    for stack in stacks {
        // Under OpenMP a region is in two frames: that of its loop, and that of the call which starts the team.
        let mut counted = HashSet::new();
        let mut met = Vec::new();
        for (frame, is_near) in near_frames(stack).map(|it| (it, true)).chain(far_frames(stack).map(|it| (it, false))) {
            let regions = known.entry(frame).or_insert_with(|| regions_at(frame)).iter();
            let regions = regions.filter(|(region, spans_calls)| (is_near || *spans_calls) && counted.insert(*region));
            met.extend(regions.map(|(region, _)| (frame, *region)));
        }
        for (frame, region) in met {
            let call = stack.calls.iter().find(|call| call.contains(frame)).map_or(&[][..], |call| call);
            let mut outwards = call.iter().skip_while(|it| *it != frame);
            let Some(host) = outwards.find(|it| stands_apart(it)).or(call.last()) else { continue };
            let hosts = hosts.entry(region).or_default();
            match hosts.iter_mut().find(|it| (&it.frame.function, &it.frame.file) == (&host.function, &host.file)) {
                Some(known) => known.seconds += stack.seconds,
                None => hosts.push(Owner { frame: host, seconds: stack.seconds }),
            }
        }
    }
    let hosted = |((file, index), hosts): ((usize, usize), Vec<Owner<'a>>)| {
        let host = hosts.iter().max_by(|a, b| a.seconds.total_cmp(&b.seconds))?.frame;
        // The stacks of a team's other threads do not show who has started it.
        let analysis = source_index.analyses[file].as_ref().ok()?;
        let region = &analysis.program.regions()[index];
        let threads = if region.kernel().has_team { analysis.machine_for(region).resources.threads } else { 1 };
        Some((
            HotRegion { file, index, share: (f64::from(threads) * owners::total_seconds(&hosts) / total).min(1.0) },
            host,
        ))
    };
    hosts.into_iter().filter_map(hosted).collect()
}

/// `seconds` are those of the profile in the program's own sources.
fn require_work(seconds: f64, reference: &Reference, running: &Running) -> Result<(), Error> {
    if seconds >= SHORTEST_PROFILE {
        Ok(())
    } else if reference.first_run.seconds > LONG_RUN {
        let what = "spends next to no processor time in the files that were given".into();
        let help = "work in other processes, or in shared libraries, is out of reach; link the project's own libraries statically";
        Err(Error::Unsuitable { what, help: help.into() })
    } else {
        let what = format!("works for {:.0} ms, and a profile needs {:.0} ms", 1e3 * seconds, 1e3 * SHORTEST_PROFILE);
        Err(Error::Unsuitable { what, help: format!("give it more work: {}", running.input_help()) })
    }
}

fn chosen<'a, 'b>(
    owners: &'a [Owner<'b>],
    input: &Input,
    cover: f64,
    stacks: &[Stack],
) -> Result<Vec<&'a Owner<'b>>, Error> {
    if input.functions.is_empty() {
        return Ok(owners::covering(owners, cover).iter().collect());
    }
    let is_found = |name: &&String| stacks.iter().flat_map(Stack::frames).any(|frame| frame.function == **name);
    if let Some(name) = input.functions.iter().find(|name| !input.shares_options && !is_found(name)) {
        let hot: Vec<_> = owners::covering(owners, cover).iter().map(|it| format!("`{}`", it.frame.function)).collect();
        return Err(Error::Usage(format!("the profile has no function `{name}`; the time goes to {}", hot.join(", "))));
    }
    Ok(owners.iter().filter(|owner| input.functions.contains(&owner.frame.function)).collect())
}
