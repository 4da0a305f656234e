//! The variants that no other beats in both time and size.

use super::Choice;

pub(crate) struct TradeOff<Variant = Choice> {
    pub variant: Variant,
    /// On the search's scale.
    pub time: f64,
    pub code_bytes: u64,
}

impl<Variant> TradeOff<Variant> {
    pub(crate) fn map<Other>(self, convert: impl FnOnce(Variant) -> Other) -> TradeOff<Other> {
        TradeOff { variant: convert(self.variant), time: self.time, code_bytes: self.code_bytes }
    }
}

/// Smallest and slowest first.
#[derive(Default)]
pub(crate) struct Front(pub Vec<TradeOff>);

impl Front {
    pub(super) fn offer(&mut self, new: TradeOff) {
        let beats = |a: &TradeOff, b: &TradeOff| a.time <= b.time && a.code_bytes <= b.code_bytes;
        if !self.0.iter().any(|known| beats(known, &new)) {
            self.0.retain(|known| !beats(&new, known));
            self.0.insert(self.0.partition_point(|known| known.code_bytes < new.code_bytes), new);
        }
    }
}
