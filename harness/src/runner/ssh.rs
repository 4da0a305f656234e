//! Command lines for the system's ssh.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::error::RunnerError;
use crate::process::{OutputLimit, Process, deadline_after};
use crate::{Cancel, Error};

/// The first OpenSSH version that knows `ssh://`. `RemoteCommand` came one version earlier.
const LEAST_OPENSSH: (u32, u32) = (7, 7);
const VERSION_LIMIT: Duration = Duration::from_secs(20);
/// The letters of ssh's options that take a value.
const TAKE_A_VALUE: &str = "BbcDEeFIiJLlmOoPpQRSWw";
/// Options that the user cannot override. ssh keeps the first value that it is given, so these come before the user's
/// options, and the defaults after them.
const REQUIRED: [&str; 6] = [
    "BatchMode=yes",
    "ControlPersist=no",
    "RemoteCommand=none",
    "ClearAllForwardings=yes",
    "PermitLocalCommand=no",
    "ForwardX11=no",
];
const DEFAULTS: [&str; 3] = ["ConnectTimeout=10", "ServerAliveInterval=5", "ServerAliveCountMax=3"];

/// The text that a script prints first, since the login may have printed anything before it.
pub(super) const MARK: &str = "nestune-begins:";

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Host {
    /// The `--runner` text as the user gave it.
    pub text: String,
    program: String,
    options: Vec<String>,
    destination: String,
    /// The command that runs each script on the host, such as `taskset -c 1`.
    prefix: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum MuxRole {
    /// The ssh process that makes the connection which the clients share.
    Master,
    Client,
}

impl Host {
    pub(super) fn parse(text: &str, words: Vec<String>) -> Option<Self> {
        let mut words = words.into_iter().peekable();
        let (program, mut options, mut destination) = (words.next()?, Vec::new(), None);
        while let Some(word) = words.next_if(|word| word.starts_with('-') || destination.is_none()) {
            if !word.starts_with('-') {
                destination = Some(word).filter(|word| !["", "ssh://"].contains(&&**word));
            } else if word != "--" {
                let lacks_value = word.find(|letter| TAKE_A_VALUE.contains(letter)) == Some(word.len() - 1);
                options.push(word);
                options.extend(words.next_if(|_| lacks_value));
            }
        }
        Some(Self { text: text.into(), program, options, destination: destination?, prefix: words.collect() })
    }

    /// Fails if the ssh client is too old. A wrapper that reports no version is accepted.
    pub(super) fn require_recent_client(&self, cancel: &Cancel) -> Result<(), Error> {
        let failed = |cause| Error::Runner { command: self.text.clone(), cause };
        let mut command = Command::new(&self.program);
        command.arg("-V").stdin(Stdio::null());
        let spawned = Process::spawn(command, None, OutputLimit::First(1000));
        let mut process = spawned.map_err(|error| failed(RunnerError::Spawn(error)))?;
        process.wait(deadline_after(VERSION_LIMIT), cancel)?;
        match openssh_version(&process.end().1) {
            Some(found) if found < LEAST_OPENSSH => Err(failed(RunnerError::OldClient { least: LEAST_OPENSSH, found })),
            _ => Ok(()),
        }
    }

    /// The ssh command that runs `script` in `sh`, with `values` in `$1` and so on. It needs nothing of the login shell
    /// but quotes.
    pub(super) fn command(&self, role: MuxRole, socket: &Path, script: &str, values: &[&OsStr]) -> Command {
        let options = |list: &[&str]| list.iter().map(|option| format!("-o{option}")).collect::<Vec<_>>();
        let mut command = Command::new(&self.program);
        command.arg(if role == MuxRole::Master { "-oControlMaster=yes" } else { "-oControlMaster=no" });
        command.args(options(&REQUIRED)).args(&self.options).args(options(&DEFAULTS));
        command.arg("-S").arg(replaced(socket.as_os_str(), b'%', b"%%")).args(["-T", "--", &self.destination]);
        let words = self.prefix.iter().map(String::as_str).chain(["sh", "-c", script, "sh"]).map(OsStr::new);
        command.args(words.chain(values.iter().copied()).map(quoted));
        // A jump host's ssh gets none of our options, and would ask for a password on the terminal.
        command.env("SSH_ASKPASS_REQUIRE", "force").env("SSH_ASKPASS", "false");
        command
    }
}

/// The major and minor version in a text such as `OpenSSH_9.2p1 Debian-2`.
fn openssh_version(text: &str) -> Option<(u32, u32)> {
    let mut numbers = text.split_once("OpenSSH_")?.1.split(|c: char| !c.is_ascii_digit()).map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}

fn quoted(word: &OsStr) -> OsString {
    OsString::from_iter(["'".as_ref(), &*replaced(word, b'\'', br"'\''"), "'".as_ref()])
}

fn replaced(text: &OsStr, byte: u8, by: &[u8]) -> OsString {
    OsString::from_vec(text.as_encoded_bytes().split(|&it| it == byte).collect::<Vec<_>>().join(by))
}

#[cfg(test)]
mod tests {
    use super::super::RunnerSpec;

    fn parts(text: &str) -> Option<String> {
        let RunnerSpec::Ssh(host) = RunnerSpec::parse(text).ok()? else { return Some("a prefix".into()) };
        Some([host.options.join(" "), host.destination, host.prefix.join(" ")].join("|"))
    }

    #[test]
    fn the_host_is_found_among_options() {
        assert_eq!(parts("ssh://pi@board:2222").unwrap(), "|ssh://pi@board:2222|");
        assert_eq!(
            parts("/bin/ssh -4p 22 -ikeyp board -l pi taskset -c 1").unwrap(),
            "-4p 22 -ikeyp -l pi|board|taskset -c 1"
        );
        assert_eq!(parts("qemu-arm -L ssh").unwrap(), "a prefix");
        assert_eq!(["ssh -p board", "ssh://", " ", "ssh 'board"].map(parts), [None, None, None, None]);
    }
}
