//! The shuffles between the members of a group and the chunks of memory that hold them.
//!
//! Each 16-byte piece of a register has lanes of its own, and chunks of its own, so no element crosses between pieces.

use crate::ir::{Builder, Function, Type, Value};
use crate::targets::{NARROWEST_REGISTER, Shuffles};

/// Accesses of one type and stride, the first and last of which are `span` elements apart, both included.
#[derive(Clone, Copy)]
pub struct Shape {
    pub ty: Type,
    pub stride: u32,
    pub span: u32,
}

/// A shape within one register.
#[derive(Clone, Copy)]
struct Network {
    stride: u32,
    span: u32,
    /// The elements in a chunk.
    chunk: u32,
    /// The lanes in a piece. They are fewer than in a chunk only if the vector is.
    run: u32,
    pieces: u32,
}

impl Shape {
    /// Lanes that are further apart than a chunk take one chunk each.
    pub fn widest_span(function: &Function, ty: Type, stride: u32) -> u32 {
        stride.min(NARROWEST_REGISTER / function.model.bytes(ty.scalar))
    }

    fn network(self, function: &Function) -> Network {
        let chunk = NARROWEST_REGISTER / function.model.bytes(self.ty.scalar);
        let pieces = (self.ty.lanes / chunk).clamp(1, function.target().register_bytes / NARROWEST_REGISTER);
        Network { stride: self.stride, span: self.span, chunk, run: chunk.min(self.ty.lanes), pieces }
    }

    fn has_shuffles(self, function: &Function) -> bool {
        let network = self.network(function);
        network.chunk > 1
            && network.extent() >= network.chunk
            && match function.target().shuffles {
                Shuffles::Unknown => false,
                Shuffles::Zips => network.chunk <= 4 || network.is_transposition() && self.span == network.count(),
                Shuffles::OfOne | Shuffles::OfTwo => true,
            }
    }

    pub fn is_worth_loading(self, function: &Function, members: u32) -> bool {
        let network = self.network(function);
        // Lane by lane, each member takes a load for each lane.
        self.has_shuffles(function) && 2 * network.count() <= members * network.run
    }

    /// Whether each lane's members make one load of a word or two, and several such loads make a chunk.
    pub fn can_gather(self, function: &Function, members: u32) -> bool {
        let bytes = self.span * function.model.bytes(self.ty.scalar);
        let network = self.network(function);
        members == self.span
            && members > 1
            && matches!(bytes, 8 | 16)
            && (network.is_transposition() || network.is_short())
    }

    /// If the lanes are one register of several pieces, the iteration in each when the chunks are whole registers.
    pub fn memory_order(self, function: &Function) -> Option<Vec<u32>> {
        let network @ Network { stride, chunk, pieces, .. } = self.network(function);
        let is_possible =
            network.is_transposition() && stride <= chunk && pieces > 1 && self.ty.lanes == pieces * chunk;
        let unit = is_possible.then_some(chunk / stride)?;
        Some(
            (0..self.ty.lanes).map(|lane| (lane % chunk / unit * pieces + lane / chunk) * unit + lane % unit).collect(),
        )
    }

    pub fn can_store(self, function: &Function, members: u32) -> bool {
        self.has_shuffles(function) && members == Self::widest_span(function, self.ty, self.stride)
    }
}

impl Network {
    /// The elements from a piece's first to its last.
    fn extent(self) -> u32 {
        (self.run - 1) * self.stride + self.span
    }

    /// The distance between chunks.
    fn pitch(self) -> u32 {
        self.stride.max(self.chunk)
    }

    /// The chunks for one piece.
    fn count(self) -> u32 {
        self.extent().div_ceil(self.pitch())
    }

    /// Where a chunk starts. The last is moved back if it would pass the end.
    fn start(self, number: u32) -> u32 {
        (number * self.pitch()).min(self.extent() - self.chunk)
    }

    fn is_transposition(self) -> bool {
        self.run == self.chunk && (self.stride.is_power_of_two() || self.stride >= self.chunk)
    }

    /// Whether it would be a transposition with no gaps, but for having less than a chunk of each member.
    fn is_short(self) -> bool {
        self.run < self.chunk && self.span == self.stride && self.stride.is_power_of_two() && self.count() > 1
    }

    /// Whether each member has a different place in each chunk, so that blends can gather it.
    fn is_rotation(self) -> bool {
        self.run == self.chunk && self.stride % 2 == 1 && self.stride < self.chunk && self.span == self.stride
    }

    /// The vector whose every piece takes, in each place, this place of that piece of a source.
    fn shuffled(self, builder: &mut Builder, source: impl Fn(u32) -> (Value, u32)) -> Value {
        let in_piece = |lane: u32| {
            let (vector, at) = source(lane % self.chunk);
            (vector, lane - lane % self.chunk + at)
        };
        builder.shuffled(&Vec::from_iter((0..self.pieces * self.chunk).map(in_piece)))
    }

    /// Each round zips the first half of the vectors with the second, `unit` lanes at a time.
    fn zipped(self, builder: &mut Builder, mut vectors: Vec<Value>, unit: u32, rounds: u32) -> Vec<Value> {
        let count = vectors.len();
        for _ in 0..rounds {
            let pair = |at: usize| [vectors[at / 2], vectors[at / 2 + count / 2]];
            vectors = (0..count).map(|at| builder.zipped(pair(at), at % 2 == 1, unit, self.chunk)).collect();
        }
        vectors
    }

    fn member(self, builder: &mut Builder, chunks: &[Value], member: u32) -> Value {
        let count = chunks.len() as u32;
        if self.is_transposition() && builder.target().shuffles == Shuffles::Zips && self.span == count {
            return self.zipped(builder, chunks.to_vec(), 1, self.chunk.ilog2())[member as usize];
        }
        if self.is_transposition() {
            // Each chunk first puts each member's elements together.
            let unit = self.chunk / count;
            let sorted = chunks.iter().zip(0..).map(|(&chunk, number)| {
                let shift = number * self.pitch() - self.start(number);
                self.shuffled(builder, |at| (chunk, (at % unit * count + at / unit + shift).min(self.chunk - 1)))
            });
            let sorted = sorted.collect();
            return self.zipped(builder, sorted, unit, count.ilog2())[member as usize];
        }
        if self.is_short() {
            let (sorted, first) = (self.zipped(builder, chunks.to_vec(), 1, self.run.ilog2()), member * self.run);
            let vector = sorted[(first / self.chunk) as usize];
            return self.shuffled(builder, |lane| (vector, first % self.chunk + lane % self.run));
        }
        self.shuffled(builder, |lane| {
            let element = lane % self.run * self.stride + member;
            let number = element / self.pitch();
            (chunks[number as usize], element - self.start(number))
        })
    }

    fn chunks(self, builder: &mut Builder, members: &[Value]) -> Vec<Value> {
        if self.is_transposition() {
            return self.zipped(builder, members.to_vec(), 1, self.count().ilog2());
        }
        let origin = |number: u32, at: u32| {
            let element = self.start(number) + at;
            (element % self.stride, element / self.stride)
        };
        if !self.is_rotation() {
            let source = |(member, lane): (u32, u32)| (members[member as usize], lane);
            return (0..self.count()).map(|number| self.shuffled(builder, |at| source(origin(number, at)))).collect();
        }
        let in_place = members.iter().zip(0..).map(|(&vector, member)| {
            let lane = |at: u32| (0..self.count()).map(|number| origin(number, at)).find(|origin| origin.0 == member);
            self.shuffled(builder, |at| (vector, lane(at).expect("an odd stride reaches each place").1))
        });
        let in_place: Vec<_> = in_place.collect();
        (0..self.count())
            .map(|number| self.shuffled(builder, |at| (in_place[origin(number, at).0 as usize], at)))
            .collect()
    }
}

/// One member of a group. `load` takes the offset of a chunk from the group's first element, and its lanes.
pub fn deinterleaved(
    builder: &mut Builder,
    shape: Shape,
    member: u32,
    is_in_memory_order: bool,
    load: &mut dyn FnMut(&mut Builder, u32, u32) -> Value,
) -> Value {
    let network = shape.network(builder);
    let Network { stride, chunk, run, pieces, .. } = network;
    let register = |first: u32| {
        let source = |number: u32| {
            if is_in_memory_order {
                return load(builder, number * (pieces - 1) * chunk + network.start(number), pieces * chunk);
            }
            let piece = |piece: u32| load(builder, (first + piece * run) * stride + network.start(number), chunk);
            let pieces: Vec<_> = (0..pieces).map(piece).collect();
            builder.concat(&pieces)
        };
        let chunks: Vec<_> = (0..network.count()).map(source).collect();
        let whole = network.member(builder, &chunks, member);
        builder.part(whole, 0, chunk / run)
    };
    let registers: Vec<_> = (0..shape.ty.lanes).step_by((pieces * run) as usize).map(register).collect();
    builder.concat(&registers)
}

/// Stores a whole group. `store` takes the offset of some neighbouring elements from the group's first, and their values.
pub fn interleave(
    builder: &mut Builder,
    shape: Shape,
    members: &[Value],
    is_in_memory_order: bool,
    store: &mut dyn FnMut(&mut Builder, u32, Value),
) {
    let network = shape.network(builder);
    let Network { stride, chunk, run, pieces, .. } = network;
    let (lanes, registers) = (pieces * chunk, shape.ty.lanes / (pieces * run));
    for register in 0..registers {
        let own = |&member: &Value| {
            let part = builder.part(member, register, registers);
            builder.concat(&vec![part; (chunk / run) as usize])
        };
        let members: Vec<_> = members.iter().map(own).collect();
        let (chunks, first) = (network.chunks(builder, &members), register * pieces * run * stride);
        for (&vector, number) in chunks.iter().zip(0..) {
            if is_in_memory_order {
                store(builder, number * lanes, vector);
                continue;
            }
            if stride > chunk || run < chunk {
                for piece in 0..pieces {
                    let value = builder.part(vector, piece, pieces);
                    store(builder, first + piece * run * stride + network.start(number), value);
                }
                continue;
            }
            // The chunks follow each other, so whole registers of them are stored.
            let source = |element: u32| {
                (chunks[(element / chunk % stride) as usize], element / chunk / stride * chunk + element % chunk)
            };
            let whole = builder.shuffled(&Vec::from_iter((number * lanes..(number + 1) * lanes).map(source)));
            store(builder, first + number * lanes, whole);
        }
    }
}
