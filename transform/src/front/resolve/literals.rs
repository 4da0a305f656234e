//! The values and types of numbers and character constants.

use crate::ast::ExprKind;
use crate::front::lexer::unquote;
use crate::types::{DataModel, Scalar};

pub fn literal(text: &str, model: &DataModel) -> Option<(ExprKind, Scalar)> {
    if text.ends_with('\'') {
        let [byte] = unquote(text)?.try_into().ok()?;
        let value = if model.char_is_signed { i128::from(byte.cast_signed()) } else { i128::from(byte) };
        return Some((ExprKind::Int(value), Scalar::Int));
    }
    let text = text.replace('\'', "");
    let lower = text.to_ascii_lowercase();
    let is_hex = lower.starts_with("0x");
    if lower.contains(['.', if is_hex { 'p' } else { 'e' }]) {
        Some((ExprKind::Float(text), floating_type(&lower, is_hex)?))
    } else {
        integer(&lower, model)
    }
}

fn floating_type(text: &str, is_hex: bool) -> Option<Scalar> {
    let (number, ty) = match (text.strip_suffix('f'), text.strip_suffix('l')) {
        (Some(number), _) => (number, Scalar::Float),
        (_, Some(number)) => (number, Scalar::LongDouble),
        _ => (text, Scalar::Double),
    };
    let is_plain =
        if is_hex { number.split_once('p')?.1.parse::<i32>().is_ok() } else { number.parse::<f64>().is_ok() };
    is_plain.then_some(ty)
}

fn integer(text: &str, model: &DataModel) -> Option<(ExprKind, Scalar)> {
    use Scalar::*;
    let (number, suffix) = text.split_at(text.trim_end_matches(['u', 'l']).len());
    let (digits, radix) = match number.split_at_checked(2) {
        Some(("0x", digits)) => (digits, 16),
        Some(("0b", digits)) => (digits, 2),
        _ => (number, if number.starts_with('0') { 8 } else { 10 }),
    };
    let value = i128::from(u64::from_str_radix(digits, radix).ok()?);
    let candidates = [Int, UInt, Long, ULong, LongLong, ULongLong].into_iter().skip(2 * suffix.matches('l').count());
    let mut allowed = candidates.filter(|&ty| match suffix.contains('u') {
        true => model.is_unsigned(ty),
        false => radix != 10 || !model.is_unsigned(ty),
    });
    Some((ExprKind::Int(value), allowed.find(|&ty| value <= model.range(ty).1)?))
}
