//! Turns clamps into saturating packs, sums and differences.
//!
//! ```text
//! uchar(min(max(%v: short32, 0), 255))  =>  saturate(%v)
//! ```

use super::{Narrower, unsigned};
use crate::ast::BinaryOp;
use crate::codegen::selection::rule_for;
use crate::ir::{Builder, Op, Value};
use crate::model::Interval;
use crate::types::Scalar;

/// Lanes, taken as signed, clamped to a type of half their size. `None` if the target cannot do that.
pub fn saturate(builder: &mut Builder, lanes: Value, ty: Scalar) -> Option<Value> {
    let signed = builder.ty(lanes).bits(&builder.model);
    rule_for(builder, &Op::Pack, &[signed.scalar], signed.lanes, ty)?;
    let lanes = builder.convert(lanes, signed.scalar);
    Some(builder.op(Op::Saturate, signed.with_scalar(ty), &[lanes]))
}

impl Narrower {
    /// Some minimums and maximums with constants, in lanes of so many bytes that what they clamp does not fit.
    pub(super) fn saturated(&mut self, builder: &mut Builder, value: Value, bytes: u32) -> Option<Value> {
        let (range, mut core) = (self.range(builder, value), value);
        while let Some((Op::Min | Op::Max, &[left, right])) = builder.parts(core)
            && let Some(at) = [right, left].iter().position(|&limit| builder.constant(limit).is_some())
        {
            core = self.ranges.unconverted(builder, [left, right][at]);
        }
        let wide = self.exact_type(builder, &[core], bytes);
        if core == value || builder.model.bytes(wide) <= bytes {
            return None;
        }
        let mut types = [unsigned(bytes), Scalar::signed_of(bytes)];
        // A type that has the clamp's own ends leaves nothing more to do.
        types.sort_by_key(|&ty| builder.model.range(ty).0 != range.least());
        let types: Vec<_> = types.into_iter().filter(|&ty| range.is_within(builder.model.range(ty))).collect();
        let sum = types.iter().find_map(|&ty| self.saturating_sum(builder, core, ty));
        let mut clamped = sum.or_else(|| types.iter().find_map(|&ty| self.packed(builder, core, wide, ty)))?;
        let reached = self.range(builder, core).clamped(builder.model.range(builder.ty(clamped).scalar));
        for (op, end, own) in
            [(Op::Max, range.least(), reached.least()), (Op::Min, range.greatest(), reached.greatest())]
        {
            if end != own {
                let end = builder.int(builder.ty(clamped), end);
                clamped = builder.same(op, &[clamped, end]);
            }
        }
        Some(clamped)
    }

    fn saturating_sum(&mut self, builder: &mut Builder, core: Value, ty: Scalar) -> Option<Value> {
        let (&Op::Binary(op), &[left, right]) = builder.parts(builder.uncast(core))? else { return None };
        let saturating = [(BinaryOp::Add, Op::SaturatingAdd), (BinaryOp::Sub, Op::SaturatingSub)];
        let (_, saturating) = saturating.into_iter().find(|(plain, _)| *plain == op)?;
        let [first, second] = [left, right].map(|term| self.low_range(builder, term, builder.lane_bytes(term)));
        let is_exact = self.range(builder, core).is_within(Interval::binary(op, first, second)?.ends());
        (is_exact && builder.lane_bytes(core) > builder.model.bytes(ty)).then_some(())?;
        self.fixed_point(builder, saturating, [left, right], ty)
    }

    fn packed(&mut self, builder: &mut Builder, core: Value, wide: Scalar, ty: Scalar) -> Option<Value> {
        (!builder.model.is_unsigned(wide)).then_some(())?;
        let mut lanes = self.as_type(builder, core, wide);
        while builder.lane_bytes(lanes) > 2 * builder.model.bytes(ty) {
            lanes = saturate(builder, lanes, Scalar::signed_of(builder.lane_bytes(lanes) / 2))?;
        }
        saturate(builder, lanes, ty)
    }
}
