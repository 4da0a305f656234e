//! Tunes many files, each in a process of its own, so that whatever befalls one costs no other.

mod child;
mod claims;
mod files;
mod freshness;
mod headers;
mod record;
mod shelf;
mod slurm;
mod summary;
mod task;

use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::path::{self, Path, PathBuf};

use crate::fingerprint::Fingerprint;
use crate::output::{Readers, RecipeFile};
use crate::results::Results;
use crate::{Error, Input, Interrupt, Tuning};
pub use files::{BatchFile, batch_files};
use record::Record;
pub use record::{Outcome, Verdict};
pub use slurm::{Slurm, run_slurm_task};
pub use summary::{Row, Summary, Totals};
use task::Task;

pub struct Batch<'a> {
    pub folder: &'a Path,
    pub out_folder: &'a Path,
    pub results: &'a Path,
    /// Where each file's recipe is written, under its relative name.
    pub recipe_folder: Option<&'a Path>,
    /// Whether outputs may replace files that nestune did not write, or that were edited since.
    pub is_forced: bool,
    pub files: Vec<BatchFile>,
    pub request: &'a dyn Fn(&BatchFile, &Places) -> Result<Request, Error>,
    pub slurm: Option<Slurm>,
}

/// Where one file's run keeps what it leaves besides its output.
pub struct Places {
    pub results: PathBuf,
    pub section: PathBuf,
}

/// How one file is tuned.
pub struct Request {
    pub input: Input,
    pub tuning: Tuning,
    /// With these, this program does that tuning and prints the JSON of `tune`. It must take a byte on its standard
    /// input as Ctrl-C, and give up when that input ends.
    pub arguments: Vec<OsString>,
}

pub enum News<'a> {
    Settled { row: &'a Row, done: usize, files: usize },
    Note(&'a str),
}

/// How far a file has come in this run.
#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Waiting,
    UpToDate,
    Settled,
}

pub fn run<'a>(batch: &'a Batch<'a>, interrupt: &Interrupt, listener: &dyn Fn(News)) -> Result<Summary<'a>, Error> {
    let store = Store::open(batch)?;
    // A mistake in the last file's settings must not wait for hours.
    let mut recipes = Vec::new();
    for file in &batch.files {
        let blame = |error| Error::Usage(format!("for {}: {error}", file.input.display()));
        let request = (batch.request)(file, &store.places(file)).map_err(blame)?;
        recipes.push(claims::claim(batch, &store, file, request, interrupt)?);
    }
    Summary::require_free(batch, &store)?;
    interrupt.set_patient(true);
    let mut run = Run { batch, store, recipes, states: vec![State::Waiting; batch.files.len()], interrupt, listener };
    run.withdraw_orphans()?;
    match &batch.slurm {
        Some(slurm) => run.on_cluster(slurm)?,
        None => run.here()?,
    }
    Summary::write(batch, run.store, run.states)
}

struct Run<'a> {
    batch: &'a Batch<'a>,
    store: Store,
    /// In step with the files.
    states: Vec<State>,
    /// Where each file's recipe goes, if anywhere.
    recipes: Vec<Option<RecipeFile>>,
    interrupt: &'a Interrupt,
    listener: &'a dyn Fn(News),
}

impl Run<'_> {
    fn here(&mut self) -> Result<(), Error> {
        self.require_no_job()?;
        // What is finished comes first, so that it is in the summary even after Ctrl-C.
        for (index, file) in self.batch.files.iter().enumerate() {
            if self.store.record(file).exists() {
                self.prepare(index)?;
            }
        }
        for index in 0..self.states.len() {
            let Some(task) = self.prepare(index)? else { continue };
            let record = task.attempt(self.interrupt);
            if record.is_tuned() || !self.interrupt.is_raised() {
                task.conclude(record)?;
                self.settle(index, State::Settled)?;
            }
        }
        Ok(())
    }

    /// The outputs of sources that were renamed or removed.
    fn withdraw_orphans(&self) -> Result<(), Error> {
        let entries = fs::read_dir(self.store.records()).into_iter().flatten().flatten();
        for path in entries.map(|entry| entry.path()).filter(|path| path.extension().is_some_and(|it| it == "json")) {
            let Some(Record { name, .. }) = Record::read(&path) else { continue };
            let output = self.batch.out_folder.join(&name);
            if !self.batch.folder.join(name).exists() && shelf::put_away(&path, &output)? {
                self.note(&format!("note: {} was removed, since its source is gone", output.display()));
            }
        }
        Ok(())
    }

    /// `None` if the file needs no tuning, or is to get none.
    fn prepare(&mut self, index: usize) -> Result<Option<Task>, Error> {
        if self.interrupt.is_raised() || self.states[index] != State::Waiting {
            return Ok(None);
        }
        let file = &self.batch.files[index];
        let request = (self.batch.request)(file, &self.store.places(file))?;
        let conditions = freshness::conditions(&request, self.batch.slurm.as_ref(), self.interrupt);
        let task = Task::new(file, request, &self.store.record(file), conditions.as_ref().ok(), self.batch.is_forced);
        let state = match conditions {
            _ if self.interrupt.is_raised() => return Ok(None),
            Ok(_) if task.is_done() || task.recover()? => {
                task.restrict()?;
                State::UpToDate
            }
            // It would only hang again.
            Err(Error::Interrupted) => {
                task.fail("the compiler hangs on it")?;
                State::Settled
            }
            // `tune` explains any other trouble best.
            _ => return Ok(Some(task)),
        };
        self.settle(index, state).map(|()| None)
    }

    /// Adds what goes with the file's output, and tells of it.
    fn settle(&mut self, index: usize, state: State) -> Result<(), Error> {
        let (batch, file) = (self.batch, &self.batch.files[index]);
        self.states[index] = state;
        let row = Row::read(file, &self.store, state);
        if let Outcome::Tuned { recipe, .. } = &row.outcome {
            let Request { input, tuning, .. } = (batch.request)(file, &self.store.places(file))?;
            let saved = self.recipes[index]
                .as_ref()
                .map_or(Ok(()), |saved| saved.narrowed(self.store.readers(file)).write(recipe));
            let linked = headers::link(batch, file, input, &tuning, self.interrupt);
            for error in [saved, linked].into_iter().filter_map(Result::err) {
                self.note(&format!("warning: {}: {error}", file.input.display()));
            }
        } else if file.output.exists() {
            self.note(&format!("warning: {} is not from this batch, and may be out of date", file.output.display()));
        }
        let done = self.states.iter().filter(|state| **state != State::Waiting).count();
        (self.listener)(News::Settled { row: &row, done, files: self.states.len() });
        Ok(())
    }

    fn note(&self, text: &str) {
        (self.listener)(News::Note(text));
    }
}

/// The batch's own folder among the results. One run has it at a time.
struct Store {
    names: Results,
    _lock: File,
}

impl Store {
    fn open(batch: &Batch) -> Result<Self, Error> {
        let failure = |path: &Path| {
            let path = path.to_owned();
            |source| Error::Write { path, source }
        };
        fs::create_dir_all(batch.out_folder).map_err(failure(batch.out_folder))?;
        let [folder, out_folder] = [batch.folder, batch.out_folder]
            .map(|path| path.canonicalize().or_else(|_| path::absolute(path)).unwrap_or(path.into()));
        let digest = Fingerprint::of([&folder, &out_folder].map(|path| path.as_os_str().as_encoded_bytes()));
        let names = Results::named(&folder, &digest, batch.results);
        let path = names.path("batch").join("lock");
        let lock =
            fs::create_dir_all(names.path("batch")).and_then(|()| File::create(&path)).map_err(failure(&path))?;
        // Any other error is that of a network file system which has no locks.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            return Err(Error::BatchIsBusy(path));
        }
        Ok(Self { names, _lock: lock })
    }

    fn folder(&self) -> PathBuf {
        self.names.path("batch")
    }

    fn records(&self) -> PathBuf {
        self.folder().join("files")
    }

    fn names_of(&self, file: &BatchFile) -> Results {
        let digest = Fingerprint::of([file.name.as_os_str().as_encoded_bytes()]);
        Results::named(&file.name, &digest, &self.records())
    }

    fn record(&self, file: &BatchFile) -> PathBuf {
        self.names_of(file).path("json")
    }

    fn places(&self, file: &BatchFile) -> Places {
        Places { results: self.folder().join("journals"), section: self.names_of(file).path("section") }
    }

    fn read(&self, file: &BatchFile) -> Option<Record> {
        Record::read(&self.record(file))
    }

    /// Who may read what tells of the file. Its record was made for those who can read its sources and headers.
    fn readers(&self, file: &BatchFile) -> Readers {
        Readers::of_file(&self.record(file)).and(Readers::of_file(&file.input))
    }
}
