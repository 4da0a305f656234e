//! Typed C functions: names are resolved and every conversion is explicit.

use crate::types::{Scalar, Type};

/// A half-open range of preprocessed tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    /// Whether all of another lies in it.
    pub fn holds(self, inner: Self) -> bool {
        self.start <= inner.start && inner.end <= self.end
    }
}

/// Identifies one declaration of an object. A declaration that shadows another has its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct VarId(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FunctionId(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    Parameter,
    Automatic,
    /// A variable that is declared `static` or `extern` in a block.
    StaticLocal,
    FileScope,
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    /// The variable's type. A parameter's array type is adjusted to a pointer.
    pub ty: Type,
    pub storage: Storage,
    /// Whether the object itself (for an array, its elements) is `const`.
    pub is_const: bool,
    pub is_restrict: bool,
    pub(crate) is_register: bool,
    /// Whether `&` is applied to the variable or a member of it, or may be in code that was not understood.
    pub address_taken: bool,
    pub declared: Span,
}

impl Variable {
    /// A local variable that the source does not declare.
    pub(crate) fn unnamed() -> Self {
        Self {
            name: String::new(),
            ty: Type::Void,
            storage: Storage::Automatic,
            is_const: false,
            is_restrict: false,
            is_register: false,
            address_taken: false,
            declared: Span::default(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Function {
    pub name: String,
    pub returns: Type,
    pub parameters: Vec<VarId>,
    /// The function's body, which is always a block.
    pub body: Stmt,
    /// The tokens of the whole definition.
    pub span: Span,
    pub in_main_file: bool,
    /// Whether the function is `inline` without `static`, and so may not call a `static` one.
    pub is_inline_definition: bool,
}

#[derive(Clone, Debug)]
pub struct Stmt {
    pub kind: StmtKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum StmtKind {
    /// A block, or the empty statement.
    Block(Vec<Stmt>),
    /// One declaration, whose names belong to the enclosing block.
    Declare(Vec<Declared>),
    Expr(Expr),
    If(Expr, Box<Stmt>, Option<Box<Stmt>>),
    /// A `for` or `while` loop.
    For {
        init: Option<Box<Stmt>>,
        condition: Option<Expr>,
        step: Option<Expr>,
        body: Box<Stmt>,
    },
    DoWhile(Box<Stmt>, Expr),
    Break,
    Continue,
    Return(Option<Expr>),
    Goto(String),
    Label(String, Box<Stmt>),
    /// A `switch`. In its body each `case` is a label, and each `break` a `goto` to the last statement. Those labels
    /// are not identifiers.
    Switch {
        value: Expr,
        /// Each case's constant, in the value's type, and its label.
        cases: Vec<(Expr, String)>,
        /// The label that any other value selects.
        default: String,
        body: Box<Stmt>,
    },
    /// A `#pragma` or `_Pragma`, without that word. It stands in a block, just before what it applies to; where the
    /// source has no braces, a block is made for the two.
    Pragma(String),
    /// `asm`, or text that could not be parsed. `inner` holds the statements understood inside it.
    Unsupported {
        what: String,
        mentions: Vec<VarId>,
        inner: Vec<Stmt>,
    },
}

#[derive(Clone, Debug)]
pub struct Declared {
    pub variable: VarId,
    /// The initialiser as assignments: one for a scalar, pointer or copied struct, one for each scalar in a braced
    /// list, implicit zeros included. For a variable-length array, nothing.
    pub init: Vec<Expr>,
    /// The lengths of a variable-length array type, which are evaluated here.
    pub lengths: Vec<Expr>,
}

/// A typed expression. `Var`, `Deref` and `Member` are places; used as operands, they are read.
#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub ty: Type,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    Int(i128),
    /// A C constant expression of this floating type that needs no header: `0.5f`, `__builtin_inff()`.
    Float(String),
    /// An integer constant that another build may change: an enumerator, a `sizeof`, or a macro call that expands to
    /// one whole integer constant expression. `text` is its spelling in the source.
    Named {
        text: String,
        value: i128,
    },
    Var(VarId),
    /// The object that a pointer points to. `a[i]` is `Deref(Offset(a, i))`, and `p->f` is `Member(Deref(p), f)`.
    Deref(Box<Expr>),
    Member(Box<Expr>, String),
    AddressOf(Box<Expr>),
    /// An array becomes a pointer to its first element.
    Decay(Box<Expr>),
    /// Pointer plus (or minus) an integer of any type.
    Offset {
        pointer: Box<Expr>,
        index: Box<Expr>,
        subtract: bool,
    },
    /// A written or implicit conversion to the expression's type, which always differs from the operand's.
    Convert(Box<Expr>),
    Unary(UnaryOp, Box<Expr>),
    /// A binary operation. Operands have one type, except those of shifts, `&&` and `||`. Pointers may be compared and
    /// subtracted. If either operand is complex, both keep their own types.
    Binary(BinaryOp, Box<Expr>, Box<Expr>),
    /// `a ? b : c`. The condition, here and in statements, keeps its own scalar or pointer type.
    Conditional(Box<Expr>, Box<Expr>, Box<Expr>),
    Assign(Box<Expr>, Box<Expr>),
    /// `place op= value`, and `++` and `--` with a value of 1. The old value is converted to `computed`, combined with
    /// `value` (of that type already, unless a shift count) and converted back. `computed` is `None` for a pointer.
    Update {
        op: BinaryOp,
        place: Box<Expr>,
        value: Box<Expr>,
        computed: Option<Scalar>,
        yields_old: bool,
    },
    Comma(Box<Expr>, Box<Expr>),
    /// The complex number with these real and imaginary parts: an imaginary literal, or `CMPLX`.
    Complex(Box<Expr>, Box<Expr>),
    /// A call, whose arguments are converted to the parameters' types.
    Call(Callee, Vec<Expr>),
    /// A call through a pointer. `targets` are the file's functions of that type whose address is taken.
    IndirectCall {
        pointer: Box<Expr>,
        targets: Vec<FunctionId>,
        arguments: Vec<Expr>,
    },
    /// `(struct point){x, y}`, as the declaration of a variable that has no name.
    Literal(Declared),
    /// Code that was not understood. `what` is a phrase: "a string literal", "a statement expression".
    Unsupported {
        what: String,
        mentions: Vec<VarId>,
    },
}

#[derive(Clone, Debug)]
pub enum Callee {
    /// A function defined in this file or one of the user's headers.
    Defined(FunctionId),
    /// A pure function of the C library on arithmetic values, by its name without `__builtin_`: `sqrtf`, `abs`.
    Library(&'static str),
    /// Any other function, by its name.
    Unknown(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum UnaryOp {
    Negate,
    /// The bitwise complement, or a complex number's conjugate.
    Complement,
    /// Logical negation, whose operand keeps its own scalar or pointer type.
    Not,
    /// The same bits as another type of the same size. Only the model has this.
    Bitcast,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Shl,
    Shr,
    BitAnd,
    BitOr,
    BitXor,
    Lt,
    Le,
    Gt,
    Ge,
    Eq,
    Ne,
    And,
    Or,
}

impl BinaryOp {
    pub fn is_comparison(self) -> bool {
        matches!(self, Self::Lt | Self::Le | Self::Gt | Self::Ge | Self::Eq | Self::Ne)
    }

    /// The result of an arithmetic or bitwise operator, if it has one that fits.
    pub fn on_integers(self, left: i64, right: i64) -> Option<i64> {
        let shift = || u32::try_from(right).ok().filter(|&shift| shift < 63);
        match self {
            Self::Add => left.checked_add(right),
            Self::Sub => left.checked_sub(right),
            Self::Mul => left.checked_mul(right),
            Self::Div => left.checked_div(right),
            Self::Rem => left.checked_rem(right),
            Self::Shl => left.checked_mul(1 << shift()?),
            Self::Shr => Some(left >> shift()?),
            Self::BitAnd => Some(left & right),
            Self::BitOr => Some(left | right),
            Self::BitXor => Some(left ^ right),
            Self::Ge => Some((left >= right).into()),
            _ => None,
        }
    }

    pub fn spelling(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Sub => "-",
            Self::Mul => "*",
            Self::Div => "/",
            Self::Rem => "%",
            Self::Shl => "<<",
            Self::Shr => ">>",
            Self::BitAnd => "&",
            Self::BitOr => "|",
            Self::BitXor => "^",
            Self::Lt => "<",
            Self::Le => "<=",
            Self::Gt => ">",
            Self::Ge => ">=",
            Self::Eq => "==",
            Self::Ne => "!=",
            Self::And => "&&",
            Self::Or => "||",
        }
    }
}
