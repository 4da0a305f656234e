//! Errors as the user meets them: a message and an exit status.

use nestune_transform::{DriverError, Error as TransformError};
use nestune_tuner::{Error, Refusal};
use serde::{Serialize, Serializer};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Done = 0,
    Failed = 1,
    WrongUsage = 2,
    NothingToTune = 3,
}

impl Serialize for Status {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u8(*self as u8)
    }
}

#[derive(Serialize)]
pub struct Failure {
    pub status: Status,
    #[serde(rename = "error")]
    pub message: String,
    /// The reasons why there was nothing to tune.
    pub declined: Vec<Refusal>,
}

impl Failure {
    pub fn new(status: Status, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), declined: Vec::new() }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let message = error.to_string();
        match error {
            Error::NothingToTune { reasons, .. } | Error::NothingToBind { reasons, .. } => {
                Self { status: Status::NothingToTune, message, declined: reasons }
            }
            Error::NoSuchFunction { .. } | Error::NotInBuild { .. } => Self::new(Status::NothingToTune, message),
            Error::OutputIsInput { .. }
            | Error::Usage(_)
            | Error::Transform(
                TransformError::UnknownFunction { .. }
                | TransformError::Recipe(_)
                | TransformError::Driver(
                    DriverError::MissingSize { .. }
                    | DriverError::UnknownSize { .. }
                    | DriverError::SizeOutOfRange { .. },
                ),
            ) => Self::new(Status::WrongUsage, message),
            _ => Self::new(Status::Failed, message),
        }
    }
}

impl From<clap::Error> for Failure {
    fn from(error: clap::Error) -> Self {
        Self::new(Status::WrongUsage, error.to_string().trim_start_matches("error: ").trim_end())
    }
}
