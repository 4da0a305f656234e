//! Where built programs run: here, perhaps behind a prefix such as an emulator, or on another machine.

mod connection;
mod input_files;
mod remote;
mod ssh;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use crate::build_folder::BuildFolder;
use crate::channel::{Channel, ReplyStream};
use crate::error::RunnerError;
use crate::isolation::{Overlay, with_prefix};
use crate::{Cancel, Error, RawStacks};
pub(crate) use connection::Connection;
pub use input_files::file_named_by;
pub(crate) use remote::{Remote, retry_on_disconnect};
pub(crate) use ssh::Host;

pub(crate) const LIBRARY_ROOT: &str = "QEMU_LD_PREFIX";
/// Every workload's `argv[0]`. A file that a program named after its real path would outlast the run, in nestune's own
/// folder.
const PROGRAM_NAME: &str = "./a.out";

/// A parsed `--runner` option.
#[derive(Clone, Debug)]
pub(crate) enum RunnerSpec {
    Prefix(Vec<String>),
    Ssh(Host),
}

impl RunnerSpec {
    pub(crate) fn parse(text: &str) -> Result<Self, Error> {
        let invalid = |cause| Error::Runner { command: text.into(), cause };
        let words = if Path::new(text).is_file() { Some(vec![text.into()]) } else { shlex::split(text) };
        let mut words = words.ok_or_else(|| invalid(RunnerError::UnclosedQuote))?;
        if words.first().ok_or_else(|| invalid(RunnerError::NotACommand))?.starts_with("ssh://") {
            words.insert(0, "ssh".into());
        }
        if Path::new(&words[0]).file_name() != Some("ssh".as_ref()) {
            return Ok(Self::Prefix(words));
        }
        Host::parse(text, words).map(Self::Ssh).ok_or_else(|| invalid(RunnerError::NoHost))
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Runner {
    Local(Local),
    Remote(Arc<Remote>),
}

impl Runner {
    /// Where to run a program now. Connects again if the connection is lost.
    pub(crate) fn endpoint(&self) -> Result<Endpoint, Error> {
        match self {
            Self::Local(local) => Ok(Endpoint::Local(local.clone())),
            Self::Remote(remote) => remote.connection().map(Endpoint::Remote),
        }
    }
}

/// A runner on this machine, which shares our files.
#[derive(Clone, Debug, Default)]
pub(crate) struct Local {
    pub prefix: Vec<String>,
    /// The folder under which an emulator finds a foreign program's loader and libraries.
    pub library_root: Option<PathBuf>,
    pub supervised: Supervised,
}

/// What runs under the supervisor.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Supervised {
    /// The prefix starts the supervisor, and so is free to raise its rights or to hand the work to a daemon.
    #[default]
    Program,
    /// The prefix is supervised too, since an emulator makes the program's system calls for it.
    PrefixToo,
    /// No supervisor, for nestune's own survey, which finds out whether the prefix is an emulator.
    Nothing,
}

impl Local {
    /// `program` behind the prefix and the supervisor. Only its arguments and environment variables carry over. `name`
    /// is for its `argv[0]`.
    pub(crate) fn command(&self, program: &Command, overlay: &Overlay, name: Option<&OsStr>) -> Command {
        let mut command = match self.supervised {
            Supervised::Program => with_prefix(&self.prefix, &with_prefix(overlay.words(name), program)),
            Supervised::PrefixToo => {
                let mut command = overlay.supervise(&with_prefix(&self.prefix, program));
                command.envs(name.map(|name| ("QEMU_ARGV0", name)));
                command
            }
            Supervised::Nothing => with_prefix(&self.prefix, program),
        };
        command.envs(self.library_root.iter().map(|root| (LIBRARY_ROOT, root)));
        command
    }

    pub(crate) fn spawn_error(&self, error: std::io::Error) -> Error {
        if self.prefix.is_empty() {
            return Error::io("run a program from the temporary folder, which $TMPDIR chooses")(error);
        }
        Error::Runner { command: self.prefix.join(" "), cause: RunnerError::Spawn(error) }
    }
}

/// A machine on which files are deployed and programs started. A remote endpoint lasts as long as one connection.
#[derive(Clone)]
pub(crate) enum Endpoint {
    Local(Local),
    Remote(Arc<Connection>),
}

impl Endpoint {
    /// Makes a build's output available at this endpoint, in a folder of its own, and gives its path.
    pub(crate) fn deploy(&self, build: &Arc<BuildFolder>) -> Result<PathBuf, Error> {
        match self {
            Self::Local(_) => Ok(build.output()),
            Self::Remote(connection) => connection.deploy(build),
        }
    }

    /// Starts `command`, whose executable must have been deployed. Only its arguments and environment variables carry
    /// over. What the program writes outside the deployed folders goes to an overlay, which is removed when the program
    /// ends.
    pub(crate) fn start(&self, command: Command, cancel: &Cancel) -> Result<Channel, Error> {
        cancel.check()?;
        Ok(match self {
            Self::Local(local) => {
                let overlay = Overlay::new()?;
                let opened = Channel::open(
                    local.command(&command, &overlay, Some(PROGRAM_NAME.as_ref())),
                    ReplyStream::OnInput,
                    cancel.clone(),
                );
                let mut channel = opened.map_err(|error| local.spawn_error(error))?;
                channel.process.folder = Some(overlay.into_folder());
                channel
            }
            Self::Remote(connection) => connection.start(&command)?,
        })
    }

    pub(crate) fn take_stacks(&self, path: &Path) -> Result<RawStacks, Error> {
        match self {
            Self::Local(_) => RawStacks::take(path),
            Self::Remote(connection) => Ok(RawStacks::parse(&connection.take_samples(path)?)),
        }
    }

    pub(crate) fn is_open(&self) -> bool {
        match self {
            Self::Local(_) => true,
            Self::Remote(connection) => connection.is_open(),
        }
    }

    /// Fails if the connection may be to blame for what has just gone wrong.
    pub(crate) fn require_intact(&self) -> Result<(), Error> {
        match self {
            Self::Local(_) => Ok(()),
            Self::Remote(connection) => connection.require_intact(),
        }
    }
}
