//! Ties a region's steps to the code that they were found for.

use std::fmt;

use sha2::{Digest, Sha256};

/// A digest of a region's tokens, so that comments, spacing and the rest of the file may change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stamp(u32);

impl Stamp {
    /// Users commit stamps, so this must give the same in every release.
    pub(crate) fn of<'a>(tokens: impl Iterator<Item = &'a str>) -> Self {
        let digest = tokens.fold(Sha256::new(), |hash, token| hash.chain_update(token).chain_update(" ")).finalize();
        Self(u32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]]))
    }

    pub(super) fn read(word: &str) -> Result<Self, String> {
        let number = u32::from_str_radix(word, 16).ok().filter(|_| word.len() == 8);
        number.map(Self).ok_or_else(|| format!("`{word}` is not a stamp of eight hexadecimal digits"))
    }
}

impl fmt::Display for Stamp {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:08x}", self.0)
    }
}
