//! C expressions that know when they need parentheses.

use std::fmt;

use crate::ast::BinaryOp;

/// Levels of precedence, coarser than C's so that mixed operators get the parentheses that `-Wall` asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Binding {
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
    binding: Binding,
}

impl Expression {
    /// A name, call, subscript or literal without a sign.
    pub fn primary(text: impl Into<String>) -> Self {
        Self { text: text.into(), binding: Binding::Primary }
    }

    pub fn loose(text: impl Into<String>) -> Self {
        Self { text: text.into(), binding: Binding::Loose }
    }

    pub fn number(value: i64) -> Self {
        Self { text: value.to_string(), binding: if value < 0 { Binding::Prefix } else { Binding::Primary } }
    }

    pub fn call(function: &str, arguments: impl IntoIterator<Item = Self>) -> Self {
        Self::primary(format!("{function}({})", list(arguments)))
    }

    fn at_least(&self, binding: Binding) -> String {
        if self.binding >= binding { self.text.clone() } else { format!("({})", self.text) }
    }

    pub fn prefixed(&self, operator: &str) -> Self {
        let operand = self.at_least(if self.text.starts_with('-') { Binding::Primary } else { Binding::Prefix });
        Self { text: format!("{operator}{operand}"), binding: Binding::Prefix }
    }

    pub fn cast(&self, ty: &str) -> Self {
        self.prefixed(&format!("({ty})"))
    }

    pub fn subscripted(&self, index: impl fmt::Display) -> Self {
        Self::primary(format!("{}[{index}]", self.at_least(Binding::Primary)))
    }

    pub fn binary(&self, op: BinaryOp, right: &Self) -> Self {
        use BinaryOp::*;
        let (binding, on_left, on_right) = match op {
            Mul | Div | Rem => (Binding::Product, Binding::Product, Binding::Prefix),
            Add | Sub => (Binding::Sum, Binding::Sum, Binding::Product),
            Lt | Le | Gt | Ge | Eq | Ne => (Binding::Comparison, Binding::Sum, Binding::Sum),
            And | Or => (Binding::Loose, Binding::Comparison, Binding::Comparison),
            Shl | Shr | BitAnd | BitOr | BitXor => (Binding::Loose, Binding::Prefix, Binding::Prefix),
        };
        Self { text: format!("{} {} {}", self.at_least(on_left), op.spelling(), right.at_least(on_right)), binding }
    }

    /// The conjunction of `parts` if `op` is `And`, or their disjunction if it is `Or`.
    pub fn joined(op: BinaryOp, mut parts: Vec<Self>) -> Self {
        match parts.len() {
            0 => Self::number((op == BinaryOp::And).into()),
            1 => parts.remove(0),
            _ => {
                let each: Vec<_> = parts.iter().map(|part| part.at_least(Binding::Comparison)).collect();
                Self::loose(each.join(&format!(" {} ", op.spelling())))
            }
        }
    }

    pub fn choose(&self, then: &Self, otherwise: &Self) -> Self {
        let [condition, then, otherwise] = [self, then, otherwise].map(|part| part.at_least(Binding::Comparison));
        Self::loose(format!("{condition} ? {then} : {otherwise}"))
    }

    /// The expression's text, with any parentheses that it needs to stand for a variable in a product.
    pub fn as_factor(&self) -> String {
        self.at_least(Binding::Prefix)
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
