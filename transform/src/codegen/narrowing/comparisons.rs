//! Compares integers in the narrowest type that holds those that vary.

use super::{Narrower, narrowable};
use crate::ast::BinaryOp;
use crate::ir::{Builder, Op, Value};

impl Narrower {
    pub(super) fn mask(&mut self, builder: &mut Builder, mask: Value) -> Value {
        let Some((Op::Binary(op), operands)) = narrowable(builder, mask) else { return mask };
        if let Some(&known) = self.lows.get(&(mask, 0)) {
            return known;
        }
        let pair = [operands[0], operands[1]];
        // A mask from narrower lanes than fit one register would only have to be extended again.
        let is_split = builder.bytes(pair[0]) > builder.target().register_bytes;
        let least = if is_split { 1 } else { builder.lane_bytes(pair[0]) };
        let narrowed = self.with_clamped_limit(builder, op, pair, least).unwrap_or_else(|| {
            let exact = self.exactly(builder, &pair, least);
            if exact == operands { mask } else { builder.binary(op, exact[0], exact[1]) }
        });
        self.lows.insert((mask, 0), narrowed);
        narrowed
    }

    /// A comparison with one number for all lanes, in the type of the other side. If the number is outside that type,
    /// it decides the result alone.
    fn with_clamped_limit(
        &mut self,
        builder: &mut Builder,
        op: BinaryOp,
        pair: [Value; 2],
        least: u32,
    ) -> Option<Value> {
        use BinaryOp::{And, Eq, Ge, Gt, Le, Lt, Or};
        let scalar = |value: Value| builder.parts(value).filter(|(op, _)| **op == Op::Splat).map(|(_, all)| all[0]);
        let (op, varying, limit) = match (scalar(pair[0]), scalar(pair[1])) {
            (None, Some(limit)) => (op, pair[0], limit),
            (Some(limit), None) => {
                let mirrored = [(Lt, Gt), (Le, Ge), (Gt, Lt), (Ge, Le)].into_iter().find(|(own, _)| *own == op);
                (mirrored.map_or(op, |(_, mirrored)| mirrored), pair[1], limit)
            }
            _ => return None,
        };
        let (ty, both) = (self.exact_type(builder, &[varying], least), self.exact_type(builder, &pair, least));
        if builder.model.bytes(ty) >= builder.model.bytes(both) {
            return None;
        }
        let (wide, range) = (builder.ty(limit), self.range(builder, varying));
        let [first, last] = [range.least(), range.greatest()].map(|end| builder.int(wide, end));
        let clamped = builder.same(Op::Max, &[limit, first]);
        let clamped = builder.same(Op::Min, &[clamped, last]);
        let (lanes, narrow) = (builder.ty(varying).lanes, builder.convert(clamped, ty));
        let operands = [self.as_type(builder, varying, ty), builder.splat(narrow, lanes)];
        let compared = builder.binary(op, operands[0], operands[1]);
        let decided = builder.binary(op, clamped, limit);
        let decided = builder.splat(decided, lanes);
        Some(builder.binary(if matches!(op, Le | Ge | Eq) { And } else { Or }, compared, decided))
    }
}
