//! Where each array lives, and how large the ones that nestune makes must be.

use super::Error;
use crate::geometry::{Affine, Bound, Polyhedron, Range, Var};
use crate::model::{ArrayId, Dim, Index, Kernel};
use crate::targets::LINE_BYTES;
use crate::types::{DataModel, Scalar};

/// Larger buffers are in scratch memory, even if that is limited.
const LARGEST_ON_STACK: i64 = 16 << 10;

pub struct Buffers {
    /// The kernel's arrays come first, under their own numbers.
    pub arrays: Vec<Storage>,
    /// Further parameters, which size and place buffers.
    pub derived: Vec<(Var, Bound)>,
    params: u32,
    model: DataModel,
}

pub struct Storage {
    pub name: String,
    pub element: Scalar,
    pub dims: Vec<Dim>,
    pub place: Place,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    /// The user's memory.
    Argument,
    /// A variable of the function, with its number of elements.
    Stack(i64),
    /// In scratch memory, with its extents.
    Heap(Vec<Index>),
}

/// One dimension of a buffer: a subscript less its origin is at least zero, and less than the extent.
pub(super) struct Window {
    pub origin: Affine,
    pub extent: Index,
}

impl Buffers {
    pub(super) fn of(kernel: &Kernel) -> Self {
        let arrays = kernel.arrays.iter().map(|array| Storage {
            name: array.name.clone(),
            element: array.element,
            dims: array.dims.clone(),
            place: if array.memory().is_some() { Place::Argument } else { Place::Stack(1) },
        });
        Self { arrays: arrays.collect(), derived: Vec::new(), params: kernel.params.len() as u32, model: kernel.model }
    }

    /// A row-major buffer.
    pub(super) fn buffer(&self, name: String, element: Scalar, extents: Vec<Index>) -> Storage {
        let mut length = Index::from(1);
        let mut dims = Vec::new();
        for extent in extents.iter().rev() {
            dims.insert(0, Dim { stride: length.clone(), is_table: false, range: None });
            length = length * extent.clone();
        }
        let fits = |length: &i64| *length <= LARGEST_ON_STACK / i64::from(self.model.bytes(element));
        let place = length.as_constant().filter(fits).map_or(Place::Heap(extents), Place::Stack);
        Storage { name, element, dims, place }
    }

    /// Refuses buffers that cannot fit in so many bytes, whatever the sizes.
    pub(super) fn check_heap(&self, most: u64) -> Result<(), Error> {
        let mut least = 0_u64;
        for storage in &self.arrays {
            let Place::Heap(extents) = &storage.place else { continue };
            let lengths = extents.iter().map(|extent| extent.as_constant().map_or(1, i64::unsigned_abs));
            least = least.saturating_add(lengths.fold(self.model.bytes(storage.element).into(), u64::saturating_mul));
            if least > most {
                return Err(Error::ScratchLimit { array: storage.name.clone(), most });
            }
        }
        Ok(())
    }

    pub(super) fn add(&mut self, storage: Storage) -> ArrayId {
        self.arrays.push(storage);
        ArrayId(self.arrays.len() - 1)
    }

    fn param(&mut self, value: Bound) -> Affine {
        if let Some(constant) = value.as_affine().and_then(Affine::as_constant) {
            return constant.into();
        }
        let known = self.derived.iter().find(|(_, known)| *known == value).map(|(var, _)| *var);
        let var = known.unwrap_or(Var::Param(self.params + self.derived.len() as u32));
        self.derived.extend(known.is_none().then_some((var, value)));
        var.into()
    }

    /// A row's length, rounded up to whole cache lines unless it is short. The lines are odd in number if it is fixed, and
    /// otherwise one is spare, so that rows whose length is a power of two do not crowd a few sets.
    pub(super) fn in_whole_lines(&mut self, length: &Index, element: Scalar) -> Index {
        let line = i64::from(LINE_BYTES / self.model.bytes(element));
        match (length.as_constant(), length.as_affine()) {
            (Some(fixed), _) if fixed > 2 * line => ((((fixed + line - 1) / line) | 1) * line).into(),
            (None, Some(length)) => (Index::from(&self.param(Bound::Floor(length + (line - 1), line))) + 1) * line,
            _ => length.clone(),
        }
    }

    pub(super) fn window_of(&mut self, Range { first, last }: &Range, context: &Polyhedron) -> Window {
        let origin = first.as_affine().cloned().unwrap_or_else(|| self.param(first.clone()));
        let extent = last.plus(&(-origin.clone() + 1));
        let extent = match extent.as_affine().filter(|it| context.implies(&((*it).clone() - 1))) {
            Some(positive) => positive.clone(),
            None => self.param(Bound::Max(vec![extent, Affine::from(1).into()])),
        };
        Window { origin, extent: (&extent).into() }
    }

    /// The smallest window that holds each value over its set, with an origin that only depends on `fixed` variables.
    pub(super) fn window(
        &mut self,
        values: &[(Affine, Polyhedron)],
        fixed: &[Var],
        context: &Polyhedron,
    ) -> Option<Window> {
        let offsets =
            |origin: &Affine| values.iter().map(|(value, _)| value.clone() - origin.clone()).collect::<Vec<_>>();
        let range_from =
            |origin: &Affine| Range::of(offsets(origin).iter().zip(values.iter().map(|(_, set)| set)), context);
        let is_kept = |var: Var| var.is_param() || var == Var::Query || fixed.contains(&var);
        let projections: Vec<_> =
            values.iter().map(|(value, set)| set.with_zero(value.clone() - Var::Query).projection(&is_kept)).collect();
        let common = Polyhedron::hull(&projections, context);
        let origins = common.lower_bounds(Var::Query).filter(|bound| bound.coefficient(Var::Query) == 1);
        let origins = origins.map(|bound| -bound.without(Var::Query));
        let candidates = origins.filter_map(|origin| Some((range_from(&origin)?.last, origin)));
        let best = candidates.min_by_key(|(last, origin)| (ceiling(last).unwrap_or(i64::MAX), origin.terms().len()));
        let (last, origin) = match best {
            Some(best) => best,
            None => {
                let Range { first, last } = range_from(&Affine::default())?;
                let origin = self.param(first);
                (last.plus(&-origin.clone()), origin)
            }
        };
        let extent = match ceiling(&last) {
            Some(last) => (last.max(0) + 1).into(),
            None => (&self.param(Bound::Max(vec![last.plus(&1.into()), Affine::from(1).into()]))).into(),
        };
        Some(Window { origin, extent })
    }
}

/// A constant that the bound never exceeds.
fn ceiling(bound: &Bound) -> Option<i64> {
    match bound {
        Bound::Floor(numerator, divisor) => numerator.as_constant().map(|value| value.div_euclid(*divisor)),
        Bound::Min(parts) => parts.iter().filter_map(ceiling).min(),
        Bound::Max(parts) => parts.iter().map(ceiling).try_fold(i64::MIN, |most, part| Some(most.max(part?))),
    }
}

impl std::ops::Index<ArrayId> for Buffers {
    type Output = Storage;

    fn index(&self, array: ArrayId) -> &Storage {
        &self.arrays[array.0]
    }
}
