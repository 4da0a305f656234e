//! Each function reduces its argument to a small interval, and sums as much of a Taylor series there as `bits` ask for.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_4, LN_2, LOG2_E, SQRT_2};

use crate::ast::{BinaryOp, UnaryOp};
use crate::ir::{Builder, Op, Type, Value};
use crate::types::Scalar;

/// The logarithm in a `float` power needs so many bits, since its error is multiplied by up to 87.
pub const SINGLE_POWER_BITS: u32 = 32;

/// Constants as sums. All parts but the last are short enough that their products with the multiples used are exact.
const LN_2_SINGLE: &[f64] = &[0.693145751953125, 1.4286068203094173e-06];
const LN_2_DOUBLE: &[f64] = &[0.6931471805601177, -1.7239444525614835e-13];
const HALF_PI_SINGLE: &[f64] = &[1.5703125, 0.0004837512969970703, 7.549533620476723e-08, 2.563344151594519e-12];
const HALF_PI_DOUBLE: &[f64] = &[1.5707963267341256, 6.077100506303966e-11, 2.0222662487959506e-21];

pub struct Formulas<'a, 'f> {
    pub builder: &'a mut Builder<'f>,
    pub ty: Type,
}

fn factorial(number: u32) -> f64 {
    (1..=number).map(f64::from).product()
}

impl Formulas<'_, '_> {
    fn is_single(&self) -> bool {
        self.ty.scalar == Scalar::Float
    }

    fn fraction_bits(&self) -> i128 {
        i128::from(if self.is_single() { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS }) - 1
    }

    fn bits_of_number(&self, number: f64) -> i128 {
        if self.is_single() { (number as f32).to_bits().into() } else { number.to_bits().into() }
    }

    /// It is spelled by its bits, which no flag or rounding mode changes.
    pub fn number(&mut self, number: f64) -> Value {
        let bits = self.builder.int(self.ty.bits(&self.builder.model), self.bits_of_number(number));
        self.builder.bitcast(bits, self.ty.scalar)
    }

    fn bits(&mut self, value: Value) -> Value {
        self.builder.bitcast(value, self.ty.bits(&self.builder.model).scalar)
    }

    fn with(&mut self, op: BinaryOp, left: Value, number: f64) -> Value {
        let right = self.number(number);
        self.builder.binary(op, left, right)
    }

    /// The bits of a value without its sign, and those of its sign.
    fn split_sign(&mut self, value: Value) -> [Value; 2] {
        let (bits, sign) = (self.bits(value), self.bits_of_number(-0.0));
        [sign - 1, sign].map(|mask| self.builder.binary_with(BinaryOp::BitAnd, bits, mask))
    }

    fn with_sign(&mut self, value: Value, sign: Value) -> Value {
        let bits = self.bits(value);
        let signed = self.builder.binary(BinaryOp::BitXor, bits, sign);
        self.builder.bitcast(signed, self.ty.scalar)
    }

    /// The lanes whose magnitude is greater than `limit`, or that are NaN. It raises no exception.
    pub fn is_beyond(&mut self, value: Value, limit: f64) -> Value {
        let ([magnitude, _], limit) = (self.split_sign(value), self.bits_of_number(limit));
        self.builder.binary_with(BinaryOp::Gt, magnitude, limit)
    }

    /// The same for the lanes that are not between two positive numbers.
    pub fn is_outside(&mut self, value: Value, least: f64, greatest: f64) -> Value {
        let (bits, ends) = (self.bits(value), [least, greatest].map(|end| self.bits_of_number(end)));
        let sides = [
            self.builder.binary_with(BinaryOp::Lt, bits, ends[0]),
            self.builder.binary_with(BinaryOp::Gt, bits, ends[1]),
        ];
        self.builder.binary(BinaryOp::Or, sides[0], sides[1])
    }

    /// The sum of `coefficient(k) * x^k`, up to the first term that is too small to count wherever `|x| <= reach`.
    fn series(&mut self, x: Value, reach: f64, bits: u32, coefficient: impl Fn(u32) -> f64) -> Value {
        let counts = |&power: &u32| coefficient(power).abs() * reach.powi(power as i32) > 0.5_f64.powi(bits as i32 + 1);
        let last = (0..).take_while(counts).last().unwrap_or(0);
        (0..last).rev().fold(self.number(coefficient(last)), |sum, power| {
            let product = self.builder.binary(BinaryOp::Mul, sum, x);
            self.with(BinaryOp::Add, product, coefficient(power))
        })
    }

    /// The nearest multiple of a constant, as an `int`, and what is left. It is the same in every rounding mode.
    fn reduced(&mut self, x: Value, inverse: f64, parts: &[f64]) -> [Value; 2] {
        let ([_, sign], half, scaled) = (self.split_sign(x), self.number(0.5), self.with(BinaryOp::Mul, x, inverse));
        let half = self.with_sign(half, sign);
        let rounded = self.builder.binary(BinaryOp::Add, scaled, half);
        let multiple = self.builder.convert(rounded, Scalar::Int);
        let real = self.builder.convert(multiple, self.ty.scalar);
        let rest = parts.iter().fold(x, |rest, &part| {
            let taken = self.with(BinaryOp::Mul, real, part);
            let rest = self.builder.binary(BinaryOp::Sub, rest, taken);
            // A build that reorders would add the parts up first.
            self.builder.same(Op::Opaque, &[rest])
        });
        [multiple, rest]
    }

    /// Some `int`s, shifted left in lanes of the floating type's size.
    fn shifted(&mut self, numbers: Value, count: i128) -> Value {
        let ty = self.ty.bits(&self.builder.model).scalar;
        let wide = self.builder.convert(numbers, ty.unsigned());
        let shifted = self.builder.binary_with(BinaryOp::Shl, wide, count);
        self.builder.convert(shifted, ty)
    }

    /// `scale` and `excess`, for which `exp(x)` is `scale * (1 + excess)`. The first is a power of two.
    fn exp_parts(&mut self, x: Value, bits: u32) -> [Value; 2] {
        let [power, rest] = self.reduced(x, LOG2_E, if self.is_single() { LN_2_SINGLE } else { LN_2_DOUBLE });
        let biased = self.builder.binary_with(BinaryOp::Add, power, self.bits_of_number(1.0) >> self.fraction_bits());
        let scale = self.shifted(biased, self.fraction_bits());
        let scale = self.builder.bitcast(scale, self.ty.scalar);
        let quotient = self.series(rest, LN_2 / 2.0, bits, |power| 1.0 / factorial(power + 1));
        [scale, self.builder.binary(BinaryOp::Mul, quotient, rest)]
    }

    pub fn exp(&mut self, x: Value, bits: u32) -> Value {
        let [scale, excess] = self.exp_parts(x, bits);
        let whole = self.with(BinaryOp::Add, excess, 1.0);
        self.builder.binary(BinaryOp::Mul, whole, scale)
    }

    /// `t / (t + 2)`, where `t` is `exp(2x) - 1`.
    pub fn tanh(&mut self, x: Value, bits: u32) -> Value {
        let ([magnitude, sign], flat) = (self.split_sign(x), self.number(20.0));
        let magnitude = self.builder.bitcast(magnitude, self.ty.scalar);
        let magnitude = self.builder.same(Op::Min, &[magnitude, flat]);
        let doubled = self.builder.binary(BinaryOp::Add, magnitude, magnitude);
        let [scale, excess] = self.exp_parts(doubled, bits);
        let (whole, scaled) = (self.with(BinaryOp::Sub, scale, 1.0), self.builder.binary(BinaryOp::Mul, scale, excess));
        let whole = self.builder.same(Op::Opaque, &[whole]);
        let numerator = self.builder.binary(BinaryOp::Add, whole, scaled);
        let denominator = self.with(BinaryOp::Add, numerator, 2.0);
        let quotient = self.builder.binary(BinaryOp::Div, numerator, denominator);
        self.with_sign(quotient, sign)
    }

    /// `x` is `m * 2^e` with `m` near 1, and `log(m)` is `2 atanh((m - 1) / (m + 1))`.
    pub fn log(&mut self, x: Value, bits: u32) -> Value {
        let (whole, start) = (self.bits(x), self.bits_of_number(SQRT_2 / 2.0));
        let above = self.builder.binary_with(BinaryOp::Sub, whole, start);
        let exponent = self.builder.binary_with(BinaryOp::Shr, above, self.fraction_bits());
        let exponent = self.builder.convert(exponent, Scalar::Int);
        let fraction = self.builder.binary_with(BinaryOp::BitAnd, above, (1 << self.fraction_bits()) - 1);
        let near_one = self.builder.binary_with(BinaryOp::Add, fraction, start);
        let near_one = self.builder.bitcast(near_one, self.ty.scalar);
        let [less, more] = [BinaryOp::Sub, BinaryOp::Add].map(|op| self.with(op, near_one, 1.0));
        let ratio = self.builder.binary(BinaryOp::Div, less, more);
        let (square, reach) =
            (self.builder.binary(BinaryOp::Mul, ratio, ratio), ((SQRT_2 - 1.0) / (SQRT_2 + 1.0)).powi(2));
        let quotient = self.series(square, reach, bits, |power| 2.0 / f64::from(2 * power + 1));
        let (small, exponent) =
            (self.builder.binary(BinaryOp::Mul, quotient, ratio), self.builder.convert(exponent, self.ty.scalar));
        let large = self.with(BinaryOp::Mul, exponent, LN_2);
        self.builder.binary(BinaryOp::Add, large, small)
    }

    /// The quarter of the circle picks a series and a sign. The cosine is a quarter ahead.
    pub fn sine(&mut self, x: Value, is_cosine: bool, bits: u32) -> Value {
        let [quarter, rest] =
            self.reduced(x, FRAC_2_PI, if self.is_single() { HALF_PI_SINGLE } else { HALF_PI_DOUBLE });
        let quarter = self.builder.binary_with(BinaryOp::Add, quarter, is_cosine.into());
        let square = self.builder.binary(BinaryOp::Mul, rest, rest);
        let [cosine, quotient] = [0, 1].map(|odd| {
            self.series(square, FRAC_PI_4 * FRAC_PI_4, bits, |power| {
                (-1.0_f64).powi(power as i32) / factorial(2 * power + odd)
            })
        });
        let (sine, parity) = (
            self.builder.binary(BinaryOp::Mul, quotient, rest),
            self.builder.binary_with(BinaryOp::BitAnd, quarter, 1),
        );
        let is_even = self.builder.binary_with(BinaryOp::Eq, parity, 0);
        let (value, half) =
            (self.builder.select(is_even, sine, cosine), self.builder.binary_with(BinaryOp::BitAnd, quarter, 2));
        let (is_first_half, negated) =
            (self.builder.binary_with(BinaryOp::Eq, half, 0), self.builder.unary(UnaryOp::Negate, value));
        self.builder.select(is_first_half, value, negated)
    }
}
