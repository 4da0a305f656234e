//! C expressions that know when they need parentheses.

use std::fmt;

use crate::ast::BinaryOp;

/// Levels of precedence, coarser than C's so that mixed operators get the parentheses that `-Wall` asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Precedence {
    Loose,
    Comparison,
    Sum,
    Product,
    Prefix,
    Primary,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Expression {
    text: String,
    precedence: Precedence,
}

impl Expression {
    /// A name, call, subscript or literal without a sign.
    pub fn primary(text: impl Into<String>) -> Self {
        Self { text: text.into(), precedence: Precedence::Primary }
    }

    pub fn loose(text: impl Into<String>) -> Self {
        Self { text: text.into(), precedence: Precedence::Loose }
    }

    pub fn number(value: i64) -> Self {
        Self { text: value.to_string(), precedence: if value < 0 { Precedence::Prefix } else { Precedence::Primary } }
    }

    pub fn call(function: &str, arguments: impl IntoIterator<Item = Self>) -> Self {
        Self::primary(format!("{function}({})", list(arguments)))
    }

    fn at_least(&self, precedence: Precedence) -> String {
        if self.precedence >= precedence { self.text.clone() } else { format!("({})", self.text) }
    }

    pub fn prefixed(&self, operator: &str) -> Self {
        let operand = self.at_least(if self.text.starts_with('-') { Precedence::Primary } else { Precedence::Prefix });
        Self { text: format!("{operator}{operand}"), precedence: Precedence::Prefix }
    }

    pub fn cast(&self, ty: &str) -> Self {
        self.prefixed(&format!("({ty})"))
    }

    pub fn subscripted(&self, index: impl fmt::Display) -> Self {
        Self::primary(format!("{}[{index}]", self.at_least(Precedence::Primary)))
    }

    pub fn binary(&self, op: BinaryOp, right: &Self) -> Self {
        use BinaryOp::*;
        let (precedence, on_left, on_right) = match op {
            Mul | Div | Rem => (Precedence::Product, Precedence::Product, Precedence::Prefix),
            Add | Sub => (Precedence::Sum, Precedence::Sum, Precedence::Product),
            Lt | Le | Gt | Ge | Eq | Ne => (Precedence::Comparison, Precedence::Sum, Precedence::Sum),
            And | Or => (Precedence::Loose, Precedence::Comparison, Precedence::Comparison),
            Shl | Shr | BitAnd | BitOr | BitXor => (Precedence::Loose, Precedence::Prefix, Precedence::Prefix),
        };
        Self { text: format!("{} {} {}", self.at_least(on_left), op.spelling(), right.at_least(on_right)), precedence }
    }

    /// The conjunction of `parts` if `op` is `And`, or their disjunction if it is `Or`.
    pub fn joined(op: BinaryOp, mut parts: Vec<Self>) -> Self {
        match parts.len() {
            0 => Self::number((op == BinaryOp::And).into()),
            1 => parts.remove(0),
            _ => {
                let each: Vec<_> = parts.iter().map(|part| part.at_least(Precedence::Comparison)).collect();
                Self::loose(each.join(&format!(" {} ", op.spelling())))
            }
        }
    }

    pub fn choose(&self, then: &Self, otherwise: &Self) -> Self {
        let [condition, then, otherwise] = [self, then, otherwise].map(|part| part.at_least(Precedence::Comparison));
        Self::loose(format!("{condition} ? {then} : {otherwise}"))
    }

    /// The expression's text, with any parentheses that it needs to stand for a variable in a product.
    pub fn as_factor(&self) -> String {
        self.at_least(Precedence::Prefix)
    }
}

pub fn list(items: impl IntoIterator<Item = impl fmt::Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

impl fmt::Display for Expression {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}
