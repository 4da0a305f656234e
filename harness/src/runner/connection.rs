//! One ssh connection to another machine, and the remote folder that lasts as long as the connection.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use super::PROGRAM_NAME;
use super::input_files::InputFile;
use super::ssh::{Host, MARK, MuxRole};
use crate::build_folder::BuildFolder;
use crate::channel::{Channel, ChannelEvent, ReplyStream, after};
use crate::error::{RunnerError, ScriptFailure};
use crate::process::{OutputLimit, Process, QUOTED_STDERR_BYTES, deadline_after};
use crate::scratch::{ScratchRoot, remove_abandoned};
use crate::{Cancel, Error};

/// The master's script. It makes the remote folder, and removes it once the connection has ended for any reason. It
/// also removes the folder `$2`, which a connection that fell silent may have left.
const MASTER_SCRIPT: &str = r#"d=${TMPDIR:-/tmp}/$1; trap "" HUP INT TERM PIPE; mkdir -m 700 "$d" || exit;
    remove() { chmod -R u+rwx "$1"; rm -rf "$1"; } 2>/dev/null;
    case $2 in ?*) remove "$2"; esac; cd "$d" && d=$PWD && mkdir work own && echo "MARK$d" && read -r line; cd /; remove "$d""#;
/// The script that stores its standard input as `$3`. Arguments after that are folders to remove.
const UPLOAD_SCRIPT: &str =
    r#"cd "$1" && mkdir -p "$2" && cat >"$3" && chmod 700 "$3" && shift 3 && for d; do rm -rf "$d"; done"#;
const DEPUTY_SCRIPT: &str = r#"echo MARK; exec "$@""#;

/// The time limit of a login, and of a command that has next to nothing to do.
const LOGIN_LIMIT: Duration = Duration::from_secs(120);
const DISCONNECT_LIMIT: Duration = Duration::from_secs(3);
const MOST_FETCHED_BYTES: usize = 64 << 20;
/// ssh's exit status for its own failures, and for a command that a signal ended.
const SSH_FAILED: i32 = 255;

pub(crate) struct Connection {
    host: Host,
    cancel: Cancel,
    master: Mutex<Channel>,
    /// The local folder that holds the master's socket.
    socket_folder: ScratchRoot,
    /// The folder on the remote machine.
    folder: PathBuf,
    deputy: PathBuf,
    deployed: Mutex<Vec<(Weak<BuildFolder>, PathBuf)>>,
    uploaded: Mutex<HashSet<PathBuf>>,
}

impl Connection {
    pub(super) fn open(
        host: &Host,
        deputy: &Arc<BuildFolder>,
        cancel: &Cancel,
        lost: Option<&Self>,
    ) -> Result<Self, Error> {
        let failed = |cause| Error::Runner { command: host.text.clone(), cause };
        // The socket is not in $TMPDIR, since a socket's path must be short.
        remove_abandoned("/tmp".as_ref());
        let socket_folder =
            ScratchRoot::new("/tmp".as_ref()).map_err(Error::io("make a folder in /tmp for ssh's socket"))?;
        let name = OsString::from_iter([
            socket_folder.path().file_name().expect("a scratch root has a name"),
            ".run".as_ref(),
        ]);
        let values = [&*name, lost.map(|lost| lost.folder.as_os_str()).unwrap_or_default()];
        let command = host.command(MuxRole::Master, &socket(&socket_folder), &script(MASTER_SCRIPT), &values);
        let mut master = Channel::open(command, ReplyStream::OnOutput, cancel.clone())
            .map_err(|error| failed(RunnerError::Spawn(error)))?;
        let folder = match master.line_after(MARK, deadline_after(LOGIN_LIMIT))? {
            ChannelEvent::Message(folder) => PathBuf::from(OsString::from_vec(folder)),
            ChannelEvent::Exited(status) if status.code() != Some(SSH_FAILED) => {
                let failure = ScriptFailure::Ended { status, stderr: master.process.end().1 };
                return Err(failed(RunnerError::TempFolder(failure)));
            }
            ChannelEvent::Exited(_) => return Err(failed(RunnerError::Connect { stderr: master.process.end().1 })),
            ChannelEvent::TimedOut => return Err(failed(RunnerError::TimedOut(LOGIN_LIMIT))),
        };
        // A path that was cut short names someone else's folder, which the next connection would remove.
        if folder.file_name() != Some(&name) {
            master.shut_down_writes();
            master.process.wait(deadline_after(DISCONNECT_LIMIT), cancel)?;
            return Err(failed(RunnerError::UnusableTempFolder));
        }
        let (host, cancel, (deputy_path, deployed, uploaded)) = (host.clone(), cancel.clone(), Default::default());
        let mut connection = Self {
            host,
            cancel,
            master: master.into(),
            socket_folder,
            folder,
            deputy: deputy_path,
            deployed,
            uploaded,
        };
        connection.deputy = connection.deploy(deputy).map_err(|error| match error {
            Error::ConnectionLost { .. } => failed(RunnerError::DropsAtOnce),
            error => error,
        })?;
        Ok(connection)
    }

    pub(super) fn is_open(&self) -> bool {
        matches!(lock(&self.master).process.status(), Ok(None))
    }

    /// Fails if the connection is lost, and then closes it for good. This waits until ssh can tell a silent connection
    /// from a slow one.
    pub(super) fn require_intact(&self) -> Result<(), Error> {
        if self.is_open() && self.attempt(r#"cd "$1""#, &[self.folder.as_ref()], Stdio::null(), LOGIN_LIMIT)?.is_ok() {
            return Ok(());
        }
        let mut master = lock(&self.master);
        master.process.end();
        master.process.wait(deadline_after(DISCONNECT_LIMIT), &self.cancel)?;
        Err(self.lost_error())
    }

    /// The error for a command that ended early: either the connection was lost, or the command itself failed.
    pub(crate) fn early_exit_error(&self, action: &'static str, status: Option<ExitStatus>, detail: &str) -> Error {
        match (self.require_intact(), status.and_then(|status| status.code())) {
            (Err(error), _) => error,
            (Ok(()), None | Some(SSH_FAILED)) => self.lost_error(),
            (Ok(()), Some(_)) => {
                let cause = RunnerError::Command { action, detail: detail.into() };
                Error::Runner { command: self.host.text.clone(), cause }
            }
        }
    }

    pub(crate) fn deploy(&self, build: &Arc<BuildFolder>) -> Result<PathBuf, Error> {
        let mut deployed = lock(&self.deployed);
        let folder = self.deploy_folder().join(build.folder().file_name().expect("a scratch folder has a name"));
        let copy = folder.join("nestune-output");
        if !deployed.iter().any(|(known, _)| known.as_ptr() == Arc::as_ptr(build)) {
            let unwanted = deployed.extract_if(.., |(build, _)| build.strong_count() == 0);
            self.upload(&build.output(), &copy, &unwanted.map(|(_, folder)| folder).collect::<Vec<_>>())?;
            deployed.push((Arc::downgrade(build), folder));
        }
        Ok(copy)
    }

    /// Starts a deployed program, after uploading the files that its arguments name.
    pub(super) fn start(&self, command: &Command) -> Result<Channel, Error> {
        self.start_deputy("run", command, PROGRAM_NAME.as_ref())
    }

    pub(crate) fn start_deputy(&self, task: &str, command: &Command, name: &OsStr) -> Result<Channel, Error> {
        let arguments =
            command.get_args().enumerate().map(|(position, argument)| self.upload_argument(position, argument));
        let words = [Ok(command.get_program().into())].into_iter().chain(arguments).collect::<Result<Vec<_>, _>>()?;
        let setting = |(name, value): (&OsStr, Option<&OsStr>)| {
            value.map_or(name.into(), |value| OsString::from_iter([name, "=".as_ref(), value]))
        };
        let ssh = self.command(DEPUTY_SCRIPT, &[self.deputy.as_ref(), task.as_ref()]);
        let mut channel =
            Channel::open(ssh, ReplyStream::OnOutput, self.cancel.clone()).map_err(Error::io("start ssh"))?;
        if !matches!(channel.line_after(MARK, deadline_after(LOGIN_LIMIT))?, ChannelEvent::Message(_)) {
            return Err(self.early_exit_error("start a program", channel.process.status()?, &channel.process.end().1));
        }
        for folder in [self.work_folder(), self.deploy_folder()] {
            channel.send(folder.as_os_str().as_encoded_bytes());
        }
        channel.send(name.as_encoded_bytes());
        for list in [command.get_envs().map(setting).collect(), words] {
            channel.send(list.len().to_string().as_bytes());
            list.iter().for_each(|word| channel.send(word.as_encoded_bytes()));
        }
        Ok(channel)
    }

    pub(super) fn take_samples(&self, path: &Path) -> Result<Vec<u8>, Error> {
        let values = [self.deputy.as_ref(), "send".as_ref(), path.as_ref()];
        let output = self.run("fetch the profile", DEPUTY_SCRIPT, &values, Stdio::null())?;
        Ok(after(&output, &format!("{MARK}\n")).unwrap_or_default().into())
    }

    fn upload_argument(&self, position: usize, argument: &OsStr) -> Result<OsString, Error> {
        let Some(InputFile { file, copy, argument }) = InputFile::for_argument(position, argument) else {
            return Ok(argument.into());
        };
        self.upload_once(file, &self.work_folder().join(copy)).map(|()| argument)
    }

    /// Uploads a program's standard input, and gives its remote path.
    pub(crate) fn upload_input(&self, file: &Path) -> Result<PathBuf, Error> {
        let mut hasher = DefaultHasher::new();
        file.hash(&mut hasher);
        let copy = self.folder.join(format!("input-{:x}", hasher.finish()));
        self.upload_once(file, &copy).map(|()| copy)
    }

    fn upload_once(&self, file: &Path, copy: &Path) -> Result<(), Error> {
        let mut uploaded = lock(&self.uploaded);
        if !uploaded.contains(copy) {
            self.upload(file, copy, &[])?;
            uploaded.insert(copy.into());
        }
        Ok(())
    }

    fn upload(&self, file: &Path, copy: &Path, unwanted: &[PathBuf]) -> Result<(), Error> {
        let input = File::open(file).map_err(Error::io("read a file that the other machine needs"))?;
        let paths = [&self.folder, copy.parent().expect("a copy lies in the remote folder"), copy];
        let values: Vec<_> =
            paths.into_iter().chain(unwanted.iter().map(PathBuf::as_path)).map(Path::as_os_str).collect();
        self.run("copy a file to its host", UPLOAD_SCRIPT, &values, input.into()).map(drop)
    }

    /// Runs a script on the host. There is no time limit, since a file may be large and ssh notices a silent
    /// connection.
    fn run(&self, action: &'static str, script: &str, values: &[&OsStr], input: Stdio) -> Result<Vec<u8>, Error> {
        if !self.is_open() {
            return Err(self.lost_error());
        }
        let outcome = self.attempt(script, values, input, Duration::MAX)?;
        outcome.map_err(|failure| self.early_exit_error(action, failure.status(), &failure.to_string()))
    }

    fn attempt(
        &self,
        script: &str,
        values: &[&OsStr],
        input: Stdio,
        limit: Duration,
    ) -> Result<Result<Vec<u8>, ScriptFailure>, Error> {
        let mut command = self.command(script, values);
        command.stdin(input);
        let spawned = Process::spawn(
            command,
            Some(OutputLimit::First(MOST_FETCHED_BYTES)),
            OutputLimit::Last(QUOTED_STDERR_BYTES),
        );
        let mut process = spawned.map_err(Error::io("start ssh"))?;
        let status = process.wait(deadline_after(limit), &self.cancel)?;
        let (output, stderr) = process.end();
        Ok(match status {
            Some(status) if status.success() => Ok(output),
            Some(status) => Err(ScriptFailure::Ended { status, stderr }),
            None => Err(ScriptFailure::TimedOut { stderr }),
        })
    }

    fn command(&self, text: &str, values: &[&OsStr]) -> Command {
        self.host.command(MuxRole::Client, &socket(&self.socket_folder), &script(text), values)
    }

    /// The remote folder in which programs run.
    pub(crate) fn work_folder(&self) -> PathBuf {
        self.folder.join("work")
    }

    /// The remote folder for deployed builds and for overlays. Only there do a program's writes last.
    fn deploy_folder(&self) -> PathBuf {
        self.folder.join("own")
    }

    fn lost_error(&self) -> Error {
        Error::ConnectionLost { command: self.host.text.clone() }
    }
}

impl Drop for Connection {
    /// Waits for the master's script, so that the remote folder is gone before nestune exits.
    fn drop(&mut self) {
        let mut master = lock(&self.master);
        master.shut_down_writes();
        let _killed_if_late = master.process.wait(deadline_after(DISCONNECT_LIMIT), &Cancel::default());
    }
}

/// Puts a script on one line, which any login shell can quote, and fills in the mark.
fn script(text: &str) -> String {
    text.replace('\n', "").replace("MARK", MARK)
}

fn socket(socket_folder: &ScratchRoot) -> PathBuf {
    socket_folder.path().join("socket")
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
