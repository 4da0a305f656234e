//! C's types, and the sizes that the target compiler gives them.

use std::sync::Arc;

/// An arithmetic type. An enumeration is the integer type that the compiler gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Scalar {
    Bool,
    Char,
    SChar,
    UChar,
    Short,
    UShort,
    Int,
    UInt,
    Long,
    ULong,
    LongLong,
    ULongLong,
    Float,
    Double,
    LongDouble,
}

impl Scalar {
    pub fn is_float(self) -> bool {
        matches!(self, Self::Float | Self::Double | Self::LongDouble)
    }

    /// A floating type is left as it is.
    pub(crate) fn unsigned(self) -> Self {
        match self {
            Self::Char | Self::SChar => Self::UChar,
            Self::Short => Self::UShort,
            Self::Int => Self::UInt,
            Self::Long => Self::ULong,
            Self::LongLong => Self::ULongLong,
            _ => self,
        }
    }

    pub(crate) fn signed_of(bytes: u32) -> Self {
        match bytes {
            1 => Self::SChar,
            2 => Self::Short,
            4 => Self::Int,
            _ => Self::Long,
        }
    }

    pub fn spelling(self) -> &'static str {
        match self {
            Self::Bool => "_Bool",
            Self::Char => "char",
            Self::SChar => "signed char",
            Self::UChar => "unsigned char",
            Self::Short => "short",
            Self::UShort => "unsigned short",
            Self::Int => "int",
            Self::UInt => "unsigned",
            Self::Long => "long",
            Self::ULong => "unsigned long",
            Self::LongLong => "long long",
            Self::ULongLong => "unsigned long long",
            Self::Float => "float",
            Self::Double => "double",
            Self::LongDouble => "long double",
        }
    }
}

/// What the target's predefined macros say of its types. Sizes are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DataModel {
    pub char_is_signed: bool,
    pub int: u32,
    pub long: u32,
    pub long_double: u32,
    pub pointer: u32,
}

impl DataModel {
    pub fn bytes(&self, scalar: Scalar) -> u32 {
        use Scalar::*;
        match scalar {
            Bool | Char | SChar | UChar => 1,
            Short | UShort => 2,
            Int | UInt => self.int,
            Long | ULong => self.long,
            Float => 4,
            LongLong | ULongLong | Double => 8,
            LongDouble => self.long_double,
        }
    }

    pub fn is_unsigned(&self, scalar: Scalar) -> bool {
        use Scalar::*;
        matches!(scalar, Bool | UChar | UShort | UInt | ULong | ULongLong) || (scalar == Char && !self.char_is_signed)
    }

    /// The least and greatest value of an integer type.
    pub fn range(&self, scalar: Scalar) -> (i128, i128) {
        let bits = 8 * self.bytes(scalar).min(8);
        match scalar {
            Scalar::Bool => (0, 1),
            _ if self.is_unsigned(scalar) => (0, (1 << bits) - 1),
            _ => (-(1 << (bits - 1)), (1 << (bits - 1)) - 1),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StructId(pub usize);

/// A type without its `const` and `restrict`, which belong to [`crate::ast::Variable`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Void,
    Scalar(Scalar),
    Pointer(Arc<Type>),
    /// The length is known when it is an integer constant expression.
    Array(Arc<Type>, Option<u64>),
    Struct(StructId),
    /// A type whose objects nestune does not touch, as a phrase: "volatile", "a union", "a bit-field", "complex".
    Unsupported(Arc<str>),
}

impl Type {
    pub fn scalar(&self) -> Option<Scalar> {
        match self {
            Self::Scalar(scalar) => Some(*scalar),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Struct {
    pub fields: Vec<Field>,
}

#[derive(Clone, Debug)]
pub struct Field {
    pub name: String,
    pub ty: Type,
}
