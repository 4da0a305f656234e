//! Reads a table of up to 16 bytes with one shuffle.
//!
//! ```text
//!    load table[$0] (and(%x, 15))
//! => if (the table is within a page) { lookup(load table[lane], and(%x, 15)) } else { lane by lane }
//! ```
//!
//! The table may be shorter, so it is loaded only within the page of the entries that the source reads.

use super::ranges::Ranges;
use super::selection::rule_for;
use crate::ast::BinaryOp;
use crate::geometry::Var;
use crate::ir::{Access, Builder, Instr, LANE, Op, Type, Value, Values};
use crate::targets::NARROWEST_REGISTER;
use crate::types::Scalar;

const ENTRIES: u32 = NARROWEST_REGISTER;

/// What a gather loads, if it is from such a table. `by_lanes` pushes the gather itself.
pub fn by_shuffle(builder: &mut Builder, gather: &Instr, by_lanes: &dyn Fn(&mut Builder) -> Values) -> Option<Value> {
    let (Op::Load(access @ Access { data: 1, .. }), &[index]) = (&gather.op, &gather.operands[..]) else { return None };
    let (ty, target, entry) = (builder.ty(gather.result()), builder.target(), Var::Local(0));
    let (table, lanes) = (ty.with_lanes(ENTRIES), ty.lanes.max(ENTRIES));
    let is_small = ty.is_integer()
        && builder.lane_bytes(gather.result()) == 1
        && 2 * ty.lanes >= ENTRIES
        && !builder[access.element.array].is_private()
        && !gather.op.mentions(LANE)
        && builder.is_contiguous(&access.element, entry)
        && Ranges::default().of(builder, index)?.is_within((0, i128::from(ENTRIES) - 1));
    rule_for(builder, &Op::Lookup, &[Scalar::UChar], lanes, Scalar::UChar).filter(|_| is_small)?;
    let rule = Some(target.rule("load_ahead", &[table], table, &builder.model)?);

    let element = gather.op.substitute(&[(entry, LANE.into())]).element()?.clone();
    let whole = Access::from(element);
    let (address, block) =
        (builder.op(Op::Address(whole.clone()).at_lane(0), Scalar::ULong, &[]), i128::from(target.readable_block));
    let within = builder.binary_with(BinaryOp::BitAnd, address, block - 1);
    let crosses = builder.binary_with(BinaryOp::Gt, within, block - i128::from(ENTRIES));
    let shuffled = builder.block(|builder| {
        let table = builder.op(Op::Load(Access { rule, ..whole }), table, &[]);
        let [table, index] = [table, index].map(|value| {
            let bytes = builder.convert(value, Scalar::UChar);
            builder.concat(&vec![bytes; (lanes / builder.ty(bytes).lanes) as usize])
        });
        let found = builder.op(Op::Lookup, Type { scalar: Scalar::UChar, lanes }, &[table, index]);
        let found = builder.part(found, 0, lanes / ty.lanes);
        [builder.convert(found, ty.scalar)][..].into()
    });
    let (crosses, one_by_one) = (builder.same(Op::Unlikely, &[crosses]), builder.block(by_lanes));
    Some(builder.branch(crosses, one_by_one, shuffled)[0])
}
