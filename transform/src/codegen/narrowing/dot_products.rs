//! Pairs the products in a sum, so that one instruction multiplies and adds narrow factors.
//!
//! ```text
//! add(mul(int(%a: short16), 3), mul(int(%b: short16), 5))  =>  dot(zip(%a, %b), zip(3, 5))
//! ```

use super::terms::{Factor, Product, Term, total};
use super::{Narrower, register_bytes, unsigned};
use crate::ast::BinaryOp;
use crate::codegen::selection::rule_for;
use crate::ir::{Builder, Function, Op, Type, Value};
use crate::model::Interval;
use crate::types::Scalar;

impl Narrower {
    /// The low bytes of a sum or a product, if some of its products have factors of half that size.
    pub(super) fn as_dot_products(&mut self, builder: &mut Builder, sum: Value, bytes: u32) -> Option<Value> {
        let types = match bytes {
            _ if bytes <= register_bytes(builder, sum) => return None,
            2 => [Scalar::UChar, Scalar::SChar],
            4 => [Scalar::Short; 2],
            _ => return None,
        };
        let ty = Type { scalar: Scalar::signed_of(bytes), ..builder.ty(sum) };
        if rule_for(builder, &Op::Dot, &types, ty.lanes, ty.scalar).is_none_or(|rule| rule.cost > 1) {
            return self.as_widening_product(builder, sum, bytes);
        }
        // A part that fits the factors' lanes is summed there.
        let opens = |this: &mut Self, part: Value| bytes == 2 || !this.comes_in(builder, part, Scalar::Short, bytes);
        let (terms, mut constant) = self.terms(builder, sum, bytes, &opens);
        let mut products: Vec<_> = terms.iter().map(|&term| self.product(builder, term, types, bytes)).collect();
        let mut partners = vec![None; terms.len()];
        for at in 0..terms.len() {
            if let Some([first, second]) = self.distributed(builder, terms[at], types, bytes)
                && products[at].is_none()
            {
                partners[at] = Some((first, (None, second)));
            }
            let Some(first) = products[at].take() else { continue };
            let suits = |second: &mut Product| can_pair(builder, [&first, second], bytes);
            let second = products.iter_mut().enumerate().find_map(|(at, it)| Some((Some(at), it.take_if(suits)?)));
            // Wide products are slow, so even one goes in a pair, with the constant if it can.
            let filler = || {
                let fits = !first.is_negated && builder.model.wrapped(constant, Scalar::Short) == constant;
                let number = if fits { std::mem::take(&mut constant) } else { 0 };
                (None, Product { factors: [Factor::Constant(number), Factor::Constant(1)], ..first })
            };
            let is_product = !matches!(terms[at].factors[1], Factor::Constant(1));
            partners[at] = second.or_else(|| (bytes == 4 && is_product).then(filler)).map(|second| (first, second));
        }
        if partners.iter().all(Option::is_none) {
            return None;
        }
        let is_partner = |at: usize| partners.iter().flatten().any(|(_, (partner, _))| *partner == Some(at));
        let mut parts = Vec::new();
        for (at, &Term { value, is_negated, .. }) in terms.iter().enumerate().filter(|&(at, _)| !is_partner(at)) {
            parts.push(match partners[at] {
                Some((first, (_, second))) => (self.paired(builder, [first, second], types, ty), first.is_negated),
                None => (self.low(builder, value, bytes), is_negated),
            });
        }
        parts.extend((constant != 0).then(|| (builder.int(ty, constant), false)));
        Some(total(builder, parts))
    }

    /// A term `k * (a + b)` or `k * (a - b)` as two products that make a pair.
    fn distributed(&mut self, function: &Function, term: Term, types: [Scalar; 2], bytes: u32) -> Option<[Product; 2]> {
        let ([Factor::Value(sum), weight @ Factor::Constant(_)] | [weight @ Factor::Constant(_), Factor::Value(sum)]) =
            term.factors
        else {
            return None;
        };
        let is_own = self.uses.get(sum.number()) == Some(&1) && function.lane_bytes(sum) >= bytes;
        let (&Op::Binary(op @ (BinaryOp::Add | BinaryOp::Sub)), &[left, right]) =
            function.parts(function.uncast(sum))?
        else {
            return None;
        };
        let signs = [(left, term.is_negated), (right, term.is_negated != (op == BinaryOp::Sub))];
        let [first, second] = signs.map(|(part, is_negated)| {
            self.product(function, Term { is_negated, factors: [Factor::Value(part), weight], ..term }, types, bytes)
        });
        Some([first?, second?]).filter(|[first, second]| is_own && can_pair(function, [first, second], bytes))
    }

    fn paired(&mut self, builder: &mut Builder, products: [Product; 2], types: [Scalar; 2], ty: Type) -> Value {
        let zipped = [0, 1].map(|at| {
            let pair = products.map(|product| self.factor(builder, product.factors[at], ty.with_scalar(types[at])));
            builder.op(Op::Zip, Type { scalar: types[at], lanes: 2 * ty.lanes }, &pair)
        });
        builder.op(Op::Dot, ty, &zipped)
    }

    fn as_widening_product(&mut self, builder: &mut Builder, product: Value, bytes: u32) -> Option<Value> {
        let (Op::Binary(BinaryOp::Mul), &[left, right]) = builder.parts(product)? else { return None };
        let lanes = builder.ty(product).lanes;
        let types = [Scalar::signed_of, unsigned].map(|of_size| [of_size(bytes / 2), of_size(bytes)]);
        let [narrow, wide] = types.into_iter().find(|&[narrow, wide]| {
            rule_for(builder, &Op::WideningMul, &[narrow], lanes, wide).is_some()
                && [left, right].iter().all(|&factor| self.comes_in(builder, factor, narrow, bytes))
        })?;
        let factors = [left, right].map(|factor| self.as_type(builder, factor, narrow));
        Some(builder.op(Op::WideningMul, Type { scalar: wide, lanes }, &factors))
    }
}

/// Whether one multiply-add gives the sum of two products in so many bytes. On bytes it would saturate.
fn can_pair(function: &Function, [first, second]: [&Product; 2], bytes: u32) -> bool {
    let both = Interval::binary(BinaryOp::Add, first.interval, second.interval);
    first.is_negated == second.is_negated
        && (bytes == 4 || both.is_some_and(|both| both.is_within(function.model.range(Scalar::Short))))
}
