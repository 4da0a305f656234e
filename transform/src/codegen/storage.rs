//! Gives each temporary as much storage as the schedule needs, and no more.
//!
//! ```text
//! for i { t[i] = a[i]; b[i] = t[i] }  =>  for i { declare t; t[] = a[i]; b[i] = t[] }
//! ```
//!
//! The model has one instance for each iteration that it is private to. Instances whose uses all fall in one iteration
//! of a loop share that loop's storage: so a scalar stays a scalar, or becomes a register tile, or a tile's buffer.
//! Each element of a folded array is an instance, so that array becomes a window, or a scalar too.

use std::collections::{BTreeMap, HashMap};

use super::Error;
use super::buffers::{Place, Storage, Window};
use super::lowering::Lowering;
use crate::geometry::{Affine, Polyhedron, Var};
use crate::ir::group_start;
use crate::model::{Action, ArrayId, Dim, Element, Elements, Index, LaneWidth, NARROW_WIDTHS, Retyping};
use crate::schedule::{LoopHeader, Origin, Site, in_same_iteration};

/// A statement's use of one instance.
struct Use<'a> {
    site: &'a Site<'a>,
    instance: Vec<Affine>,
    /// The iterations in which the instance has this form.
    iterations: Polyhedron,
}

/// One dimension of a temporary's storage.
struct StoredDim {
    /// The subscript that it comes from; none for the iterations of a group.
    source: Option<usize>,
    shift: Index,
    extent: Index,
}

/// Where a temporary's elements go.
enum Placement {
    /// Into the array in memory that the temporary stands for, without the subscripts of its instance.
    Workspace {
        array: ArrayId,
        private: usize,
    },
    Buffer(Vec<StoredDim>),
}

pub fn run(lowering: &mut Lowering) -> Result<(), Error> {
    lowering.narrow_temporaries();
    // The legality check has refused any shared store, unless a test skipped it on purpose.
    let mut private = lowering.schedule.private_arrays(lowering.kernel, &lowering.sites).unwrap_or_default();
    for (&array, &depth) in &lowering.schedule.folds {
        let buffer = lowering.fold(array, depth);
        private.extend(private.get(&array).map(|&depth| (buffer, depth)));
    }
    let mut placements = HashMap::new();
    for (array, elements) in lowering.elements_of_temporaries() {
        let placement = lowering.place_temporary(array, &elements, private.get(&array).copied().unwrap_or(0));
        placements.insert(array, placement.ok_or_else(|| Error::UnknownSize(lowering.buffers[array].name.clone()))?);
    }
    let mut placed = Elements(|element: Element| match placements.get(&element.array) {
        Some(placement) => placement.of(&element),
        None => element,
    });
    let has_temporary = |action: &&mut Action| action.elements().any(|it| placements.contains_key(&it.array));
    lowering.actions.iter_mut().filter(has_temporary).for_each(|action| *action = action.rewrite(&mut placed));
    Ok(())
}

impl Placement {
    fn of(&self, Element { array, subscripts }: &Element) -> Element {
        let subscript =
            |dim: &StoredDim| dim.source.map_or(dim.shift.clone(), |at| subscripts[at].clone() + dim.shift.clone());
        match self {
            &Self::Workspace { array, private } => Element { array, subscripts: subscripts[private..].to_vec() },
            Self::Buffer(dims) => Element { array: *array, subscripts: dims.iter().map(subscript).collect() },
        }
    }
}

impl Lowering<'_> {
    /// Narrows each temporary whose own type leaves no room for the lanes of a vector loop.
    fn narrow_temporaries(&mut self) {
        let mut types = HashMap::new();
        for (site, action) in self.sites.iter().zip(&self.actions) {
            let Some(vector) = site.loops.iter().find(|head| head.unroll.is_vector()) else { continue };
            let widths = || NARROW_WIDTHS.into_iter().filter(|&bytes| bytes >= self.lane_bytes(site));
            let narrowest = |array| {
                widths()
                    .find_map(|bytes| LaneWidth { kernel: self.kernel, var: vector.var, bytes }.temporary_type(array))
            };
            let varying = action.elements().filter(|element| element.mentions(vector.var));
            types.extend(varying.filter_map(|element| Some((element.array, narrowest(element.array)?))));
        }
        types.iter().for_each(|(array, &ty)| self.buffers.arrays[array.0].element = ty);
        let mut retyping = Retyping(|array| types.get(&array).copied());
        self.actions.iter_mut().for_each(|action| *action = retyping.action(action));
    }

    /// Puts a temporary in the place of an array, with an instance for each element in each iteration of the outer loops.
    fn fold(&mut self, array: ArrayId, depth: usize) -> ArrayId {
        let (kernel, original) = (self.kernel, &self.kernel[array]);
        let dims = vec![Dim { stride: 1.into(), is_table: false, range: None }; depth + original.dims.len()];
        let name = format!("{}_window", original.name);
        let buffer =
            self.buffers.add(Storage { name, element: self.buffers[array].element, dims, place: Place::Stack(1) });
        for (site, action) in self.sites.iter().zip(&mut self.actions) {
            let outer = kernel.statements[site.leaf.statement].loops.iter().take(depth);
            let outer: Vec<Index> =
                outer.filter_map(|&var| site.leaf.counter(var)).map(|it| Index::from(&it)).collect();
            *action = action.rewrite(&mut Elements(|element: Element| match element.array == array {
                true => Element { array: buffer, subscripts: [outer.clone(), element.subscripts].concat() },
                false => element,
            }));
        }
        buffer
    }

    /// The elements of each temporary that the statements which run use, each with the number of its statement.
    fn elements_of_temporaries(&self) -> BTreeMap<ArrayId, Vec<(usize, Element)>> {
        let mut all: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (statement, action) in self.actions.iter().enumerate() {
            let mut own =
                action.elements().filter(|element| self.buffers[element.array].place != Place::Argument).peekable();
            if own.peek().is_some() && self.runs(statement) {
                own.for_each(|element| all.entry(element.array).or_default().push((statement, element.clone())));
            }
        }
        all
    }

    /// `None` if its size is unknown. Each iteration of the first `own` loops must have storage of its own.
    fn place_temporary(&mut self, array: ArrayId, elements: &[(usize, Element)], own: usize) -> Option<Placement> {
        let (kernel, modelled) = (self.kernel, self.buffers[array].dims.clone());
        let private = modelled.iter().take_while(|dim| dim.range.is_none()).count();
        let mut uses: Vec<Use> = Vec::new();
        for (statement, element) in elements {
            let site = &self.sites[*statement];
            let instance = Element { array, subscripts: element.subscripts[..private].into() };
            for (iterations, instance) in self.forms_of(&instance, element, *statement) {
                let is_same = |it: &Use| {
                    it.site.leaf.statement == *statement && it.instance == instance && it.iterations == iterations
                };
                if !uses.iter().any(is_same) {
                    uses.push(Use { site, instance, iterations });
                }
            }
        }
        let first = uses.first()?;
        let depth = lifetime(&uses, &kernel.context, own);
        let fixed: Vec<Var> = first.site.loops[..depth].iter().map(|head| head.var).collect();

        let mut dims = Vec::new();
        for at in 0..private {
            let is_fixed = |used: &Use| {
                used.instance[at] == first.instance[at] && used.instance[at].vars().all(|var| fixed.contains(&var))
            };
            if !uses.iter().all(is_fixed) {
                let values: Vec<_> =
                    uses.iter().map(|used| (used.instance[at].clone(), used.iterations.clone())).collect();
                let window = self.buffers.window(&values, &fixed, &kernel.context)?;
                dims.push(StoredDim { source: Some(at), shift: -Index::from(&window.origin), extent: window.extent });
            }
        }
        // The array itself will do if its instances take turns, and the source's last is still the last.
        let takes_turns =
            |head: &&LoopHeader| head.unroll.width() == 1 && head.threads == 1 && head.origin != Origin::Block;
        if let Some(&workspace) = kernel.workspaces.get(&array)
            && dims.is_empty()
            && first.site.loops[..depth].iter().all(takes_turns)
            && first.instance.iter().all(|subscript| fixed.iter().any(|&var| *subscript == var.into()))
            && self.buffers[array].element == kernel[array].element
        {
            return Some(Placement::Workspace { array: workspace, private });
        }
        for (at, dim) in modelled.iter().enumerate().skip(private) {
            let Window { origin, extent } = self.buffers.window_of(dim.range.as_ref()?, &kernel.context);
            dims.push(StoredDim { source: Some(at), shift: -Index::from(&origin), extent });
        }
        for head in first.site.loops[..depth].iter().filter(|head| head.unroll.width() > 1) {
            let shift = Index::from(head.var) - group_start(head.var);
            dims.push(StoredDim { source: None, shift, extent: i64::from(head.unroll.width()).into() });
        }
        // What moves with the deepest vector loop goes last, so that its lanes are next to each other.
        dims.sort_by_key(|dim| {
            let moves_with_lanes = |used: &&Use| {
                let mut vectors = used.site.loops.iter().filter(|head| head.unroll.is_vector());
                let subscript = dim.source.and_then(|at| used.instance.get(at));
                vectors.any(|head| {
                    subscript.map_or(dim.shift.mentions(head.var), |subscript| subscript.mentions(head.var))
                })
            };
            uses.iter().filter(moves_with_lanes).map(|used| used.site.loops.len()).max()
        });

        self.locals.entry(first.site.path[..depth].to_vec()).or_default().push(array);
        let mut extents: Vec<_> = dims.iter().map(|dim| dim.extent.clone()).collect();
        if let [_, .., row] = &mut extents[..]
            && array.0 >= kernel.arrays.len()
        {
            *row = self.buffers.in_whole_lines(row, self.buffers[array].element);
        }
        self.buffers.arrays[array.0] =
            self.buffers.buffer(self.buffers[array].name.clone(), self.buffers[array].element, extents);
        Some(Placement::Buffer(dims))
    }

    /// The affine forms that the subscripts of an element's instance take in a statement, each with its iterations.
    fn forms_of(&self, instance: &Element, element: &Element, statement: usize) -> Vec<(Polyhedron, Vec<Affine>)> {
        let domain = &self.sites[statement].leaf.domain;
        match instance.subscripts.iter().map(Index::as_affine).collect() {
            Some(subscripts) => vec![(domain.clone(), subscripts)],
            None => {
                let accesses = self.actions[statement].accesses(domain, &self.kernel.model);
                let pieces =
                    accesses.into_iter().filter(|access| access.element == *element).flat_map(|access| access.pieces);
                pieces.map(|piece| (piece.iterations, piece.subscripts[..instance.subscripts.len()].into())).collect()
            }
        }
    }
}

/// How many of the outer loops stand still while any one instance is in use.
fn lifetime(uses: &[Use], context: &Polyhedron, own: usize) -> usize {
    let mut depth = uses.iter().map(|used| uses[0].site.shared_depth(used.site)).min().unwrap_or(0);
    for (at, a) in uses.iter().enumerate() {
        for b in &uses[at..] {
            if depth == own {
                return depth;
            }
            let both = in_same_iteration(context.and(&a.iterations).and(&b.iterations.map(Affine::other)), a.site, own);
            let same =
                a.instance.iter().zip(&b.instance).fold(both, |set, (a, b)| set.with_zero(a.clone() - b.other()));
            let stands_still = |var: Var| {
                let distance = Affine::from(var.other()) - var;
                same.implies(&distance) && same.implies(&-distance)
            };
            depth = a.site.loops[..depth].iter().take_while(|head| stands_still(head.var)).count();
        }
    }
    depth
}
