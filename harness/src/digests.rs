//! A digest for each segment (a line or a block) of a long text or file, in bounded memory.

use std::hash::{DefaultHasher, Hasher};

/// Holds at most `MOST` digests. Further segments are hashed into those in turn.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Digests<const MOST: usize> {
    segments: usize,
    all: Vec<u64>,
}

impl<const MOST: usize> Digests<MOST> {
    pub(crate) fn add(&mut self, segment: &[u8]) {
        self.all.resize(MOST.min(self.segments + 1), 0);
        let digest = &mut self.all[self.segments % MOST];
        *digest = extended(*digest, segment);
        self.segments += 1;
    }

    /// Whether the digest at a position is that of this segment, and of no further one.
    pub(crate) fn holds_only(&self, at: usize, segment: &[u8]) -> bool {
        self.all.get(at) == Some(&extended(0, segment))
    }

    pub(crate) fn segments(&self) -> usize {
        self.segments
    }

    /// How many positions [`Self::differing`] can give.
    pub(crate) fn positions(&self) -> usize {
        self.all.len()
    }

    /// The positions at which both lists have a digest, and the two differ.
    pub(crate) fn differing(&self, other: &Self) -> impl Iterator<Item = usize> {
        self.all.iter().zip(&other.all).enumerate().filter(|(_, (a, b))| a != b).map(|(at, _)| at)
    }
}

fn extended(digest: u64, segment: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write_u64(digest);
    hasher.write(segment);
    hasher.finish()
}
