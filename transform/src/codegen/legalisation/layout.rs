//! Where the lanes of a wide vector lie in its registers.
//!
//! x86 zips and packs only within each 16-byte piece of a register. So where a function changes the size of its lanes,
//! the registers take the vector's pieces in turn: of two registers, the first has pieces 0 and 2, and the second 1 and
//! 3. No change of size then crosses between pieces, and only loads and stores do.

use crate::ir::{Builder, Function, Op, Value, Values};
use crate::targets::{NARROWEST_REGISTER, Shuffles};

#[derive(Clone, Copy)]
pub struct Layout {
    /// Into how many runs of neighbouring lanes a register is divided.
    pub pieces: u32,
}

impl Layout {
    pub fn of(function: &Function) -> Self {
        let register = function.target().register_bytes;
        let resizes = function.body.all_instrs().any(|instr| match (&instr.op, &instr.operands[..]) {
            (Op::Convert | Op::Saturate | Op::Zip, &[operand, ..]) => {
                let sizes =
                    [operand, instr.result()].map(|it| function.ty(it).is_integer().then(|| function.bytes(it)));
                matches!(sizes, [Some(from), Some(to)] if from != to && from.max(to) > register)
            }
            _ => false,
        });
        let zips = function.target().shuffles >= Shuffles::Zips;
        Self { pieces: if resizes && zips { register / NARROWEST_REGISTER } else { 1 } }
    }

    /// The vector's lane that is at one place in one of `count` registers of so many lanes.
    pub fn lane(self, count: u32, lanes: u32, part: u32, at: u32) -> u32 {
        let run = lanes / self.pieces;
        (at / run * count + part) * run + at % run
    }

    /// The register that has one of the vector's lanes, and the lane's place in it.
    pub fn place(self, function: &Function, parts: &[Value], lane: u32) -> (Value, u32) {
        if let [only] = parts {
            return (*only, lane);
        }
        let (run, count) = (function.ty(parts[0]).lanes / self.pieces, parts.len() as u32);
        (parts[(lane / run % count) as usize], lane / run / count * run + lane % run)
    }

    /// The same vector in registers of neighbouring lanes.
    pub fn in_order(self, builder: &mut Builder, parts: &[Value]) -> Values {
        let lanes = builder.ty(parts[0]).lanes;
        let register = |number: u32| {
            let sources: Vec<_> = (0..lanes).map(|at| self.place(builder, parts, number * lanes + at)).collect();
            builder.shuffled(&sources)
        };
        (0..parts.len() as u32).map(register).collect()
    }

    /// The opposite of [`Self::in_order`].
    pub fn laid_out(self, builder: &mut Builder, in_order: &[Value]) -> Values {
        let (count, lanes) = (in_order.len() as u32, builder.ty(in_order[0]).lanes);
        if count == 1 {
            return in_order.into();
        }
        let register = |part: u32| {
            let own = (0..lanes).map(|at| self.lane(count, lanes, part, at));
            builder.shuffled(&Vec::from_iter(own.map(|lane| (in_order[(lane / lanes) as usize], lane % lanes))))
        };
        (0..count).map(register).collect()
    }
}
