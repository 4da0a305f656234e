//! Carves the buffers that are too large for the stack out of one piece of scratch memory.

use super::{Printer, Purpose};
use crate::ast::BinaryOp;
use crate::ir::Place;
use crate::model::{ArrayId, Index};
use crate::print::Expression;

/// The limit on scratch memory in bytes, unless the recipe gives one.
pub const MOST_SCRATCH: u64 = 4_000_000_000;
/// Buffers that grow with the call may take this many bytes, and this many times those of the arrays that it uses.
const GROWING: (u32, u32) = (8 << 20, 2);
/// Buffers start on a cache line, which is also the widest vector.
const ALIGNMENT: u32 = 64;

/// The C names for one buffer.
pub struct Buffer {
    /// Its size with room for alignment, as a `double`, so that the product cannot overflow.
    size: String,
    /// The start of its copies, if each worker has one.
    shares: Option<String>,
}

impl Buffer {
    fn aligned_size(&self) -> String {
        format!("((long){} & -{ALIGNMENT})", self.size)
    }
}

impl<'a> Printer<'a> {
    /// Each buffer, with its extents and its number of copies.
    fn heap(&self) -> Vec<(ArrayId, &'a [Index], u32)> {
        let on_heap = |(array, id): (&'a crate::ir::Array, usize)| match &array.place {
            Place::Heap { extents, copies } => Some((ArrayId(id), &extents[..], *copies)),
            _ => None,
        };
        self.function.arrays.iter().zip(0..).filter_map(on_heap).collect()
    }

    pub(super) fn name_buffers(&mut self) {
        for (array, _, copies) in self.heap() {
            let mut name = |part: &str| self.names.fresh(&format!("{} {part}", self.function[array].name));
            let buffer = Buffer { size: name("bytes"), shares: (copies > 1).then(|| name("all")) };
            self.buffers.insert(array, buffer);
        }
    }

    /// The address of a worker's own copy of an array, if it has one.
    pub(super) fn share_of(&self, array: ArrayId, worker: &str) -> Option<String> {
        let buffer = self.buffers.get(&array)?;
        Some(format!("(void *)({} + {worker} * {})", buffer.shares.as_ref()?, buffer.aligned_size()))
    }

    /// Takes the memory for the buffers that the body uses, and gives the statement that releases it.
    pub(super) fn allocate(&mut self) -> Option<String> {
        let mut heap = self.heap();
        heap.retain(|(array, ..)| self.used.borrow().arrays.contains(array));
        let (mut total, mut growing) = (Vec::new(), Vec::new());
        for &(array, extents, copies) in &heap {
            let product: String =
                extents.iter().map(|extent| format!(" * {}", self.index(extent).cast("double"))).collect();
            let (size, element) = (&self.buffers[&array].size, self.function.model.bytes(self.function[array].element));
            self.out.line(format_args!("const double {size} = {element}.0{product} + {ALIGNMENT}.0;"));
            total.push(if copies > 1 { format!("{copies} * {size}") } else { size.clone() });
            growing.extend(extents.iter().any(|extent| extent.as_constant().is_none()).then(|| size.clone()));
        }
        let total = Some(total.join(" + ")).filter(|total| !total.is_empty())?;
        let (nt, limit) = (&self.support.prefix, self.frame.most_scratch);
        let (scratch, free) = (self.names.fresh("memory"), self.names.fresh("free"));
        let mut excess = format!("{total} > {}.0", limit.unwrap_or(MOST_SCRATCH).saturating_sub(ALIGNMENT.into()));
        if limit.is_none() && !growing.is_empty() {
            let (bytes, times) = GROWING;
            excess += &format!(" || {} > {bytes}.0 + {times} * ({})", growing.join(" + "), self.footprint());
        }
        self.out.line(format_args!("if ({excess}) return 0;"));
        let bytes = format!("(unsigned long)({total} + {ALIGNMENT}.0)");
        // The harness fills what `malloc` gives a trial with junk, and decides whether its pages are fresh.
        let (ty, request, start, release) = match self.frame.purpose {
            Purpose::Trial => {
                ("char".into(), format!("__builtin_malloc({bytes})"), String::new(), "__builtin_free".into())
            }
            Purpose::Output => {
                let request = format!("{nt}take_scratch({bytes}, __builtin_frame_address(0))");
                (format!("{nt}scratch"), request, format!("->{nt}start"), format!("{nt}release_scratch"))
            }
        };
        self.out.line(format_args!("{ty} *const {scratch} = {request};"));
        self.out.line(format_args!("if (!{scratch}) return 0;"));
        self.out.line(format_args!("char *{free} = {scratch}{start};"));
        if self.frame.purpose == Purpose::Trial {
            // The compiler must know as little of the memory as it will in the output.
            self.out.line(format_args!("__asm__(\"\" : \"+r\"({free}));"));
            self.out.line(format_args!("{free} += -(unsigned long){free} % {ALIGNMENT};"));
        }
        for (array, _, copies) in heap {
            let (buffer, ty) = (&self.buffers[&array], self.function[array].element.spelling());
            let lines = match &buffer.shares {
                Some(start) => [
                    format!("char *const {start} = {free};"),
                    format!("{free} += {copies} * {};", buffer.aligned_size()),
                ],
                None => [
                    format!("{ty} *const {} = (void *){free};", self.array(array)),
                    format!("{free} += {};", buffer.aligned_size()),
                ],
            };
            lines.iter().for_each(|line| self.out.line(line));
        }
        Some(format!("{release}({scratch});"))
    }

    /// The bytes in the boxes around the elements that the region uses, as a `double`.
    fn footprint(&self) -> Expression {
        let bytes = |(element, lengths): &(u32, Vec<Index>)| {
            let element = Expression::primary(format!("{element}.0"));
            lengths.iter().fold(element, |bytes, length| bytes.binary(BinaryOp::Mul, &self.index(length)))
        };
        self.frame
            .footprint
            .iter()
            .map(bytes)
            .reduce(|all, more| all.binary(BinaryOp::Add, &more))
            .unwrap_or(Expression::number(0))
    }
}
