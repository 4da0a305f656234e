//! Links objects into a program, with the user's own link command or a default one.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use super::{BUILD_LIMIT, Compiler, DEBUG_INFO_FLAGS, LINK_MODES, RUNTIME_LIBRARIES, as_operand, loadable_mode};
use crate::build_folder::BuildFolder;
use crate::{Error, Executable, Failure, Workload};

const SAMPLER: &str = include_str!("../../runtime/sampler.c");
const SLOW_CLOCKS: &str = include_str!("../../runtime/slow_clocks.c");
/// The linker's flags make a static executable's unwinder find its tables as a dynamic one's does. See `sampler.c`.
const SAMPLER_LINK_FLAGS: [&str; 3] =
    ["-lrt", "-lpthread", "-Wl,--eh-frame-hdr,--wrap=__register_frame_info,--wrap=__deregister_frame_info"];

/// A link command without its output.
#[derive(Clone, Debug)]
pub struct LinkCommand {
    /// The compiler's driver, which may be several words.
    pub driver: Vec<OsString>,
    /// The driver's flags and operands, in order.
    pub words: Vec<OsString>,
    /// The command's working folder.
    pub folder: PathBuf,
}

/// What is linked into a program besides its own files.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Instrumentation {
    None,
    Counters,
    Sampler,
    /// The sampler, which then doubles the program's time, and slow clocks. Together they change each time it prints.
    Slowed,
}

/// A static library in a private folder.
#[derive(Debug)]
pub struct Archive(BuildFolder);

impl Archive {
    pub fn path(&self) -> PathBuf {
        self.0.output().with_extension("a")
    }
}

impl LinkCommand {
    fn start(&self, build: &BuildFolder, is_wanted: impl Fn(&OsStr) -> bool) -> Command {
        let mut driver = self.driver.iter();
        let mut command = Command::new(driver.next().map_or("cc".as_ref(), OsString::as_os_str));
        command.args(driver).current_dir(&self.folder).stdin(Stdio::null());
        command.args(self.words.iter().filter(|word| is_wanted(word)));
        command.args(["-w", "-o"]).arg(build.output());
        command
    }
}

impl Compiler {
    /// The default command to link `operands`, with this compiler's flags and libraries.
    pub fn link_command(&self, operands: &[PathBuf]) -> LinkCommand {
        let operands = operands.iter().map(|path| as_operand(path).into());
        let libraries = self.libraries.iter().cloned().chain(["-lm", "-lpthread"].map(OsString::from));
        LinkCommand {
            driver: self.command.iter().map(OsString::from).collect(),
            words: self.flags.iter().cloned().chain(operands).chain(libraries).collect(),
            folder: ".".into(),
        }
    }

    pub fn link(
        &self,
        link: &LinkCommand,
        instrumentation: Instrumentation,
    ) -> Result<Result<Executable, Failure>, Error> {
        let (runner, build) = (&self.target()?.runner, BuildFolder::new(b"")?);
        let mut command = link.start(&build, |_| true);
        if instrumentation == Instrumentation::Slowed {
            command.arg(self.runtime_object(&self.slow_clocks, SLOW_CLOCKS)?.output());
        }
        match instrumentation {
            Instrumentation::None => &mut command,
            Instrumentation::Counters => command.arg("-fprofile-arcs"),
            Instrumentation::Sampler | Instrumentation::Slowed => command
                .arg(self.runtime_object(&self.sampler, SAMPLER)?.output())
                .args(DEBUG_INFO_FLAGS)
                .args(SAMPLER_LINK_FLAGS),
        };
        Ok(match self.run(command, &build, BUILD_LIMIT)? {
            Ok(_) => Ok(Executable::new(build, runner.clone(), self.cancel.clone())),
            Err(why) => Err(Failure::Build(why.to_string())),
        })
    }

    /// Links a workload as [`Self::workload`] does, from objects that are already compiled.
    pub fn link_workload(&self, link: &LinkCommand, arguments: &[OsString]) -> Result<Workload, Error> {
        let (runner, build) = (self.target()?.runner.clone(), BuildFolder::new(b"")?);
        let mut command = link.start(&build, |word| !LINK_MODES.iter().any(|mode| word == *mode));
        command
            .args(loadable_mode(&link.words))
            .arg(self.runtime()?.output())
            .args(DEBUG_INFO_FLAGS)
            .args(RUNTIME_LIBRARIES);
        self.run(command, &build, BUILD_LIMIT)?.map_err(|why| Error::Build(why.to_string()))?;
        Ok(Workload::new(build, arguments.into(), self.threads, runner, self.cancel.clone()))
    }

    pub fn archive(&self, members: &[PathBuf]) -> Result<Archive, Error> {
        let (archive, mut ask) = (Archive(BuildFolder::new(b"")?), self.runtime_command());
        ask.arg("-print-prog-name=ar");
        let archiver = self.run(ask, &archive.0, BUILD_LIMIT)?.map_err(|why| self.broken(why.into()))?;
        let mut command = Command::new(String::from_utf8_lossy(&archiver).trim_end());
        command.arg("qcs").arg(archive.path()).args(members).stdin(Stdio::null());
        self.run(command, &archive.0, BUILD_LIMIT)?.map_err(|why| Error::Build(why.to_string()))?;
        Ok(archive)
    }
}
