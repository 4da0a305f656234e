//! The machine that the compiler builds for, and how programs are run there.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs};

use object::{Object, ObjectSection};

use super::{Compiler, PROBE_LIMIT};
use crate::build_folder::{BuildFolder, read};
use crate::channel::ChannelEvent;
use crate::error::{IsolationError, ProgramError, RunnerError};
use crate::isolation::{self, SUPERVISOR_SOURCE};
use crate::process::deadline_after;
use crate::runner::{LIBRARY_ROOT, Local, Remote, Runner, RunnerSpec, Supervised, retry_on_disconnect};
use crate::workload::protocol::{InstrumentedProcess, Message};
use crate::{Error, Processor};

const SURVEY: &str = concat!(include_str!("../../runtime/channel.c"), include_str!("../../runtime/survey.c"));
/// The deputy's source, to be appended to the supervisor's.
const DEPUTY: &str = concat!(
    include_str!("../../runtime/channel.c"),
    include_str!("../../runtime/result.c"),
    include_str!("../../runtime/deputy.c")
);
const SURVEY_LIMIT: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub(super) struct TargetMachine {
    pub runner: Runner,
    processor: Processor,
}

/// C that defines `nestune_native` if this machine can run what it is compiled to.
pub(super) fn native_mark() -> String {
    let family = match env::consts::ARCH {
        "x86_64" | "x86" => "defined __x86_64__ || defined __i386__".into(),
        "riscv64" => "defined __riscv".into(),
        "loongarch64" => "defined __loongarch__".into(),
        name => format!("defined __{name}__"),
    };
    format!("#if defined __linux__ && ({family})\nint nestune_native = 1;\n#endif\n")
}

impl Compiler {
    /// The processor on which programs run. Its machine is surveyed only once. `None` for a cross compiler with no
    /// runner.
    pub fn processor(&self) -> Result<Option<&Processor>, Error> {
        match self.target() {
            Err(Error::NoRunner { .. }) => Ok(None),
            target => Ok(Some(&target?.processor)),
        }
    }

    /// The processor on which programs run, for work that must run them. Fails if they could not be kept from changing
    /// files.
    pub fn require_processor(&self) -> Result<&Processor, Error> {
        let target = self.target()?;
        // With a runner, the survey has already shown that the supervisor works.
        if self.runner_spec.is_none() {
            isolation::require_support(&self.cancel)?;
        }
        Ok(&target.processor)
    }

    /// The `--runner` text as the user gave it.
    pub fn runner(&self) -> Option<&str> {
        self.runner_spec.as_ref().map(|(text, _)| text.as_str())
    }

    pub fn runs_over_ssh(&self) -> bool {
        matches!(self.runner_spec, Some((_, RunnerSpec::Ssh(_))))
    }

    /// How often the ssh connection has had to be made again.
    pub fn reconnections(&self) -> usize {
        match self.target.get().map(|target| &target.runner) {
            Some(Runner::Remote(remote)) => remote.reconnections(),
            _ => 0,
        }
    }

    pub(super) fn target(&self) -> Result<&TargetMachine, Error> {
        self.target.get_or_try_init(|| match &self.runner_spec {
            Some((text, runner_spec)) => self.set_up_runner(text, runner_spec),
            None if self.is_cross => Err(Error::NoRunner { compiler: self.name() }),
            None => Ok(TargetMachine { runner: Runner::Local(Local::default()), processor: Processor::host() }),
        })
    }

    fn set_up_runner(&self, text: &str, runner_spec: &RunnerSpec) -> Result<TargetMachine, Error> {
        let survey = Arc::new(self.build_runtime_code(SURVEY, &[])?);
        let ask = |runner: &Runner| {
            retry_on_disconnect(|_| self.survey(runner, &survey)).map_err(|error| match error {
                Error::Program { .. } | Error::ProgramTimedOut { .. } => {
                    let cause = RunnerError::Survey { compiler: self.name(), error: error.into() };
                    Error::Runner { command: text.into(), cause }
                }
                error => error,
            })
        };
        let runner = match runner_spec {
            RunnerSpec::Prefix(prefix) => {
                let library_root = self.library_root(&survey)?;
                let unsupervised = Local { prefix: prefix.clone(), library_root, supervised: Supervised::Nothing };
                let is_emulator =
                    Processor::surveyed(&ask(&Runner::Local(unsupervised.clone()))?).is_emulated || self.is_cross;
                let supervised = if is_emulator { Supervised::PrefixToo } else { Supervised::Program };
                Runner::Local(Local { supervised, ..unsupervised })
            }
            RunnerSpec::Ssh(host) => {
                let deputy = Arc::new(self.build_runtime_code(&[SUPERVISOR_SOURCE, DEPUTY].concat(), &[])?);
                Runner::Remote(Arc::new(Remote::connect(host.clone(), deputy, self.cancel.clone())?))
            }
        };
        let facts = ask(&runner)?;
        if facts.get("supervised").is_none_or(|fact| fact != "1") {
            return Err(IsolationError::Unsupervised { runner: text.into() }.into());
        }
        Ok(TargetMachine { runner, processor: Processor::surveyed(&facts) })
    }

    /// Runs the survey, and gives its facts by name. The values of a repeated name are concatenated.
    fn survey(&self, runner: &Runner, survey: &Arc<BuildFolder>) -> Result<HashMap<String, String>, Error> {
        let endpoint = runner.endpoint()?;
        let mut command = Command::new(endpoint.deploy(survey)?);
        command.env("NESTUNE_TASK", "survey");
        let (mut program, mut facts) =
            (InstrumentedProcess::start(&endpoint, command, &self.cancel)?, HashMap::<_, String>::new());
        let deadline = deadline_after(SURVEY_LIMIT);
        loop {
            match program.next(deadline)? {
                ChannelEvent::Message(Message::Yes(fact)) => {
                    let (name, value) = fact.split_once(' ').unwrap_or_default();
                    facts.entry(name.into()).or_default().push_str(value);
                }
                ChannelEvent::Message(other) => return Err(program.unexpected_message(&other)),
                ChannelEvent::Exited(status) if status.success() => return Ok(facts),
                ChannelEvent::Exited(status) => return Err(program.error(ProgramError::Ended(status))),
                ChannelEvent::TimedOut => return Err(Error::ProgramTimedOut { limit: SURVEY_LIMIT }),
            }
        }
    }

    /// The folder above a cross compiler's C library that has the loader which `program` asks for.
    fn library_root(&self, program: &BuildFolder) -> Result<Option<PathBuf>, Error> {
        if !self.is_cross || env::var_os(LIBRARY_ROOT).is_some() {
            return Ok(None);
        }
        let mut command = self.runtime_command();
        command.arg("-print-file-name=libc.so.6");
        let (library, bytes) = (self.run(command, program, PROBE_LIMIT)?.unwrap_or_default(), read(&program.output())?);
        let find = || {
            let loader = object::File::parse(&*bytes).ok()?.section_by_name(".interp")?.data().ok()?;
            let loader = Path::new(OsStr::from_bytes(loader.strip_prefix(b"/")?.strip_suffix(b"\0")?));
            let library = fs::canonicalize(OsStr::from_bytes(library.trim_ascii_end())).ok()?;
            library.ancestors().find(|root| root.join(loader).exists()).map(PathBuf::from)
        };
        Ok(find())
    }
}
