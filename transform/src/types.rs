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

    /// The unsigned type of the same rank. A floating type is left as it is.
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

    /// What converting a whole number to an integer type gives.
    pub(crate) fn wrapped(&self, number: i128, scalar: Scalar) -> i128 {
        let (least, greatest) = self.range(scalar);
        if scalar == Scalar::Bool {
            (number != 0).into()
        } else {
            (number - least).rem_euclid(greatest - least + 1) + least
        }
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
    /// An array, with its length if that is an integer constant expression.
    Array(Arc<Type>, Option<u64>),
    /// A struct; or a complex type, as a struct of the two [`COMPLEX_PARTS`].
    Struct(StructId),
    /// What a pointer to a function points to.
    Function(Arc<FunctionType>),
    /// A type whose objects nestune does not touch, as a phrase: "volatile", "a union", "a bit-field".
    Unsupported(Arc<str>),
}

impl Type {
    pub fn scalar(&self) -> Option<Scalar> {
        match self {
            Self::Scalar(scalar) => Some(*scalar),
            _ => None,
        }
    }

    pub(crate) fn complex(part: Scalar) -> Option<Self> {
        COMPLEX_TYPES.iter().position(|&known| known == part).map(|number| Self::Struct(StructId(number)))
    }

    pub fn is_complex(&self) -> bool {
        matches!(self, Self::Struct(id) if id.0 < COMPLEX_TYPES.len())
    }

    /// The corresponding real type of an arithmetic type.
    pub(crate) fn real(&self) -> Option<Scalar> {
        if let Self::Struct(id) = self { COMPLEX_TYPES.get(id.0).copied() } else { self.scalar() }
    }
}

/// The real types of the complex types, which are the first structs of every unit.
pub(crate) const COMPLEX_TYPES: [Scalar; 2] = [Scalar::Float, Scalar::Double];
/// The members of a complex number. They are named after GNU C's operators, as no member of the user's can be.
pub(crate) const COMPLEX_PARTS: [&str; 2] = ["__real__", "__imag__"];

/// The C text of a member of `whole`.
pub(crate) fn member_text(whole: &str, member: &str) -> String {
    if COMPLEX_PARTS.contains(&member) { format!("{member}({whole})") } else { format!("{whole}.{member}") }
}

/// A C constant for the offset in bytes of what a path such as `a[0].b` leads to in `whole`.
pub(crate) fn offset_text(whole: &str, path: &str) -> String {
    let (holder, last) = path.rsplit_once('.').unwrap_or(("", path));
    match COMPLEX_PARTS.iter().position(|&part| part == last) {
        None => format!("__builtin_offsetof(__typeof__({whole}), {path})"),
        Some(part) if holder.is_empty() => format!("({part} * sizeof({whole}) / 2)"),
        Some(part) => format!("({} + {part} * sizeof({whole}.{holder}) / 2)", offset_text(whole, holder)),
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FunctionType {
    pub returns: Type,
    /// The parameters' types, or `None` without a prototype.
    pub parameters: Option<Vec<Type>>,
    pub is_variadic: bool,
}

/// A struct or a union.
#[derive(Clone, Debug, Default)]
pub struct Struct {
    /// The members in the order of their storage. One that has no natural place of its own has an unsupported type
    /// here, so that nothing copies the struct or works out its layout.
    pub fields: Vec<Field>,
    /// The members of that kind which can still be used by name.
    pub irregular: Vec<IrregularField>,
    pub alignment: StatedAlignment,
    /// The token at which its definition starts. Code before that cannot name its members.
    pub defined_at: usize,
}

/// What `aligned` and `_Alignas` do to a struct's layout.
#[derive(Clone, Copy, Debug, Default)]
pub enum StatedAlignment {
    #[default]
    Nothing,
    /// The members keep their places, and the size becomes a multiple of this.
    OfWhole(u64),
    Unknown,
}

#[derive(Clone, Debug)]
pub struct IrregularField {
    pub field: Field,
    pub storage: FieldStorage,
    /// Each union that holds the member, by its number, with the alternative that the member is in.
    pub unions: Vec<(usize, usize)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FieldStorage {
    Aligned,
    /// The member may be at any address.
    Packed,
    /// The field's type is the one that it is promoted to.
    BitField,
    /// A number that shares all its bits with this earlier member of a union.
    SameBitsAs(String),
}

impl Struct {
    pub fn irregular(&self, name: &str) -> Option<&IrregularField> {
        self.irregular.iter().find(|member| member.field.name == name)
    }

    pub fn member(&self, name: &str) -> Option<&Field> {
        self.irregular(name).map(|member| &member.field).or_else(|| self.fields.iter().find(|field| field.name == name))
    }
}

#[derive(Clone, Debug)]
pub struct Field {
    pub name: String,
    pub ty: Type,
}

/// The type of a value in the IR: a scalar, or a vector of any width. A vector of [`Scalar::Bool`] is a mask.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ValueType {
    pub scalar: Scalar,
    pub lanes: u32,
}

impl ValueType {
    /// The one-word name of each scalar type.
    const WORDS: [(Scalar, &str); 15] = [
        (Scalar::Bool, "bool"),
        (Scalar::Char, "char"),
        (Scalar::SChar, "schar"),
        (Scalar::UChar, "uchar"),
        (Scalar::Short, "short"),
        (Scalar::UShort, "ushort"),
        (Scalar::Int, "int"),
        (Scalar::UInt, "uint"),
        (Scalar::Long, "long"),
        (Scalar::ULong, "ulong"),
        (Scalar::LongLong, "llong"),
        (Scalar::ULongLong, "ullong"),
        (Scalar::Float, "float"),
        (Scalar::Double, "double"),
        (Scalar::LongDouble, "ldouble"),
    ];

    /// Reads what `Display` writes, such as `float8`.
    pub fn named(name: &str) -> Option<Self> {
        let (word, lanes) = name.split_at(name.trim_end_matches(|letter: char| letter.is_ascii_digit()).len());
        let &(scalar, _) = Self::WORDS.iter().find(|(_, known)| *known == word)?;
        Some(Self { scalar, lanes: if lanes.is_empty() { 1 } else { lanes.parse().ok()? } })
    }

    pub fn is_vector(self) -> bool {
        self.lanes > 1
    }

    pub fn is_mask(self) -> bool {
        self.is_vector() && self.scalar == Scalar::Bool
    }

    pub fn is_float(self) -> bool {
        self.scalar.is_float()
    }

    pub fn is_integer(self) -> bool {
        !self.is_float() && self.scalar != Scalar::Bool
    }

    pub fn with_scalar(self, scalar: Scalar) -> Self {
        Self { scalar, ..self }
    }

    pub fn with_lanes(self, lanes: u32) -> Self {
        Self { lanes, ..self }
    }

    pub fn bytes(self, model: &DataModel) -> u32 {
        model.bytes(self.scalar) * self.lanes
    }

    /// The signed integers of the same size, which C gives a comparison of two such vectors.
    pub fn bits(self, model: &DataModel) -> Self {
        self.with_scalar(Scalar::signed_of(model.bytes(self.scalar)))
    }
}

impl From<Scalar> for ValueType {
    fn from(scalar: Scalar) -> Self {
        Self { scalar, lanes: 1 }
    }
}

impl std::fmt::Display for ValueType {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(Self::WORDS[self.scalar as usize].1)?;
        if self.is_vector() { write!(formatter, "{}", self.lanes) } else { Ok(()) }
    }
}
