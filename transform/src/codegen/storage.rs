//! Gives each temporary as much storage as the schedule needs, and no more.
//!
//! ```text
//! for i { t[i] = a[i]; b[i] = t[i] }  =>  for i { declare t; t[] = a[i]; b[i] = t[] }
//! ```
//!
//! The model has one instance for each iteration that it is private to. Instances whose uses all fall in one iteration
//! of a loop share that loop's storage: so a scalar stays a scalar, or becomes a register tile, or a tile's buffer.

use std::collections::{BTreeMap, HashMap};

use super::Error;
use super::lowering::Lowering;
use crate::geometry::{Affine, Polyhedron, Var};
use crate::ir::group_start;
use crate::model::{Action, ArrayId, Element, Elements, Index, LaneWidth, NARROW_WIDTHS, Retyping};
use crate::schedule::{LoopHeader, Origin, Site};

/// A statement's use of one instance.
struct Use<'a> {
    site: &'a Site<'a>,
    instance: Vec<Affine>,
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
    let kernel = lowering.kernel;
    lowering.narrow_temporaries();
    let mut placements = HashMap::new();
    for (array, elements) in lowering.elements_of_temporaries() {
        let placement = lowering.place_temporary(array, &elements);
        placements.insert(array, placement.ok_or_else(|| Error::UnknownSize(kernel[array].name.clone()))?);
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

    /// The elements of each temporary that the statements which run use, each with the number of its statement.
    fn elements_of_temporaries(&self) -> BTreeMap<ArrayId, Vec<(usize, Element)>> {
        let mut all: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (statement, action) in self.actions.iter().enumerate() {
            let mut own = action.elements().filter(|element| self.kernel[element.array].memory().is_none()).peekable();
            if own.peek().is_some() && self.runs(statement) {
                own.for_each(|element| all.entry(element.array).or_default().push((statement, element.clone())));
            }
        }
        all
    }

    /// `None` if its size is unknown.
    fn place_temporary(&mut self, array: ArrayId, elements: &[(usize, Element)]) -> Option<Placement> {
        let (kernel, temporary) = (self.kernel, &self.kernel[array]);
        let private = temporary.dims.iter().take_while(|dim| dim.range.is_none()).count();
        let mut uses: Vec<Use> = Vec::new();
        for (statement, element) in elements {
            let site = &self.sites[*statement];
            let instance = element.subscripts[..private].iter().map(Index::as_affine).collect::<Option<Vec<_>>>()?;
            if !uses.iter().any(|known| known.site.leaf.statement == *statement && known.instance == instance) {
                uses.push(Use { site, instance });
            }
        }
        let first = uses.first()?;
        let depth = lifetime(&uses, &kernel.context);
        let fixed: Vec<Var> = first.site.loops[..depth].iter().map(|head| head.var).collect();

        let mut dims = Vec::new();
        for at in 0..private {
            let is_fixed = |used: &Use| {
                used.instance[at] == first.instance[at] && used.instance[at].vars().all(|var| fixed.contains(&var))
            };
            if !uses.iter().all(is_fixed) {
                let values: Vec<_> =
                    uses.iter().map(|used| (used.instance[at].clone(), used.site.leaf.domain.clone())).collect();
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
            && self.buffers[array].element == temporary.element
        {
            return Some(Placement::Workspace { array: workspace, private });
        }
        for (at, dim) in temporary.dims.iter().enumerate().skip(private) {
            let range = dim.range.as_ref()?;
            let [first, last] = [&range.first, &range.last].map(|end| end.as_affine().map(Index::from));
            dims.push(StoredDim { source: Some(at), shift: -first.clone()?, extent: last? - first? + 1 });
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
        let extents = dims.iter().map(|dim| dim.extent.clone()).collect();
        self.buffers.arrays[array.0] =
            self.buffers.buffer(temporary.name.clone(), self.buffers[array].element, extents);
        Some(Placement::Buffer(dims))
    }
}

/// How many of the outer loops stand still while any one instance is in use.
fn lifetime(uses: &[Use], context: &Polyhedron) -> usize {
    let mut depth = uses.iter().map(|used| uses[0].site.shared_depth(used.site)).min().unwrap_or(0);
    for (at, a) in uses.iter().enumerate() {
        for b in &uses[at..] {
            let both = context.and(&a.site.leaf.domain).and(&b.site.leaf.domain.map(Affine::other));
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
