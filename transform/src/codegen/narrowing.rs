//! Does a statement's integer arithmetic in fewer bytes than C's promotions ask for.
//!
//! ```text
//!    %s: int16 = add(convert(%a: uchar16), convert(%b: uchar16)); store y[i + lane] (convert(shr(%s, 1)))
//! => %s: ushort16 = add(convert(%a), convert(%b)); store y[i + lane] (convert(shr(%s, 1)))
//! ```
//!
//! The low bits of a sum or product depend only on the low bits of its operands. Any other operation is narrowed only
//! where the ranges show that its operands fit. A statement takes the narrowest width that serves all of it, since a
//! change of width costs shuffles. What stays wider than a register is split by legalisation.

use rustc_hash::FxHashMap;

use super::ranges::Ranges;
use super::speculation::is_absolute;
use crate::ast::{BinaryOp, UnaryOp};
use crate::ir::{Block, Builder, Function, Instr, Op, Type, Value, Values};
use crate::model::{NARROW_WIDTHS, ReductionOp};
use crate::targets::NARROWEST_REGISTER;
use crate::types::Scalar;

pub fn run(function: &mut Function) {
    function.rebuild(visit);
}

fn visit(builder: &mut Builder, mut instr: Instr) {
    if !matches!(instr.op, Op::Statement(_)) {
        return builder.descend(instr, &mut visit);
    }
    let results = instr.all_instrs().flat_map(|inner| &inner.results).map(|&result| builder.ty(result));
    let widest = results.filter(|ty| ty.is_vector() && ty.is_integer()).max_by_key(|ty| ty.bytes(&builder.model));
    if let Some(Type { scalar, lanes }) = widest {
        let (own, mut ranges) = (builder.model.bytes(scalar), Ranges::default());
        let mut widths = NARROW_WIDTHS.into_iter().filter(|&bytes| bytes < own && bytes * lanes >= NARROWEST_REGISTER);
        let narrowed = widths.find_map(|bytes| {
            Narrower { bytes, ranges: &mut ranges, copies: FxHashMap::default() }.block(builder, &instr.blocks[0])
        });
        instr.blocks = narrowed.map_or(instr.blocks, |block| vec![block]);
    }
    builder.push(instr);
}

/// Copies a statement with no vector wider than `bytes`. Each method gives `None` where that is not possible.
struct Narrower<'a> {
    bytes: u32,
    ranges: &'a mut Ranges,
    /// The copy of each of the statement's values. For a wider one it is the low bytes, unsigned.
    copies: FxHashMap<Value, Option<Value>>,
}

impl Narrower<'_> {
    fn signed(&self) -> Scalar {
        Scalar::signed_of(self.bytes)
    }

    fn is_wide(&self, function: &Function, value: Value) -> bool {
        function.ty(value).is_vector() && function.lane_bytes(value) > self.bytes
    }

    /// The type of a value's copy.
    fn narrow_type(&self, function: &Function, value: Value) -> Type {
        let ty = function.ty(value);
        if self.is_wide(function, value) { ty.with_scalar(self.signed().unsigned()) } else { ty }
    }

    fn copy(&self, value: Value) -> Option<Value> {
        self.copies.get(&value).copied().unwrap_or(Some(value))
    }

    fn copies(&self, values: &[Value]) -> Option<Values> {
        values.iter().map(|&value| self.copy(value)).collect()
    }

    /// The values, whole, in the first of the types that holds them all.
    fn exactly(&mut self, builder: &mut Builder, values: &[Value], types: &[Scalar]) -> Option<Values> {
        let &ty = types.iter().find(|&&ty| values.iter().all(|&value| self.ranges.fits(builder, value, ty)))?;
        Some(self.copies(values)?.into_iter().map(|low| builder.convert(low, ty)).collect())
    }

    fn block(&mut self, builder: &mut Builder, block: &Block) -> Option<Block> {
        let mut yields = None;
        let copy = builder.body(|builder| {
            yields = block
                .instrs
                .iter()
                .try_for_each(|instr| self.instr(builder, instr))
                .and_then(|()| self.copies(&block.yields));
        });
        Some(Block { yields: yields?, ..copy })
    }

    /// Fails only for an instruction that must run. A value that has no copy may turn out to be unused.
    fn instr(&mut self, builder: &mut Builder, instr: &Instr) -> Option<()> {
        let is_wide = instr.results.iter().chain(&instr.operands).any(|&value| self.is_wide(builder, value));
        if let ([result], [], false) = (&instr.results[..], &instr.blocks[..], instr.op.has_effect()) {
            let copy = match is_wide {
                true => self.narrowed(builder, instr),
                false => self
                    .copies(&instr.operands)
                    .map(|operands| builder.op(instr.op.clone(), builder.ty(*result), &operands)),
            };
            self.copies.insert(*result, copy);
            return Some(());
        }
        let operands = match instr.op {
            Op::Accumulate(_, ReductionOp::Operator(BinaryOp::Add | BinaryOp::Sub)) if is_wide => {
                [self.term(builder, instr.accessed())?][..].into()
            }
            Op::If => self.copies(&instr.operands)?,
            _ => self.copies(&instr.operands).filter(|_| !is_wide)?,
        };
        let blocks = instr.blocks.iter().map(|inner| self.block(builder, inner)).collect::<Option<_>>()?;
        let results = builder.values_like(&instr.results);
        for &result in &results {
            let ty = self.narrow_type(builder, result);
            builder.set_type(result, ty);
        }
        if instr.op == Op::If {
            self.ranges.note_branch(builder, instr);
        }
        self.copies.extend(instr.results.iter().copied().zip(results.iter().copied().map(Some)));
        builder.push(Instr { results, op: instr.op.clone(), operands, blocks });
        Some(())
    }

    /// The copy of an operation that has a wide operand or result.
    fn narrowed(&mut self, builder: &mut Builder, instr: &Instr) -> Option<Value> {
        use BinaryOp::{Add, BitAnd, BitOr, BitXor, Div, Mul, Rem, Shl, Shr, Sub};
        let (ty, operands) = (self.narrow_type(builder, instr.result()), &instr.operands[..]);
        let either_sign = [self.signed(), self.signed().unsigned()];
        if instr.results.iter().chain(operands).any(|&value| builder.ty(value).is_float()) {
            return None;
        }
        let low = match instr.op {
            Op::Splat => {
                let scalar = builder.convert(self.copy(operands[0])?, ty.scalar);
                builder.splat(scalar, ty.lanes)
            }
            Op::Convert => self.copy(operands[0])?,
            // x86 cannot multiply single bytes.
            Op::Binary(Mul | Div | Rem) if self.bytes == 1 => return None,
            Op::Index(_)
            | Op::Select
            | Op::Unary(UnaryOp::Negate | UnaryOp::Complement)
            | Op::Binary(Add | Sub | Mul | BitAnd | BitOr | BitXor) => {
                builder.op(instr.op.clone(), ty, &self.copies(operands)?)
            }
            Op::Binary(op @ (Shl | Shr | Div | Rem)) => {
                let allowed = if matches!(op, Shl | Shr) { 0..8 * i128::from(self.bytes) } else { 1..i128::MAX };
                builder.constant(operands[1]).filter(|number| allowed.contains(number))?;
                let operands =
                    if op == Shl { self.copies(operands)? } else { self.exactly(builder, operands, &either_sign)? };
                builder.binary(op, operands[0], operands[1])
            }
            Op::Binary(op) if op.is_comparison() => {
                let operands = self.exactly(builder, operands, &either_sign)?;
                builder.binary(op, operands[0], operands[1])
            }
            Op::Call(ref call) if is_absolute(call.name) => match self.exactly(builder, operands, &either_sign[..1]) {
                Some(operand) => builder.same(instr.op.clone(), &operand),
                None => {
                    let (Op::Binary(Sub), &[left, right]) = builder.parts(operands[0])? else { return None };
                    let pair = self.exactly(builder, &[left, right], &either_sign)?;
                    builder.op(Op::AbsDiff, ty, &pair)
                }
            },
            _ => return None,
        };
        Some(builder.convert(low, ty.scalar))
    }

    /// The term of a 32-bit sum, as the extension of narrow operands, which is what targets can sum in one instruction.
    fn term(&mut self, builder: &mut Builder, term: Value) -> Option<Value> {
        let ty = builder.ty(term);
        if ty.is_float() || builder.lane_bytes(term) != 4 || self.bytes * ty.lanes != builder.target().register_bytes {
            return None;
        }
        let (term, narrow) = (builder.uncast(term), [if self.bytes == 1 { Scalar::UChar } else { Scalar::Short }]);
        let factors = match builder.parts(term) {
            Some((Op::Binary(BinaryOp::Mul), &[left, right])) if self.bytes == 2 => {
                self.exactly(builder, &[left, right], &narrow)
            }
            _ => None,
        };
        let factors = factors.or_else(|| self.exactly(builder, &[term], &narrow))?;
        let extended: Values =
            factors.into_iter().map(|factor| builder.op(Op::Convert, ty.with_scalar(Scalar::Int), &[factor])).collect();
        let product = extended.into_iter().reduce(|left, right| builder.binary(BinaryOp::Mul, left, right))?;
        Some(builder.convert(product, ty.scalar))
    }
}
