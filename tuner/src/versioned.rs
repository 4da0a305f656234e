//! Reads a stored JSON object that names its format.

use serde::Deserialize;
use serde::de::DeserializeOwned;

#[derive(Deserialize)]
struct Header {
    format: u32,
}

/// The format is read first, since another one's fields would only give a puzzling error.
pub(crate) fn from_json<T: DeserializeOwned>(bytes: &[u8], known: u32) -> Result<T, String> {
    let Header { format } = serde_json::from_slice(bytes).map_err(|error| error.to_string())?;
    if format != known {
        return Err(format!("it has format {format}, and this nestune reads format {known}"));
    }
    serde_json::from_slice(bytes).map_err(|error| error.to_string())
}
