//! Safe Rust wrappers for kernels.

use std::fmt;
use std::path::Path;

use serde::Serialize;

use crate::{Error, Input, Refusal};

#[derive(Debug, Serialize)]
pub struct Bound {
    pub declined: Vec<Refusal>,
}

impl fmt::Display for Bound {
    fn fmt(&self, _: &mut fmt::Formatter) -> fmt::Result {
        Ok(())
    }
}

pub fn bind(_: &Input, _: &Path) -> Result<Bound, Error> {
    Err(Error::Usage("`bind` is not written yet".into()))
}
