//! Where a nest is, and why it was left alone.

use std::fmt;

use nestune_transform::model::CallValues;
use nestune_transform::{Declined, Location, Region, codegen};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub function: String,
    pub file: String,
    pub line: usize,
    pub column: usize,
}

impl Place {
    pub fn of(region: &Region) -> Self {
        Self::at(&region.name().function, region.location())
    }

    pub fn at(function: &str, location: &Location) -> Self {
        Self { function: function.into(), file: location.file.clone(), line: location.line, column: location.column }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

/// Work that a vector loop does one iteration at a time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Remark {
    pub file: String,
    pub line: usize,
    pub message: String,
}

impl Remark {
    /// The back end's remarks on the regions of one file.
    pub fn all_in(file: &str, remarks: Vec<codegen::Remark>) -> Vec<Self> {
        remarks.into_iter().map(|codegen::Remark { line, message }| Self { file: file.into(), line, message }).collect()
    }
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}: {}", self.file, self.line, self.message)
    }
}

/// A nest left alone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refusal {
    #[serde(flatten)]
    pub place: Place,
    pub cause: String,
    pub help: Option<String>,
}

impl Refusal {
    pub fn new(region: &Region, cause: impl Into<String>, help: impl Into<String>) -> Self {
        Self { place: Place::of(region), cause: cause.into(), help: Some(help.into()) }
    }

    pub fn no_time(region: &Region, call_seconds: f64, enough: f64) -> Self {
        let call = crate::text::seconds(call_seconds);
        let cause = format!("too little of the budget is left to search and confirm a nest that takes {call}");
        let smaller = if call_seconds > 0.1 { ", or a smaller problem" } else { "" };
        Self::new(region, cause, format!("try `--budget {:.0}s`{smaller}", (enough / 10.0).ceil() * 10.0))
    }

    pub fn never_ran(region: &Region) -> Self {
        Self::new(
            region,
            "this nest never ran",
            "give the program arguments, sizes or input with which it does; it gets a pipe only with `--stdin -`",
        )
    }

    /// `call` is one that fails the guard, if any was observed.
    pub fn guard_declined(region: &Region, call: Option<&CallValues>) -> Self {
        if let Some(failure) = call.and_then(|call| region.failure(call)) {
            let cause = format!("on this data only the original nest would run: {failure}");
            return Self::new(region, cause, "`nestune explain` shows all that the faster code needs");
        }
        let cause = "on this data a run-time test fails, so only the original nest would run";
        Self::new(region, cause, format!("the faster code needs all of: {}", region.assumptions().join("; ")))
    }

    pub fn no_steps(region: &Region) -> Self {
        Self::new(region, "no legal transformation was found", "`nestune explain` shows the nest's dependences")
    }
}

impl From<&Declined> for Refusal {
    fn from(declined: &Declined) -> Self {
        let place = Place::at(&declined.function, &declined.location);
        Self { place, cause: declined.cause.clone(), help: declined.help.clone() }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: in `{}`: {}", self.place, self.place.function, self.cause)?;
        self.help.iter().try_for_each(|help| write!(f, "\n  help: {help}"))
    }
}
