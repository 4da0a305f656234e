//! Finds runs of like groups of statements: groups that differ only in their own temporaries, and in subscripts that
//! move by constants.

use std::collections::BTreeMap;
use std::ops::Range;

use super::inner_loop::InnerLoop;
use crate::geometry::Var;
use crate::model::{Action, ArrayId, Element, Elements, Index, Kernel};

/// The most statements in a group.
const LONGEST_GROUP: usize = 16;

pub struct Run {
    /// What each group does, in terms of its number in the run.
    pub actions: Vec<Action>,
    /// The temporaries of the first group, which stand for those of each.
    pub temporaries: Vec<ArrayId>,
    pub groups: usize,
}

impl Run {
    /// The number of statements in the run.
    pub fn length(&self) -> usize {
        self.groups * self.actions.len()
    }

    /// Actions to put in the place of the run's: the first do the work, and the others are empty.
    pub fn padded(&self, actions: impl Iterator<Item = Action>) -> Vec<Action> {
        actions.chain(std::iter::repeat(Action::sequence(Vec::new()))).take(self.length()).collect()
    }
}

pub struct RunFinder<'a> {
    kernel: &'a Kernel,
    actions: &'a [Action],
    /// The number of values in each action, which like ones share.
    sizes: Vec<usize>,
    /// For each scalar that is private to an iteration, the actions from its first use to its last.
    lifetimes: BTreeMap<ArrayId, Range<usize>>,
}

impl<'a> RunFinder<'a> {
    pub fn new(kernel: &'a Kernel, body: &'a InnerLoop) -> Self {
        let mut lifetimes = BTreeMap::new();
        for (at, action) in body.actions.iter().enumerate() {
            for element in
                action.elements().filter(|it| kernel[it.array].is_local_scalar() && it.mentions(body.counter))
            {
                lifetimes.entry(element.array).or_insert(at..at).end = at + 1;
            }
        }
        let sizes = body.actions.iter().map(|action| action.values().len()).collect();
        Self { kernel, actions: &body.actions, sizes, lifetimes }
    }

    /// The runs from the action at `start`, those of the shortest groups first. `number` stands for a group's number.
    pub fn runs(&self, start: usize, number: Var) -> impl Iterator<Item = Run> {
        let longest = LONGEST_GROUP.min((self.actions.len() - start) / 2);
        let may_repeat = move |&period: &usize| self.sizes[start..][..period] == self.sizes[start + period..][..period];
        (1..=longest).filter(may_repeat).filter_map(move |period| self.run(start, period, number))
    }

    fn run(&self, start: usize, period: usize, number: Var) -> Option<Run> {
        let temporaries = self.temporaries(start..start + period);
        let group = |at: usize| self.renamed(start + at * period..start + (at + 1) * period, &temporaries);
        let (first, second) = (group(0)?, group(1)?);
        let mut steps = offsets(&second).into_iter().zip(offsets(&first)).map(|(to, from)| to.saturating_sub(from));
        let mut moving = Elements(|Element { array, subscripts }| {
            let moved = subscripts.into_iter().map(|it| it + Index::from(number) * steps.next().unwrap_or(0));
            Element { array, subscripts: moved.collect() }
        });
        let actions: Vec<_> = first.iter().map(|action| action.rewrite(&mut moving)).collect();
        let instance = |at: usize| {
            actions.iter().map(|it| it.substitute(&|var| (var == number).then(|| Index::from(at as i64)))).collect()
        };
        let groups = (0..).take_while(|&at| group(at) == Some(instance(at))).count();
        (groups > 1).then_some(Run { actions, temporaries, groups })
    }

    /// The temporaries that only a group uses, in the order in which it first writes them.
    fn temporaries(&self, group: Range<usize>) -> Vec<ArrayId> {
        let is_own =
            |array| self.lifetimes.get(&array).is_some_and(|it| group.start <= it.start && it.end <= group.end);
        let mut own = Vec::new();
        for target in self.actions[group.clone()].iter().flat_map(Action::writes) {
            if is_own(target.array) && !own.contains(&target.array) {
                own.push(target.array);
            }
        }
        own
    }

    /// A group's actions with `wanted` in the place of its temporaries. `None` if it is past the end, or they differ.
    fn renamed(&self, group: Range<usize>, wanted: &[ArrayId]) -> Option<Vec<Action>> {
        let (actions, own) = (self.actions.get(group.clone())?, self.temporaries(group));
        let [own_types, wanted_types] = [&own[..], wanted].map(|it| it.iter().map(|&it| self.kernel[it].element));
        let mut renaming = Elements(|element: Element| match own.iter().position(|&array| array == element.array) {
            Some(at) => Element { array: wanted[at], ..element },
            None => element,
        });
        own_types.eq(wanted_types).then(|| actions.iter().map(|action| action.rewrite(&mut renaming)).collect())
    }
}

/// The constant term of each subscript, in the order in which a rewrite meets them.
fn offsets(actions: &[Action]) -> Vec<i64> {
    let mut offsets = Vec::new();
    for action in actions {
        action.rewrite(&mut Elements(|element: Element| {
            offsets.extend(element.subscripts.iter().map(Index::constant_term));
            element
        }));
    }
    offsets
}
