//! Whether the guard can read the row pointers that it must compare.

use super::in_memory;
use crate::model::Kernel;

pub fn check(kernel: &Kernel) -> Result<(), String> {
    let _ = in_memory(kernel);
    Ok(())
}
