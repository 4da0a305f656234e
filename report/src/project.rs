//! The result of tuning a whole project.

use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::json::{as_optional_text, as_text};
use crate::shell::{operand, quoted};
use crate::text::{count, duration};
use crate::{Defect, Refusal, Speedup, TunedRegion};

#[derive(Debug, Serialize)]
pub struct TunedProject {
    /// Holds each changed file under its name in the project.
    #[serde(serialize_with = "as_text")]
    pub out_dir: PathBuf,
    /// The HTML page, unless it could not be written.
    #[serde(serialize_with = "as_optional_text")]
    pub report: Option<PathBuf>,
    pub changed: bool,
    pub files: Vec<ChangedFile>,
    /// All the changes, for `git apply`.
    #[serde(serialize_with = "as_optional_text")]
    pub patch: Option<PathBuf>,
    /// How the tuned program was checked against the original.
    pub check: String,
    /// Of the whole process, as its user builds it.
    pub program_speedup: Speedup,
    /// One run of the original program.
    pub seconds_before: f64,
    /// One run of the tuned program.
    pub seconds_after: f64,
    /// Where the time of those runs went.
    pub functions: Vec<FunctionTime>,
    /// The regions that were searched.
    pub regions: Vec<TunedRegion>,
    /// The nests that were not.
    pub declined: Vec<Refusal>,
    /// Includes the reused ones.
    pub evaluations: usize,
    /// Evaluations taken from the journal.
    pub reused: usize,
    /// How long the tuning took.
    pub seconds: f64,
    pub interrupted: bool,
    pub defects: Vec<Defect>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ChangedFile {
    /// Relative to the project.
    pub file: String,
    /// Replays the file's changes.
    pub recipe: String,
    #[serde(serialize_with = "as_text")]
    pub recipe_file: PathBuf,
    /// For a header, the C file through which it was read.
    pub unit: Option<String>,
}

/// A function's part of one run of the program.
#[derive(Clone, Debug, Serialize)]
pub struct FunctionTime {
    pub function: String,
    pub file: Option<String>,
    pub line: Option<usize>,
    pub seconds_before: f64,
    pub seconds_after: f64,
    #[serde(flatten)]
    pub outcome: Outcome,
}

/// What became of a function.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "outcome", rename_all = "snake_case")]
pub enum Outcome {
    Tuned {
        how: String,
    },
    NoGain {
        reason: String,
    },
    Declined {
        reasons: Vec<Refusal>,
    },
    /// The project has no source for it. [`FunctionTime::function`] names the function or the library.
    Library,
    /// The rest of the project, which takes too little time to search.
    Cold,
}

impl TunedProject {
    /// The one that took longest comes first, and the cold rest of the project last.
    pub(crate) fn functions_by_time(&self) -> Vec<&FunctionTime> {
        let is_cold = |function: &FunctionTime| matches!(function.outcome, Outcome::Cold);
        let mut functions: Vec<_> = self.functions.iter().collect();
        functions.sort_by(|a, b| is_cold(a).cmp(&is_cold(b)).then(b.seconds_before.total_cmp(&a.seconds_before)));
        functions
    }

    /// The commands that install the result from the project's folder: by copying, and then by the patch.
    pub(crate) fn installers(&self) -> (String, Option<String>) {
        let word = |path: &Path| quoted(&operand(path));
        (
            format!("cp -R {} .", word(&self.out_dir.join("."))),
            self.patch.as_ref().map(|it| format!("git apply {}", word(it))),
        )
    }

    /// How much was searched, and for how long.
    pub(crate) fn effort(&self) -> String {
        let reused = if self.reused > 0 { format!(" ({} from the journal)", self.reused) } else { String::new() };
        format!("{}{reused} in {}", count(self.evaluations, "evaluation"), duration(self.seconds))
    }
}

impl FunctionTime {
    /// `file:line`, as far as those are known.
    pub(crate) fn place(&self) -> String {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => format!("{file}:{line}"),
            (Some(file), None) => file.clone(),
            (None, _) => String::new(),
        }
    }
}

impl Outcome {
    pub(crate) fn label(&self) -> &'static str {
        match self {
            Self::Tuned { .. } => "tuned",
            Self::NoGain { .. } => "no gain",
            Self::Declined { .. } => "declined",
            Self::Library => "in a library",
            Self::Cold => "too little to search",
        }
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::{Place, Stop, to_json};

    pub(crate) fn function(name: &str, [seconds_before, seconds_after]: [f64; 2], outcome: Outcome) -> FunctionTime {
        let has_source = !matches!(outcome, Outcome::Library | Outcome::Cold);
        let (file, line) = has_source.then(|| ("src/image.c".into(), 40)).unzip();
        FunctionTime { function: name.into(), file, line, seconds_before, seconds_after, outcome }
    }

    pub(crate) fn refusal(function: &str, line: usize) -> Refusal {
        let place = Place { function: function.into(), file: "src/image.c".into(), line, column: 5 };
        Refusal { place, cause: "the nest calls `fputc`".into(), help: Some("fill a buffer in the loop".into()) }
    }

    /// Made-up figures, with every outcome, and not in order of time.
    pub(crate) fn example() -> TunedProject {
        let file = |file: &str, unit: Option<&str>| ChangedFile {
            file: file.into(),
            recipe: "v1; in blur; vectorize x".into(),
            recipe_file: format!("tuned/{file}.recipe").into(),
            unit: unit.map(String::from),
        };
        let region = TunedRegion {
            name: "blur".into(),
            place: refusal("blur", 42).place,
            sizes: Default::default(),
            changed: true,
            recipe: "v1; in blur; vectorize x".into(),
            speedup: Some(Speedup { estimate: 6.0, low: 5.5, high: 6.5 }),
            reason: None,
            remarks: Vec::new(),
            original_seconds: 0.024,
            original_cycles: None,
            tuned_cycles: None,
            evaluations: 30,
            stop: Stop::Budget,
            front: Vec::new(),
        };
        TunedProject {
            out_dir: "tuned".into(),
            report: Some("results/app.report.html".into()),
            changed: true,
            files: vec![file("src/image.c", None), file("src/filter.h", Some("src/image.c"))],
            patch: Some("tuned/nestune.patch".into()),
            check: "the same output and files".into(),
            program_speedup: Speedup { estimate: 2.0, low: 1.9, high: 2.1 },
            seconds_before: 4.0,
            seconds_after: 2.0,
            functions: vec![
                function("the rest", [0.3, 0.3], Outcome::Cold),
                function("save", [0.5, 0.5], Outcome::Declined { reasons: vec![refusal("save", 71)] }),
                function("blur", [2.4, 0.4], Outcome::Tuned { how: "vectorize x".into() }),
                function("libm.so.6", [0.2, 0.2], Outcome::Library),
                function("scale", [0.6, 0.6], Outcome::NoGain { reason: "no variant was clearly faster".into() }),
            ],
            regions: vec![region],
            declined: vec![refusal("save", 71), refusal("usage", 9)],
            evaluations: 48,
            reused: 12,
            seconds: 58.0,
            interrupted: false,
            defects: Vec::new(),
            warnings: Vec::new(),
        }
    }

    /// As when Ctrl-C comes before anything is known.
    pub(crate) fn empty() -> TunedProject {
        TunedProject {
            changed: false,
            files: Vec::new(),
            patch: None,
            program_speedup: Speedup::NONE,
            seconds_before: 0.0,
            seconds_after: 0.0,
            functions: vec![function("main", [0.0, 0.0], Outcome::Declined { reasons: Vec::new() })],
            regions: Vec::new(),
            declined: Vec::new(),
            interrupted: true,
            ..example()
        }
    }

    #[test]
    fn the_json_has_each_outcome_beside_its_times() {
        let json: Value = serde_json::from_str(&to_json(&example()).unwrap()).unwrap();
        assert_eq!(json["program_speedup"], json!({"estimate": 2.0, "low": 1.9, "high": 2.1}));
        let blur = json!({
            "function": "blur", "file": "src/image.c", "line": 40, "seconds_before": 2.4, "seconds_after": 0.4,
            "outcome": "tuned", "how": "vectorize x",
        });
        assert_eq!(json["functions"][2], blur);
        let outcomes: Vec<_> = json["functions"].as_array().unwrap().iter().map(|it| &it["outcome"]).collect();
        assert_eq!(outcomes, ["cold", "declined", "tuned", "library", "no_gain"]);
    }
}
