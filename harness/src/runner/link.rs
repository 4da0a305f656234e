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
use super::data::Export;
use super::ssh::{Host, MARK, Role};
use crate::built::Built;
use crate::channel::{Channel, Event, Replies, after};
use crate::error::{RunnerError, ScriptFailure};
use crate::process::{Keep, Process, QUOTED_STDERR_BYTES, deadline_after};
use crate::scratch::{Root, remove_abandoned};
use crate::{Cancel, Error};

/// The master's script. It makes the remote folder, and removes it once the connection has ended for any reason. It
/// also removes the folder `$2`, which a connection that fell silent may have left.
const KEEPER: &str = r#"d=${TMPDIR:-/tmp}/$1; trap "" HUP INT TERM PIPE; mkdir -m 700 "$d" || exit;
    remove() { chmod -R u+rwx "$1"; rm -rf "$1"; } 2>/dev/null;
    case $2 in ?*) remove "$2"; esac; cd "$d" && d=$PWD && mkdir work own && echo "MARK$d" && read -r line; cd /; remove "$d""#;
/// The script that stores its standard input as `$3`. Arguments after that are folders to remove.
const UPLOAD: &str =
    r#"cd "$1" && mkdir -p "$2" && cat >"$3" && chmod 700 "$3" && shift 3 && for d; do rm -rf "$d"; done"#;
const DEPUTY: &str = r#"echo MARK; exec "$@""#;

/// The time limit of a login, and of a command that has next to nothing to do.
const LOGIN_LIMIT: Duration = Duration::from_secs(120);
const PARTING_LIMIT: Duration = Duration::from_secs(3);
const MOST_FETCHED_BYTES: usize = 64 << 20;
/// ssh's exit status for its own failures, and for a command that a signal ended.
const SSH_FAILED: i32 = 255;

pub(crate) struct Link {
    host: Host,
    cancel: Cancel,
    master: Mutex<Channel>,
    /// The local folder that holds the master's socket.
    home: Root,
    /// The folder on the remote machine.
    folder: PathBuf,
    deputy: PathBuf,
    placed: Mutex<Vec<(Weak<Built>, PathBuf)>>,
    exported: Mutex<HashSet<PathBuf>>,
}

impl Link {
    pub(super) fn open(host: &Host, deputy: &Arc<Built>, cancel: &Cancel, lost: Option<&Self>) -> Result<Self, Error> {
        let failed = |cause| Error::Runner { command: host.text.clone(), cause };
        // The socket is not in $TMPDIR, since a socket's path must be short.
        remove_abandoned("/tmp".as_ref());
        let home = Root::new("/tmp".as_ref()).map_err(Error::io("make a folder in /tmp for ssh's socket"))?;
        let name = OsString::from_iter([home.path().file_name().expect("a scratch root has a name"), ".run".as_ref()]);
        let values = [&*name, lost.map(|lost| lost.folder.as_os_str()).unwrap_or_default()];
        let command = host.command(Role::Master, &socket(&home), &script(KEEPER), &values);
        let mut master = Channel::open(command, Replies::OnOutput, cancel.clone())
            .map_err(|error| failed(RunnerError::Spawn(error)))?;
        let folder = match master.line_after(MARK, deadline_after(LOGIN_LIMIT))? {
            Event::Message(folder) => PathBuf::from(OsString::from_vec(folder)),
            Event::Exited(status) if status.code() != Some(SSH_FAILED) => {
                let failure = ScriptFailure::Ended { status, stderr: master.process.end().1 };
                return Err(failed(RunnerError::TempFolder(failure)));
            }
            Event::Exited(_) => return Err(failed(RunnerError::Connect { stderr: master.process.end().1 })),
            Event::TimedOut => return Err(failed(RunnerError::TimedOut(LOGIN_LIMIT))),
        };
        // A path that was cut short names someone else's folder, which the next connection would remove.
        if folder.file_name() != Some(&name) {
            master.hang_up();
            master.process.wait(deadline_after(PARTING_LIMIT), cancel)?;
            return Err(failed(RunnerError::UnusableTempFolder));
        }
        let (host, cancel, (deputy_path, placed, exported)) = (host.clone(), cancel.clone(), Default::default());
        let mut link =
            Self { host, cancel, master: master.into(), home, folder, deputy: deputy_path, placed, exported };
        link.deputy = link.place(deputy).map_err(|error| match error {
            Error::Dropped { .. } => failed(RunnerError::DropsAtOnce),
            error => error,
        })?;
        Ok(link)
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
        master.process.wait(deadline_after(PARTING_LIMIT), &self.cancel)?;
        Err(self.dropped())
    }

    /// The error for a command that ended early: either the connection was lost, or the command itself failed.
    pub(crate) fn blame(&self, action: &'static str, status: Option<ExitStatus>, detail: &str) -> Error {
        match (self.require_intact(), status.and_then(|status| status.code())) {
            (Err(error), _) => error,
            (Ok(()), None | Some(SSH_FAILED)) => self.dropped(),
            (Ok(()), Some(_)) => {
                let cause = RunnerError::Command { action, detail: detail.into() };
                Error::Runner { command: self.host.text.clone(), cause }
            }
        }
    }

    pub(crate) fn place(&self, built: &Arc<Built>) -> Result<PathBuf, Error> {
        let mut placed = lock(&self.placed);
        let folder = self.own().join(built.folder().file_name().expect("a scratch folder has a name"));
        let copy = folder.join("nestune-output");
        if !placed.iter().any(|(known, _)| known.as_ptr() == Arc::as_ptr(built)) {
            let unwanted = placed.extract_if(.., |(built, _)| built.strong_count() == 0);
            self.upload(&built.output(), &copy, &unwanted.map(|(_, folder)| folder).collect::<Vec<_>>())?;
            placed.push((Arc::downgrade(built), folder));
        }
        Ok(copy)
    }

    /// Starts a deployed program, after uploading the files that its arguments name.
    pub(super) fn start(&self, command: &Command) -> Result<Channel, Error> {
        self.start_deputy("run", command, PROGRAM_NAME.as_ref())
    }

    pub(crate) fn start_deputy(&self, task: &str, command: &Command, name: &OsStr) -> Result<Channel, Error> {
        let arguments = command.get_args().enumerate().map(|(position, argument)| self.export(position, argument));
        let words = [Ok(command.get_program().into())].into_iter().chain(arguments).collect::<Result<Vec<_>, _>>()?;
        let setting = |(name, value): (&OsStr, Option<&OsStr>)| {
            value.map_or(name.into(), |value| OsString::from_iter([name, "=".as_ref(), value]))
        };
        let ssh = self.command(DEPUTY, &[self.deputy.as_ref(), task.as_ref()]);
        let mut channel = Channel::open(ssh, Replies::OnOutput, self.cancel.clone()).map_err(Error::io("start ssh"))?;
        if !matches!(channel.line_after(MARK, deadline_after(LOGIN_LIMIT))?, Event::Message(_)) {
            return Err(self.blame("start a program", channel.process.status()?, &channel.process.end().1));
        }
        for folder in [self.work(), self.own()] {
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
        let output = self.run("fetch the profile", DEPUTY, &values, Stdio::null())?;
        Ok(after(&output, &format!("{MARK}\n")).unwrap_or_default().into())
    }

    fn export(&self, position: usize, argument: &OsStr) -> Result<OsString, Error> {
        let Some(Export { file, copy, argument }) = Export::for_argument(position, argument) else {
            return Ok(argument.into());
        };
        self.upload_once(file, &self.work().join(copy)).map(|()| argument)
    }

    /// Uploads a program's standard input, and gives its remote path.
    pub(crate) fn export_input(&self, file: &Path) -> Result<PathBuf, Error> {
        let mut hasher = DefaultHasher::new();
        file.hash(&mut hasher);
        let copy = self.folder.join(format!("input-{:x}", hasher.finish()));
        self.upload_once(file, &copy).map(|()| copy)
    }

    fn upload_once(&self, file: &Path, copy: &Path) -> Result<(), Error> {
        let mut exported = lock(&self.exported);
        if !exported.contains(copy) {
            self.upload(file, copy, &[])?;
            exported.insert(copy.into());
        }
        Ok(())
    }

    fn upload(&self, file: &Path, copy: &Path, unwanted: &[PathBuf]) -> Result<(), Error> {
        let input = File::open(file).map_err(Error::io("read a file that the other machine needs"))?;
        let paths = [&self.folder, copy.parent().expect("a copy lies in the remote folder"), copy];
        let values: Vec<_> =
            paths.into_iter().chain(unwanted.iter().map(PathBuf::as_path)).map(Path::as_os_str).collect();
        self.run("copy a file to its host", UPLOAD, &values, input.into()).map(drop)
    }

    /// Runs a script on the host. There is no time limit, since a file may be large and ssh notices a silent
    /// connection.
    fn run(&self, action: &'static str, script: &str, values: &[&OsStr], input: Stdio) -> Result<Vec<u8>, Error> {
        if !self.is_open() {
            return Err(self.dropped());
        }
        let outcome = self.attempt(script, values, input, Duration::MAX)?;
        outcome.map_err(|failure| self.blame(action, failure.status(), &failure.to_string()))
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
        let spawned = Process::spawn(command, Some(Keep::First(MOST_FETCHED_BYTES)), Keep::Last(QUOTED_STDERR_BYTES));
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
        self.host.command(Role::Passenger, &socket(&self.home), &script(text), values)
    }

    /// The remote folder in which programs run.
    pub(crate) fn work(&self) -> PathBuf {
        self.folder.join("work")
    }

    /// The remote folder for deployed builds and for overlays. Only there do a program's writes last.
    fn own(&self) -> PathBuf {
        self.folder.join("own")
    }

    fn dropped(&self) -> Error {
        Error::Dropped { command: self.host.text.clone() }
    }
}

impl Drop for Link {
    /// Waits for the master's script, so that the remote folder is gone before nestune exits.
    fn drop(&mut self) {
        let mut master = lock(&self.master);
        master.hang_up();
        let _killed_if_late = master.process.wait(deadline_after(PARTING_LIMIT), &Cancel::default());
    }
}

/// Puts a script on one line, which any login shell can quote, and fills in the mark.
fn script(text: &str) -> String {
    text.replace('\n', "").replace("MARK", MARK)
}

fn socket(home: &Root) -> PathBuf {
    home.path().join("socket")
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
