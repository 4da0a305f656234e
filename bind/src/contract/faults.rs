//! What can go wrong in a function, in words.

use nestune_transform::ast::Span;
use nestune_transform::front::Unit;
use nestune_transform::normalise::decline::DeclineReason;

use super::extremes::Failure;

/// What goes wrong if an obligation is not met.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    BeforeArray,
    PastArray,
    Overflow,
    ZeroDivisor,
    ShiftCount,
    ZeroOperand,
    Endless,
    Dimension,
    Stack,
    Overlap,
}

impl Fault {
    /// It completes "`a[i]` may ...".
    pub fn phrase(self) -> &'static str {
        match self {
            Self::BeforeArray => "fall before the start of its array",
            Self::PastArray => "fall past the end of its array",
            Self::Overflow => "overflow",
            Self::ZeroDivisor => "divide by zero",
            Self::ShiftCount => "shift by more than its width",
            Self::ZeroOperand => "be applied to zero",
            Self::Endless => "never end its loop",
            Self::Dimension => "give an array no elements",
            Self::Stack => "take too much of the stack",
            Self::Overlap => "copy onto its own source",
        }
    }

    fn help_with_data(self) -> &'static str {
        match self {
            Self::ZeroDivisor | Self::ZeroOperand => "test it for zero in the C, as in `if (d > 0)`",
            Self::ShiftCount => "mask the count in the C, as in `x << (count & 31)`",
            Self::Dimension | Self::Stack => "take the array as a parameter",
            _ => "keep it in a variable and test that in the C, as in `if (k >= 0 && k < n)`, with `n` a parameter",
        }
    }
}

/// Where an obligation comes from.
pub type Source = (Fault, Span);

/// `data` is to blame, if there is any. With no `failure` there is a bound, but no ordinary call would meet it.
pub fn refusal(unit: &Unit, (fault, span): Source, data: Option<Span>, failure: Option<Failure>) -> DeclineReason {
    let lead = format!("`{}` may {}", unit.text(span), fault.phrase());
    let refusal = match (failure, data.filter(|data| *data != Span::default())) {
        (Some(Failure::TooComplex), _) => DeclineReason::new(format!("{lead}, and has too many cases to tell")),
        (_, Some(data)) => {
            DeclineReason::new(format!("{lead}: it depends on `{}`, which the arguments do not bound", unit.text(data)))
                .help(fault.help_with_data())
        }
        (Some(Failure::Unbounded), None) => DeclineReason::new(format!("{lead}: no bound on it was found"))
            .help("count each loop by a fixed step to a limit that the parameters give"),
        (None, None) => match fault {
            Fault::BeforeArray => {
                DeclineReason::new(lead).help("pass the start of the array, and add any offset in the C")
            }
            Fault::Stack => DeclineReason::new(lead).help(fault.help_with_data()),
            _ => DeclineReason::new(format!("{lead}, whatever the arguments")),
        },
    };
    refusal.at(span)
}
