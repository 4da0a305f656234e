//! What stays scalar in a loop that the recipe vectorises, and why.
//!
//! A statement counts as scalar only if no copy of it is a vector, so remainders and borders get no remark.

use std::collections::{BTreeMap, BTreeSet};

use crate::ir::Source;

/// Work that a vector loop does one iteration at a time.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Remark {
    pub line: usize,
    /// In the user's names.
    pub message: String,
}

/// Why a whole statement stays scalar. The later causes say more, so they win.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Obstacle {
    #[error("`{0}` has too few iterations for a vector")]
    ShortLoop(String),
    #[error("iterations of `{0}` that would share a vector depend on each other")]
    Dependence(String),
    #[error("the bounds of a loop around it differ between the iterations of `{0}`")]
    DivergentBounds(String),
    #[error("its loop is no search, which only steps its counters and tests the elements that they reach in turn")]
    NoSearch,
    #[error("there are no vectors of `{0}`")]
    Type(&'static str),
    #[error("each iteration updates `{0}` in turn")]
    SharedElement(String),
    #[error("each iteration updates `{0}` in turn, and the order of its floating-point operations must be kept")]
    OrderedReduction(String),
    #[error("its sum cannot be split, since the loop may use `{0}` elsewhere")]
    VisibleReduction(String),
    #[error("it divides integers under a condition, which could trap in the other lanes")]
    ConditionalDivision,
    #[error("it calls `{0}` under a condition, which could set `errno` or raise an exception in the other lanes")]
    ConditionalCall(&'static str),
    #[error("it reads `{0}` under a condition, and the target cannot load only those lanes")]
    ConditionalLoad(String),
}

/// A part of a vector statement that goes lane by lane.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum ScalarPart {
    #[error("`{0}` is read lane by lane, since the data decides where")]
    Gather(String),
    #[error("`{0}` is written lane by lane, since the data decides where")]
    Scatter(String),
    #[error("`{0}` is read lane by lane, since its elements are not next to each other")]
    StridedLoad(String),
    #[error("`{0}` is written lane by lane, since its elements are not next to each other")]
    StridedStore(String),
    #[error("`{0}` is written lane by lane where its condition differs, since the target cannot store only some lanes")]
    MaskedStore(String),
    #[error("`{0}` is called lane by lane, since no instruction gives its exact result")]
    Call(&'static str),
    #[error("its integers are divided lane by lane, since the divisor is not a constant")]
    Division,
    #[error("`{0}` is updated lane by lane, since the order of its floating-point operations must be kept")]
    OrderedUpdate(String),
}

/// A statement has many copies, in remainders and at edges. It counts as scalar only if none is a vector.
#[derive(Default)]
pub struct Remarks {
    obstacles: BTreeMap<Source, Obstacle>,
    vectorised: BTreeSet<Source>,
    parts: BTreeSet<(usize, ScalarPart)>,
}

impl Remarks {
    /// The back end's own statements have no source, and get no remark.
    pub fn scalar(&mut self, source: Option<Source>, obstacle: Obstacle) {
        if let Some(source) = source
            && self.obstacles.get(&source).is_none_or(|known| *known < obstacle)
        {
            self.obstacles.insert(source, obstacle);
        }
    }

    pub fn vectorised(&mut self, source: Option<Source>) {
        self.vectorised.extend(source);
    }

    pub fn partly_scalar(&mut self, source: Option<Source>, part: ScalarPart) {
        self.parts.extend(source.map(|source| (source.line, part)));
    }

    /// In the order of the lines.
    pub fn finish(self) -> Vec<Remark> {
        let scalar = self.obstacles.into_iter().filter(|(source, _)| !self.vectorised.contains(source));
        let whole = scalar.map(|(Source { statement, line }, obstacle)| Remark {
            line,
            message: format!("S{} stays scalar: {obstacle}", statement + 1),
        });
        let parts = self.parts.into_iter().map(|(line, part)| Remark { line, message: part.to_string() });
        let mut remarks: Vec<_> = whole.chain(parts).collect();
        remarks.sort_by_key(|remark| remark.line);
        remarks
    }
}
