//! Makes a choice before a product that both its sides have, so that the product is made once.
//!
//! ```text
//!    select(%c, shr(mul(%a, %m), 16), neg(shr(mul(%b, %m), 16)))
//! => %q = shr(mul(select(%c, %a, %b), %m), 16); select(%c, %q, neg(%q))
//! ```

use crate::ast::{BinaryOp, UnaryOp};
use crate::ir::{Builder, Function, Op, Value, Values};

/// The operations that the two sides may have in common.
const DEEPEST: usize = 12;

/// What lies between a choice and the next one in.
enum Layer {
    /// An operation of both sides, which differ in its operand at this place.
    Shared(Value, usize),
    /// The side at this place is negated.
    Negated(usize),
}

/// `choose` makes the innermost choice. `uses` counts the uses of each old value.
pub fn factored(
    builder: &mut Builder,
    value: Value,
    uses: &[u32],
    choose: &mut dyn FnMut(&mut Builder, [Value; 3]) -> Value,
) -> Option<Value> {
    let (Op::Select, &[condition, then, otherwise]) = builder.parts(value)? else { return None };
    let (mut sides, mut layers) = ([then, otherwise], Vec::new());
    while layers.len() < DEEPEST
        && let Some(layer) = peeled(builder, &mut sides, uses)
    {
        layers.push(layer);
    }
    // A negation that has nothing in common inside it stays in the innermost choice.
    while let Some(&Layer::Negated(side)) = layers.last() {
        sides[side] = builder.unary(UnaryOp::Negate, sides[side]);
        layers.pop();
    }
    let is_product = |layer: &Layer| match layer {
        Layer::Shared(old, _) => matches!(builder.parts(*old), Some((Op::Binary(BinaryOp::Mul), _))),
        Layer::Negated(_) => false,
    };
    layers.iter().any(is_product).then_some(())?;
    let innermost = choose(builder, [condition, sides[0], sides[1]]);
    Some(layers.into_iter().rev().fold(innermost, |inner, layer| match layer {
        Layer::Shared(old, at) => {
            let (op, operands) = builder.parts(old).expect("a shared operation has a definition");
            let (op, mut operands) = (op.clone(), Values::from_slice(operands));
            operands[at] = inner;
            builder.op(op, builder.ty(old), &operands)
        }
        Layer::Negated(side) => {
            let mut sides = [inner; 2];
            sides[side] = builder.unary(UnaryOp::Negate, inner);
            builder.select(condition, sides[0], sides[1])
        }
    }))
}

/// Moves the sides one operation further in, unless something else uses them.
fn peeled(function: &Function, sides: &mut [Value; 2], uses: &[u32]) -> Option<Layer> {
    sides.iter().all(|side| uses.get(side.number()) == Some(&1)).then_some(())?;
    let [(op, first), (other, second)] = [function.parts(sides[0])?, function.parts(sides[1])?];
    let negated = [op, other].iter().position(|op| **op == Op::Unary(UnaryOp::Negate));
    if let Some(side) = negated.filter(|_| function.model.is_unsigned(function.ty(sides[0]).scalar)) {
        sides[side] = [first, second][side][0];
        return Some(Layer::Negated(side));
    }
    let is_shared = op == other && matches!(op, Op::Convert | Op::Binary(_));
    let mut differing = (0..first.len()).filter(|&at| is_shared && first[at] != second[at]);
    let (Some(at), None) = (differing.next(), differing.next()) else { return None };
    let (old, ty) = (sides[0], function.ty(first[at]));
    (ty.is_integer() && ty == function.ty(second[at])).then(|| {
        *sides = [first[at], second[at]];
        Layer::Shared(old, at)
    })
}
