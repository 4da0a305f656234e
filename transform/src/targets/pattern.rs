//! The trees of operations that rules match.

use crate::types::{DataModel, Scalar, ValueType};

/// A pattern such as `dot:i16(a:u8, b:i8)` or `select(a, b, 0)`.
///
/// An operation has its name in the IR's text, with these exceptions. `convert` is `sext`, `zext` or `trunc` between
/// integers of different sizes. `shr` is `sar` on signed integers. `select` is `choose` on one condition for all
/// lanes. A call has the name of its function for `double`.
/// An access with a mask is `masked_load(a, b)` or `masked_store(a, b, c)`: the address, any value, and the mask.
///
/// A single letter is an operand of the instruction, and a number is that constant in every lane. Conversions that only
/// change the signedness are looked through.
#[derive(Debug, PartialEq, Eq)]
pub enum Pattern {
    Operation {
        name: &'static str,
        result: TypeClass,
        operands: Vec<Pattern>,
    },
    /// Counted from `a`.
    Variable(usize, TypeClass),
    Constant(i128),
}

/// The types that may stand after a colon: `i` signed, `u` unsigned, `x` either, `f` floating or `b` any of these, and
/// perhaps a number of bits. With no colon, any type will do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TypeClass {
    kind: char,
    bits: Option<u32>,
}

impl TypeClass {
    const ANY: Self = Self { kind: 'b', bits: None };

    fn parse(word: &str) -> Option<Self> {
        let kind = word.chars().next().filter(|kind| "iuxfb".contains(*kind))?;
        Some(Self { kind, bits: if word.len() > 1 { Some(word[1..].parse().ok()?) } else { None } })
    }

    pub fn includes(self, scalar: Scalar, model: &DataModel) -> bool {
        let is_of_kind = match self.kind {
            'i' => !scalar.is_float() && !model.is_unsigned(scalar),
            'u' => model.is_unsigned(scalar),
            'x' => !scalar.is_float(),
            'f' => scalar.is_float(),
            _ => true,
        };
        is_of_kind && self.bits.is_none_or(|bits| bits == 8 * model.bytes(scalar))
    }
}

impl Pattern {
    /// `None` unless the whole text is one operation.
    pub(super) fn parse(mut text: &'static str) -> Option<Self> {
        Self::take(&mut text).filter(|pattern| text.is_empty() && matches!(pattern, Self::Operation { .. }))
    }

    fn take(text: &mut &'static str) -> Option<Self> {
        let (word, rest) = text.split_at(text.find(['(', ',', ')']).unwrap_or(text.len()));
        let (name, class) = match word.trim().split_once(':') {
            Some((name, class)) => (name, TypeClass::parse(class)?),
            None => (word.trim(), TypeClass::ANY),
        };
        *text = rest;
        if !rest.starts_with('(') {
            return match name.as_bytes() {
                &[letter @ b'a'..=b'q'] => Some(Self::Variable((letter - b'a').into(), class)),
                _ => name.parse().ok().map(Self::Constant),
            };
        }
        let mut operands = Vec::new();
        while let Some(rest) = text.strip_prefix(if operands.is_empty() { '(' } else { ',' }) {
            *text = rest;
            operands.push(Self::take(text)?);
        }
        *text = text.strip_prefix(')')?;
        Some(Self::Operation { name, result: class, operands })
    }

    pub(super) fn root(&self) -> &'static str {
        if let Self::Operation { name, .. } = self { name } else { "" }
    }

    /// How many operations and constants it covers.
    pub fn size(&self) -> usize {
        match self {
            Self::Operation { operands, .. } => 1 + operands.iter().map(Self::size).sum::<usize>(),
            Self::Variable(..) => 0,
            Self::Constant(_) => 1,
        }
    }

    /// Whether it is one operation from these types to `result`. The last type stands for any further operands.
    pub(super) fn is_single(&self, types: &[ValueType], result: Scalar, model: &DataModel) -> bool {
        let Self::Operation { result: class, operands, .. } = self else { return false };
        let types = types.iter().chain(types.last().into_iter().cycle());
        let takes = |(each, ty): (&Self, &ValueType)| matches!(each, Self::Variable(_, class) if class.includes(ty.scalar, model));
        class.includes(result, model) && operands.iter().zip(types).all(takes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_nest_and_malformed_ones_are_refused() {
        let pattern = Pattern::parse("trunc:u8(shr(add(zext(a:u8), 1), 1))").unwrap();
        assert_eq!((pattern.root(), pattern.size()), ("trunc", 6));
        for text in ["a", "add(a, b", "add(a, b))", "add(a:z8, b)", "add(first, b)", "add()"] {
            assert_eq!(Pattern::parse(text), None, "{text}");
        }
    }
}
