//! Does integer arithmetic in fewer bytes than C's promotions ask for, and with the target's fixed-point operations.
//!
//! ```text
//!    store y[i + lane] (uchar(shr(add(add(int(%a: uchar32), int(%b: uchar32)), 1), 1)))
//! => store y[i + lane] (average(%a, %b))
//! ```
//!
//! Each use asks for as many low bytes of a value as it needs. The low bits of a sum or a product depend only on the low
//! bits of its operands. Any other operation takes the narrowest type in which the ranges show its operands to fit.
//! What stays wider than a register is split by legalisation.

mod comparisons;
mod dot_products;
mod partial_sums;
mod placement;
mod saturation;
mod shifts;
mod terms;

use rustc_hash::FxHashMap;

use super::dead_code;
use super::ranges::Ranges;
use super::selection::rule_for;
use crate::ast::{BinaryOp, UnaryOp};
use crate::ir::{Block, Builder, Function, Instr, Op, Type, Value, Values};
use crate::model::Interval;
use crate::targets::NARROWEST_REGISTER;
use crate::types::Scalar;
pub use saturation::saturate;

pub fn run(function: &mut Function) {
    if !function.body.all_instrs().flat_map(|instr| &instr.results).any(|&result| is_integer_vector(function, result)) {
        return;
    }
    let mut narrower = Narrower { uses: function.use_counts(), ..Narrower::default() };
    let mut body = std::mem::take(&mut function.body);
    let made = Builder::new(function).body(|builder| narrower.block(builder, &mut body));
    function.body = body;
    placement::insert(function, made.instrs, &narrower.anchors);
    dead_code::keeping_exceptions(function);
}

fn is_integer_vector(function: &Function, value: Value) -> bool {
    function.ty(value).is_vector() && function.ty(value).is_integer()
}

/// The operation that gives a value, if it takes and gives only integers and is built again for each use.
fn narrowable(function: &Function, value: Value) -> Option<(Op, Values)> {
    let (op, operands) = function.parts(value).filter(|_| function.ty(value).is_vector())?;
    let is_known = matches!(
        op,
        Op::Index(_) | Op::Splat | Op::Convert | Op::Assume(_) | Op::Select | Op::Min | Op::Max | Op::AbsDiff
    ) || matches!(op, Op::Unary(_) | Op::Binary(_) | Op::PartialSum(_));
    let is_comparison = matches!(op, Op::Binary(op) if op.is_comparison()) && function.ty(operands[0]).is_integer();
    let has_floats = operands.iter().any(|&operand| function.ty(operand).is_float());
    (is_known && function.ty(value).is_integer() && !has_floats || is_comparison).then(|| (op.clone(), operands.into()))
}

fn unsigned(bytes: u32) -> Scalar {
    Scalar::signed_of(bytes).unsigned()
}

/// The narrowest lanes with which a value still fills the narrowest register.
fn least_bytes(function: &Function, value: Value) -> u32 {
    (NARROWEST_REGISTER / function.ty(value).lanes).clamp(1, function.lane_bytes(value))
}

/// The widest lanes with which a value still fits one register.
fn register_bytes(function: &Function, value: Value) -> u32 {
    (function.target().register_bytes / function.ty(value).lanes).max(1)
}

/// The narrowest type of at least so many bytes that holds an interval, signed if that will do.
fn holding(function: &Function, interval: Interval, least: u32) -> Option<Scalar> {
    let sizes = [1, 2, 4, 8].into_iter().filter(|&bytes| bytes >= least);
    sizes
        .flat_map(|bytes| [Scalar::signed_of(bytes), unsigned(bytes)])
        .find(|&ty| interval.is_within(function.model.range(ty)))
}

/// Its methods take the function's old values, and push what they make to one block that is placed afterwards.
#[derive(Default)]
struct Narrower {
    ranges: Ranges,
    /// By the number of each old value.
    uses: Vec<u32>,
    /// The low bytes of each value, by their number.
    lows: FxHashMap<(Value, u32), Value>,
    natural: FxHashMap<Value, u32>,
    /// The narrower results of branches, by the old ones.
    results: FxHashMap<Value, Value>,
    /// For some new values, an old one that they must not come before.
    anchors: FxHashMap<Value, Value>,
}

impl Narrower {
    fn block(&mut self, builder: &mut Builder, block: &mut Block) {
        for instr in &mut block.instrs {
            if instr.results.first().is_some_and(|&result| narrowable(builder, result).is_some()) {
                // In this order, no question about it has to follow a long chain of operands.
                self.ranges.of(builder, instr.result());
                self.natural(builder, instr.result());
                continue;
            }
            instr.operands.iter_mut().for_each(|operand| *operand = self.whole(builder, *operand));
            instr.blocks.iter_mut().for_each(|inner| self.block(builder, inner));
            if instr.op == Op::If {
                self.narrow_results(builder, instr);
            } else {
                instr
                    .blocks
                    .iter_mut()
                    .flat_map(|inner| &mut inner.yields)
                    .for_each(|it| *it = self.whole(builder, *it));
            }
        }
    }

    fn narrow_results(&mut self, builder: &mut Builder, branch: &mut Instr) {
        self.ranges.note_branch(builder, branch);
        for (at, result) in branch.results.iter_mut().enumerate() {
            let yields: Values = branch.blocks.iter().map(|arm| arm.yields[at]).collect();
            let yields = match is_integer_vector(builder, *result) {
                true => self.exactly(builder, &yields, register_bytes(builder, *result)),
                false => yields.iter().map(|&value| self.whole(builder, value)).collect(),
            };
            branch.blocks.iter_mut().zip(&yields).for_each(|(arm, &value)| arm.yields[at] = value);
            let ty = builder.ty(yields[0]);
            if ty != builder.ty(*result) {
                let narrow = builder.value_like(*result, ty);
                self.results.insert(std::mem::replace(result, narrow), narrow);
            }
        }
    }

    /// A value of any type, in that type.
    fn whole(&mut self, builder: &mut Builder, value: Value) -> Value {
        match builder.ty(value) {
            ty if ty.is_mask() => self.mask(builder, value),
            ty if is_integer_vector(builder, value) => self.as_type(builder, value, ty.scalar),
            _ => value,
        }
    }

    /// A value converted to a type.
    fn as_type(&mut self, builder: &mut Builder, value: Value, ty: Scalar) -> Value {
        let low = self.low(builder, value, builder.model.bytes(ty));
        builder.convert(if builder.ty(low).scalar == ty { low } else { builder.uncast(low) }, ty)
    }

    /// Values of one type, whole, in the narrowest type of at least `least` bytes that they can be computed in.
    fn exactly(&mut self, builder: &mut Builder, values: &[Value], least: u32) -> Values {
        let ty = self.exact_type(builder, values, least);
        values.iter().map(|&value| self.as_type(builder, value, ty)).collect()
    }

    fn exact_type(&mut self, function: &Function, values: &[Value], least: u32) -> Scalar {
        let least = values.iter().map(|&value| self.natural(function, value)).fold(least, u32::max);
        let interval = values.iter().map(|&value| self.range(function, value)).reduce(Interval::hull);
        let narrow = interval.and_then(|it| holding(function, it, least.max(least_bytes(function, values[0]))));
        narrow
            .filter(|&ty| function.model.bytes(ty) < function.lane_bytes(values[0]))
            .unwrap_or(function.ty(values[0]).scalar)
    }

    fn range(&mut self, function: &Function, value: Value) -> Interval {
        self.ranges.of(function, value).expect("only integers are narrowed")
    }

    /// An interval whose numbers have the same low bytes as a value's.
    fn low_range(&mut self, function: &Function, value: Value, bytes: u32) -> Interval {
        let residues = self.ranges.residues(function, value).filter(|_| bytes <= function.lane_bytes(value));
        residues.unwrap_or_else(|| self.range(function, value))
    }

    /// Whether extending a value from a type gives so many of its low bytes, and it is computed in no wider lanes.
    fn comes_in(&mut self, function: &Function, value: Value, ty: Scalar, bytes: u32) -> bool {
        self.low_range(function, value, bytes).is_within(function.model.range(ty))
            && self.natural(function, value) <= function.model.bytes(ty)
    }

    /// The narrowest lanes in which a value can be computed with nothing to pack.
    fn natural(&mut self, function: &Function, value: Value) -> u32 {
        use BinaryOp::{Div, Mul, Rem, Shl, Shr};
        if let Some(&known) = self.natural.get(&value) {
            return known;
        }
        let own = function.lane_bytes(value);
        let bytes = match narrowable(function, value) {
            _ if !is_integer_vector(function, value) => 1,
            None => function.lane_bytes(*self.results.get(&value).unwrap_or(&value)),
            Some((Op::PartialSum(_), _)) => own,
            Some((Op::Binary(Shl | Div | Rem), operands)) if function.constant(operands[1]).is_none() => own,
            Some((Op::Binary(Shr), _)) if let Some(bytes) = self.fixed_point_bytes(function, value) => bytes,
            Some((Op::Binary(Shr | Div | Rem) | Op::Min | Op::Max | Op::AbsDiff, operands)) => {
                function.model.bytes(self.exact_type(function, &operands, 1))
            }
            // x86 cannot multiply single bytes.
            Some((op, operands)) => {
                let least = if op == Op::Binary(Mul) { 2 } else { 1 };
                operands.iter().map(|&operand| self.natural(function, operand)).fold(least, u32::max).min(own)
            }
        };
        self.natural.insert(value, bytes);
        bytes
    }

    /// Lanes of so many bytes, signed or not, with the low bytes of a value.
    fn low(&mut self, builder: &mut Builder, value: Value, bytes: u32) -> Value {
        if let Some(&known) = self.lows.get(&(value, bytes)) {
            return known;
        }
        let (own, least) = (builder.lane_bytes(value), least_bytes(builder, value));
        let is_uniform = matches!(builder.parts(value), Some((Op::Splat, _)));
        // Lanes narrower than those asked for save work only where these span several registers.
        let narrowest = self.natural(builder, value).max(register_bytes(builder, value)).min(own);
        let narrow = holding(builder, self.low_range(builder, value, bytes), narrowest);
        let low = match (narrow.filter(|&ty| builder.model.bytes(ty) < bytes), narrowable(builder, value)) {
            (_, None) => {
                let leaf = *self.results.get(&value).unwrap_or(&value);
                self.resized(builder, leaf, value, bytes)
            }
            (Some(ty), Some(_)) if !is_uniform && (bytes > own || !self.is_extension(builder, value, ty)) => {
                let is_natural = self.low_range(builder, value, bytes).least() >= 0;
                let narrow = self.as_type(builder, value, if is_natural { ty.unsigned() } else { ty });
                builder.convert(narrow, Scalar::signed_of(bytes))
            }
            (_, Some((Op::Min | Op::Max, _))) if let Some(saturated) = self.saturated(builder, value, bytes) => {
                saturated
            }
            (_, Some((op, operands))) if bytes < least && !is_uniform => {
                let low = self.rebuilt(builder, value, &op, &operands, least);
                self.resized(builder, low, value, bytes)
            }
            (_, Some((op, operands))) => self.rebuilt(builder, value, &op, &operands, bytes),
        };
        if let Some(name) = builder.name(value).map(str::to_owned).filter(|_| builder.constant(low).is_none()) {
            builder.set_name(low, &name);
        }
        self.lows.insert((value, bytes), low);
        low
    }

    /// Whether a value only extends one that is no wider than a type.
    fn is_extension(&mut self, function: &Function, value: Value, ty: Scalar) -> bool {
        let source = self.ranges.unconverted(function, value);
        narrowable(function, source).is_none() && function.lane_bytes(source) <= function.model.bytes(ty)
    }

    /// A value's operation on the low bytes of its operands. It is the old value itself if nothing changes.
    fn rebuilt(&mut self, builder: &mut Builder, value: Value, op: &Op, operands: &[Value], bytes: u32) -> Value {
        use BinaryOp::{Add, Div, Mul, Rem, Shl, Shr, Sub};
        let (own, ty) = (builder.ty(value), builder.ty(value).with_scalar(unsigned(bytes)));
        let has_own_size = builder.lane_bytes(value) == bytes;
        if matches!(op, Op::Binary(Add | Sub | Mul))
            && let Some(sum) = self.as_dot_products(builder, value, bytes)
        {
            return sum;
        }
        let new = match (op, operands) {
            (Op::Index(_) | Op::Splat, _) if has_own_size => value,
            (Op::Index(_), _) => self.in_place_of(builder, value, ty, &[]),
            (Op::Splat, &[scalar]) => {
                let scalar = builder.convert(scalar, ty.scalar);
                builder.splat(scalar, ty.lanes)
            }
            (Op::Convert, &[mask]) if builder.ty(mask).is_mask() => {
                let mask = self.mask(builder, mask);
                builder.op(Op::Convert, ty, &[mask])
            }
            (Op::Convert | Op::Assume(_), &[operand]) => self.low(builder, operand, bytes),
            (Op::PartialSum(_), &[term]) => self.partial_sum(builder, term, own),
            (Op::Binary(Shl | Shr), _) => self.shift(builder, value, bytes),
            (Op::Binary(Div | Rem) | Op::Min | Op::Max | Op::AbsDiff, _) => {
                let is_division = matches!(op, Op::Binary(_));
                let is_safe = !is_division || builder.constant(operands[1]).is_some_and(|divisor| divisor > 0);
                let least = if is_safe { bytes.max(1 + u32::from(is_division)) } else { builder.lane_bytes(value) };
                let operands = self.exactly(builder, operands, least);
                let ty = builder.ty(operands[0]);
                let ty = if *op == Op::AbsDiff { ty.with_scalar(ty.scalar.unsigned()) } else { ty };
                self.in_place_of(builder, value, ty, &operands)
            }
            (Op::Binary(Mul), _) if bytes == 1 && !has_own_size => self.low(builder, value, 2),
            (Op::Select, &[condition, then, otherwise]) => {
                let condition = self.whole(builder, condition);
                let ty = if has_own_size { own } else { ty };
                let [then, otherwise] = [then, otherwise].map(|side| self.as_type(builder, side, ty.scalar));
                builder.select(condition, then, otherwise)
            }
            (Op::Binary(_) | Op::Unary(UnaryOp::Negate | UnaryOp::Complement), _) => {
                let ty = if has_own_size { own } else { ty };
                let operands: Values =
                    operands.iter().map(|&operand| self.as_type(builder, operand, ty.scalar)).collect();
                self.in_place_of(builder, value, ty, &operands)
            }
            _ => unreachable!("`{}` is not narrowable", op.name()),
        };
        let is_unchanged = builder.ty(new) == own && builder.definition(new) == builder.definition(value);
        self.resized(builder, if is_unchanged { value } else { new }, value, bytes)
    }

    /// An old value's operation on new operands. It stays under the conditions that make it safe.
    fn in_place_of(&mut self, builder: &mut Builder, old: Value, ty: Type, operands: &[Value]) -> Value {
        let (op, _) = narrowable(builder, old).expect("only such a value is built again");
        let new = builder.op(op, ty, operands);
        self.anchors.insert(new, old);
        new
    }

    /// `lanes` in lanes of so many bytes. They have all of the old value `like`, or else at least that many of its bytes.
    fn resized(&mut self, builder: &mut Builder, mut lanes: Value, like: Value, bytes: u32) -> Value {
        while builder.lane_bytes(lanes) > bytes {
            let (interval, half) =
                (self.low_range(builder, like, builder.lane_bytes(lanes)), builder.lane_bytes(lanes) / 2);
            let fits = |ty: &Scalar| interval.is_within(builder.model.range(*ty));
            let types = [Scalar::signed_of(half), unsigned(half)].into_iter().filter(fits);
            let packed = Vec::from_iter(types).into_iter().find_map(|ty| saturation::saturate(builder, lanes, ty));
            lanes = packed.unwrap_or_else(|| builder.convert(lanes, unsigned(half)));
        }
        if builder.lane_bytes(lanes) < bytes { builder.convert(lanes, Scalar::signed_of(bytes)) } else { lanes }
    }

    /// An operation on two values of one type, if the target has it and they come in that type.
    fn fixed_point(&mut self, builder: &mut Builder, op: Op, pair: [Value; 2], ty: Scalar) -> Option<Value> {
        self.has_fixed_point(builder, &op, pair, ty).then(|| {
            let pair = pair.map(|operand| self.as_type(builder, operand, ty));
            builder.same(op, &pair)
        })
    }

    fn has_fixed_point(&mut self, function: &Function, op: &Op, pair: [Value; 2], ty: Scalar) -> bool {
        rule_for(function, op, &[ty], function.ty(pair[0]).lanes, ty).is_some()
            && pair.iter().all(|&operand| self.comes_in(function, operand, ty, function.lane_bytes(operand)))
    }
}
