#![doc = include_str!("../README.md")]

pub mod gist;
pub mod history;
mod json;
mod page;
mod project;
mod refusal;
pub mod shell;
mod speedup;
mod summary;
mod text;
mod tuned;

pub use history::{Story, Trace};
pub use json::{as_text, to_json};
pub use page::{BatchEntry, Ending, FileRun, Platform, Replay, project_page, write_batch};
pub use project::{ChangedFile, FunctionTime, Outcome, TunedProject};
pub use refusal::{Place, Refusal, Remark};
pub use speedup::Speedup;
pub use summary::project_summary;
pub use tuned::{Arithmetic, Defect, FrontPoint, Stop, Tuned, TunedRegion};
