//! What each step does to the tree. No step asks whether it keeps the meaning.

use std::collections::BTreeSet;

use super::names::{arrays_named, arrays_within};
use super::{
    Leaf, LoopHeader, Node, Origin, Pack, Schedule, ScheduleError, Site, StepError, UnrollFactor, lanes, sites,
};
use crate::geometry::{Affine, Var};
use crate::model::{Kernel, LARGEST_COEFFICIENT};
use crate::recipe::{LoopName, Step};
use crate::settings::Settings;

pub(super) const DEEPEST_NEST: usize = 32;
/// The limit on copies of one statement, over all the loops around it.
pub(super) const MOST_COPIES: u64 = 256;
const PATH_OF_LOOPS: &str = "a site's path leads through loops to its leaf";

impl Schedule {
    /// Applies one step, without the legality check. After an error the schedule is of no further use.
    pub fn apply(&mut self, step: &Step, kernel: &Kernel, settings: Settings) -> Result<(), ScheduleError> {
        let done = self.rearrange(step, kernel, settings).and_then(|()| self.check_shape());
        done.map_err(|cause| ScheduleError::NotApplicable { step: Box::new(step.clone()), cause })
    }

    fn rearrange(&mut self, step: &Step, kernel: &Kernel, settings: Settings) -> Result<(), StepError> {
        match step {
            Step::At(statement) if *statement < kernel.statements.len() => self.focus = Some(*statement),
            Step::At(_) => return Err(StepError::PastLastStatement { count: kernel.statements.len() }),
            Step::Source(_) | Step::Assume(_) => {}
            Step::When(_) => return Err(StepError::VersionClause),
            Step::Interchange(first, second) => {
                let (statement, mut vars) = self.resolve(&[first, second])?;
                vars.sort_by_key(|&var| std::cmp::Reverse(self.depth(statement, var)));
                self.order(statement, &vars);
            }
            Step::Order(names) => {
                let (statement, vars) = self.resolve(&names.iter().collect::<Vec<_>>())?;
                self.order(statement, &vars);
            }
            Step::Tile(sizes) => {
                let (statement, vars) = self.resolve(&sizes.iter().map(|(name, _)| name).collect::<Vec<_>>())?;
                let top = vars.iter().map(|&var| self.depth(statement, var)).min().unwrap_or(0);
                for (place, (&var, (_, size))) in (top..).zip(vars.iter().zip(sizes)) {
                    let tiles = self.strip_mine(statement, var, *size);
                    self.move_outward(statement, tiles, place);
                }
            }
            Step::Block { name, size, inside, period, coordinates } => {
                self.block((name, *size), inside.as_ref(), *period, coordinates, kernel)?
            }
            Step::Fuse(coordinates) => self.fuse(coordinates, kernel)?,
            Step::Fold(word) => {
                for array in arrays_within(kernel, word)? {
                    self.folds.insert(
                        array,
                        kernel.intermediate_depth(array).ok_or_else(|| StepError::NotIntermediate(word.clone()))?,
                    );
                }
            }
            Step::Deinterleave(word) => {
                let arrays = arrays_within(kernel, word)?;
                if arrays.iter().any(|&array| kernel[array].member_dims().is_none()) {
                    return Err(StepError::NotInterleaved(word.clone()));
                }
                self.deinterleaved.extend(arrays);
            }
            Step::Scratch(bytes) => self.options.most_scratch = Some(*bytes),
            Step::Least(iterations) => self.options.least_iterations = *iterations,
            Step::Dense(percent) => self.options.least_density = Some(*percent),
            // The call site tests the size, so the tree does not change.
            Step::LeastSize(..) => {}
            Step::Align(name) => self.head_named(name)?.is_aligned = true,
            Step::Approximate => self.options.approximates = true,
            Step::Factors(limit) => self.options.factor_limit = Some(*limit),
            Step::Exact => self.options.is_exact = true,
            Step::Autovectorize => self.options.is_autovectorized = true,
            Step::Optimize(flags) => {
                self.options.flags = self.options.flags.union(*flags).ok_or(StepError::FlagAlreadySet)?;
            }
            Step::Prefetch(name, distance) => self.head_named(name)?.prefetch = Some(*distance),
            Step::Parallel(name, threads) => self.head_named(name)?.threads = *threads,
            Step::Split(name) => self.head_named(name)?.is_split = true,
            Step::Distribute(name) => {
                let (statement, vars) = self.resolve(&[name])?;
                self.replace(statement, vars[0], |head, body| {
                    body.into_iter().map(|node| Node::Loop(head.clone(), vec![node])).collect()
                });
            }
            Step::Sequence(statements) => self.sequence(statements)?,
            Step::Skew { skewed, by, factor } => {
                let (statement, vars) = self.resolve(&[skewed, by])?;
                if self.depth(statement, vars[1]) > self.depth(statement, vars[0]) {
                    return Err(StepError::SkewByInnerLoop { skewed: skewed.to_string(), by: by.to_string() });
                }
                let old = Affine::from(vars[0]) - Affine::from(vars[1]) * i64::from(*factor);
                for_each_leaf(self.loop_mut(statement, vars[0]).1, &mut |leaf| {
                    leaf.domain = leaf.domain.map(|constraint| constraint.replace(vars[0], &old));
                    leaf.counters.iter_mut().for_each(|(_, value)| *value = value.replace(vars[0], &old));
                });
            }
            Step::Unroll(name, factor) => self.set_unroll_factor(name, |unroll, _, _| match unroll {
                UnrollFactor::Unrolled(_) => Ok(UnrollFactor::Unrolled(*factor)),
                UnrollFactor::Lockstep { lanes, .. } => Ok(UnrollFactor::Lockstep { copies: *factor, lanes }),
            })?,
            Step::Jam(name, copies) => self.set_unroll_factor(name, |unroll, _, _| match unroll {
                UnrollFactor::PLAIN => Ok(UnrollFactor::Lockstep { copies: *copies, lanes: 1 }),
                UnrollFactor::Lockstep { lanes, .. } => Ok(UnrollFactor::Lockstep { copies: *copies, lanes }),
                UnrollFactor::Unrolled(_) => Err(StepError::AlreadyUnrolled),
            })?,
            Step::VectorizeSearches => self.options.vectorizes_searches = true,
            Step::Vectorize(name, given) => self.set_unroll_factor(name, |unroll, var, body| {
                let actions: Vec<_> = sites(body).iter().map(|site| site.leaf.action(kernel)).collect();
                let (UnrollFactor::Unrolled(copies) | UnrollFactor::Lockstep { copies, .. }) = unroll;
                // A mask needs at least a byte for each lane.
                let most = settings.isa.vector_bytes() as u32;
                let lanes = given.map_or_else(|| lanes(&actions, var, kernel, settings), |given| given.min(most));
                Ok(UnrollFactor::Lockstep { copies, lanes })
            })?,
            Step::Pack { array, before, along } => {
                let (statement, vars) =
                    self.resolve(&std::iter::once(before).chain(along).collect::<Vec<_>>()).or_else(
                        // `before` and `along` may be one loop.
                        |error| if along.as_ref() == Some(before) { self.resolve(&[before]) } else { Err(error) },
                    )?;
                let along = along.as_ref().and(vars.last().copied());
                let (head, body) = self.loop_mut(statement, vars[0]);
                let actions: Vec<_> = sites(body).iter().map(|site| site.leaf.action(kernel)).collect();
                let mut packs: Vec<_> =
                    arrays_named(kernel, array)?.into_iter().map(|array| Pack { array, along }).collect();
                packs.retain(|pack| actions.iter().flat_map(|action| action.reads()).any(|read| pack.covers(read)));
                if packs.is_empty() {
                    return Err(StepError::NothingToPack { before: before.to_string(), array: array.clone() });
                }
                head.packs.extend(packs);
            }
            Step::Pad(word, elements) => {
                for array in arrays_named(kernel, word)? {
                    if kernel[array].dims.len() < 2 {
                        return Err(StepError::NothingToPad(word.clone()));
                    }
                    self.pads.retain(|(padded, _)| *padded != array);
                    self.pads.push((array, *elements));
                }
            }
        }
        Ok(())
    }

    fn check_shape(&self) -> Result<(), StepError> {
        for site in sites(&self.body) {
            let copies = site.loops.iter().map(|head| match head.unroll {
                UnrollFactor::Unrolled(copies) | UnrollFactor::Lockstep { copies, .. } => u64::from(copies),
            });
            let terms = site.leaf.domain.constraints().iter().chain(site.leaf.counters.iter().map(|(_, value)| value));
            let in_lockstep = site.loops.iter().skip_while(|head| head.unroll.width() == 1).skip(1);
            let cause = if site.loops.len() > DEEPEST_NEST {
                StepError::TooDeep
            } else if copies.fold(1, u64::saturating_mul) > MOST_COPIES {
                StepError::TooManyCopies { statement: site.leaf.statement }
            } else if terms.flat_map(Affine::terms).any(|(_, coefficient)| coefficient.abs() > LARGEST_COEFFICIENT) {
                StepError::BoundsOverflow
            } else if site.loops.iter().filter(|head| head.unroll.is_vector()).count() > 1 {
                StepError::NestedVectorLoops
            } else if site.loops.iter().filter(|head| head.threads > 1).count() > 1 {
                StepError::NestedParallelLoops
            } else if site
                .loops
                .iter()
                .skip_while(|head| head.unroll == UnrollFactor::PLAIN)
                .any(|head| head.threads > 1)
            {
                StepError::UnrolledParallelLoop
            } else if in_lockstep.into_iter().any(|head| !head.packs.is_empty()) {
                StepError::PackInLockstep
            } else {
                continue;
            };
            return Err(cause);
        }
        Ok(())
    }

    /// The site of a statement that [`Self::resolve`] has given.
    pub(super) fn resolved_site(&self, statement: usize) -> Site<'_> {
        self.site(statement).expect("no step removes a statement")
    }

    pub(super) fn loop_around(&self, statement: usize, name: &LoopName) -> Result<Var, StepError> {
        Ok(self.resolve(&[&LoopName { around: Some(statement), ..name.clone() }])?.1[0])
    }

    /// The variables of the loops around a statement, outermost first.
    fn nesting(&self, statement: usize) -> Vec<Var> {
        self.resolved_site(statement).loops.iter().map(|head| head.var).collect()
    }

    pub(super) fn depth(&self, statement: usize, var: Var) -> usize {
        self.nesting(statement).iter().position(|&known| known == var).expect("a resolved loop is around its statement")
    }

    /// The body that holds a loop, and the loop's place in it.
    pub(super) fn parent_body(&mut self, statement: usize, var: Var) -> (&mut Vec<Node>, usize) {
        let (path, depth) = (self.resolved_site(statement).path, self.depth(statement, var));
        let mut nodes = &mut self.body;
        for &place in &path[..depth] {
            let Node::Loop(_, body) = &mut nodes[place] else { unreachable!("{PATH_OF_LOOPS}") };
            nodes = body;
        }
        (nodes, path[depth])
    }

    pub(super) fn loop_mut(&mut self, statement: usize, var: Var) -> (&mut LoopHeader, &mut Vec<Node>) {
        let (nodes, place) = self.parent_body(statement, var);
        let Node::Loop(head, body) = &mut nodes[place] else { unreachable!("{PATH_OF_LOOPS}") };
        (head, body)
    }

    fn head_named(&mut self, name: &LoopName) -> Result<&mut LoopHeader, StepError> {
        let (statement, vars) = self.resolve(&[name])?;
        Ok(self.loop_mut(statement, vars[0]).0)
    }

    fn replace(&mut self, statement: usize, var: Var, change: impl FnOnce(LoopHeader, Vec<Node>) -> Vec<Node>) {
        let (nodes, place) = self.parent_body(statement, var);
        let Node::Loop(head, body) = nodes.remove(place) else { unreachable!("{PATH_OF_LOOPS}") };
        nodes.splice(place..place, change(head, body));
    }

    fn set_unroll_factor(
        &mut self,
        name: &LoopName,
        change: impl FnOnce(UnrollFactor, Var, &[Node]) -> Result<UnrollFactor, StepError>,
    ) -> Result<(), StepError> {
        let (statement, vars) = self.resolve(&[name])?;
        let (head, body) = self.loop_mut(statement, vars[0]);
        let unroll = change(head.unroll, head.var, body)?;
        head.unroll =
            if unroll == (UnrollFactor::Lockstep { copies: 1, lanes: 1 }) { UnrollFactor::PLAIN } else { unroll };
        Ok(())
    }

    /// Puts `vars`, in that order, into the places that they now hold between them.
    fn order(&mut self, statement: usize, vars: &[Var]) {
        let mut wanted = vars.iter();
        for (place, var) in self.nesting(statement).into_iter().enumerate() {
            let var =
                if vars.contains(&var) { *wanted.next().expect("each loop has one place in the nest") } else { var };
            self.move_outward(statement, var, place);
        }
    }

    /// Puts some statements, in that order, into the places that they now hold between them.
    fn sequence(&mut self, statements: &[usize]) -> Result<(), StepError> {
        let first = statements[0];
        let innermost = self.site(first).and_then(|site| Some(site.loops.last()?.var)).ok_or(StepError::NotOneBody)?;
        let body = self.loop_mut(first, innermost).1;
        let place = |&statement: &usize| {
            body.iter().position(|node| matches!(node, Node::Leaf(it) if it.statement == statement))
        };
        let places: Vec<usize> = statements.iter().map(place).collect::<Option<_>>().ok_or(StepError::NotOneBody)?;
        let (moved, in_order): (Vec<_>, BTreeSet<_>) = places.iter().map(|&place| (body[place].clone(), place)).unzip();
        if in_order.len() < places.len() {
            return Err(StepError::NotOneBody);
        }
        in_order.into_iter().zip(moved).for_each(|(place, node)| body[place] = node);
        Ok(())
    }

    /// Moves a loop outwards to `place`. Each loop that it passes is distributed, but only as far as it has to be.
    fn move_outward(&mut self, statement: usize, var: Var, place: usize) {
        for depth in (place..self.depth(statement, var)).rev() {
            let site = self.resolved_site(statement);
            let (passed, inner_place) = (site.loops[depth].var, site.path[depth + 1]);
            self.replace(statement, passed, |outer, mut before| {
                let after = before.split_off(inner_place + 1);
                let Some(Node::Loop(inner, body)) = before.pop() else { unreachable!("{PATH_OF_LOOPS}") };
                let swapped = Node::Loop(inner, vec![Node::Loop(outer.clone(), body)]);
                let rest = |body: Vec<Node>| (!body.is_empty()).then(|| Node::Loop(outer.clone(), body));
                [rest(before), Some(swapped), rest(after)].into_iter().flatten().collect()
            });
        }
    }

    /// Puts a loop over tiles of `size` iterations just outside a loop, and gives its variable.
    fn strip_mine(&mut self, statement: usize, var: Var, size: u32) -> Var {
        let tiles = Var::Loop(self.loop_vars);
        self.loop_vars += 1;
        let counter = self.loop_mut(statement, var).0.name.counter.clone();
        let depth = self.depth(statement, var);
        let own = self.resolved_site(statement).path[..=depth].to_vec();
        let related =
            sites(&self.body).into_iter().filter(|site| site.path.starts_with(&own)).flat_map(|site| site.loops);
        let level =
            1 + related.filter(|head| head.name.counter == counter).map(|head| head.name.level).max().unwrap_or(0);
        self.replace(statement, var, |head, mut body| {
            let offset = Affine::from(var) - Affine::from(tiles) * i64::from(size);
            let inside = [offset.clone(), -offset + (i64::from(size) - 1)];
            for_each_leaf(&mut body, &mut |leaf| leaf.domain = leaf.domain.with_all(inside.clone()));
            let name = LoopName { counter, level, around: None };
            let outer = LoopHeader::plain(tiles, name, Origin::Tiles(var));
            vec![Node::Loop(outer, vec![Node::Loop(head, body)])]
        });
        tiles
    }
}

pub(super) fn for_each_leaf(nodes: &mut [Node], change: &mut dyn FnMut(&mut Leaf)) {
    for node in nodes {
        match node {
            Node::Loop(_, body) => for_each_leaf(body, change),
            Node::Leaf(leaf) => change(leaf),
        }
    }
}
