//! Runs a user's build, and lists the programs that it started.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::build_folder::read;
use crate::isolation::write_executable;
use crate::process::{OutputLimit, Process, deadline_after};
use crate::{Cancel, Error, Scratch};

const RECORDER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/recorder"));
const QUOTED_BYTES: usize = 3000;

/// One run of a program that ended with status 0.
#[derive(Clone, Debug, Default)]
pub struct Execution {
    pub folder: PathBuf,
    /// The executable's path with every link followed. For a script, this is the interpreter.
    pub executable: PathBuf,
    /// The path by which the program was started, from `folder`.
    pub path: PathBuf,
    /// The arguments from `argv[0]` on, with the words of each response file in place of its name.
    pub arguments: Vec<String>,
    /// `NAME=VALUE`, for the variables that say where a compiler searches.
    pub variables: Vec<String>,
    pub seconds: f64,
}

/// Runs a shell command in the current folder, and gives the executions in the order in which they started.
pub fn record_build(line: &str, cancel: &Cancel) -> Result<Vec<Execution>, Error> {
    let folder = Scratch::new().map_err(Error::io("write to the temporary folder"))?;
    let (recorder, log) = (folder.path().join("nestune-recorder"), folder.path().join("log"));
    write_executable(&recorder, RECORDER).map_err(Error::io("write to the temporary folder"))?;
    let mut command = Command::new(recorder);
    // On a hit in its cache, ccache would start no compiler.
    command.arg(&log).args(["/bin/sh", "-c", line]).env("CCACHE_DISABLE", "1").stdin(Stdio::null());
    let mut process =
        Process::spawn(command, None, OutputLimit::Last(QUOTED_BYTES)).map_err(Error::io("start the build"))?;
    let status = process.wait(deadline_after(Duration::MAX), cancel)?;
    let (_, messages) = process.end();
    match status {
        Some(status) if status.success() => Ok(executions(&read(&log)?)),
        status => Err(Error::UserBuild { command: line.into(), status, messages }),
    }
}

fn executions(log: &[u8]) -> Vec<Execution> {
    let mut words = log.split(|&byte| byte == 0);
    let number = |word: Option<&[u8]>| str::from_utf8(word?).ok()?.parse::<i64>().ok();
    // `all` has each execution and whether it succeeded. `running` has each process's index in `all` and its start
    // time.
    let (mut all, mut running) = (Vec::<(Execution, bool)>::new(), HashMap::new());
    while let Some(kind) = words.next() {
        if kind == b"exec" || kind == b"exit" {
            let (Some(process), Some(now)) = (number(words.next()), number(words.next())) else { break };
            if kind == b"exec" {
                running.insert(process, (all.len(), now));
                all.push(Default::default());
            } else if let (Some(code), Some((at, started))) = (number(words.next()), running.remove(&process)) {
                (all[at].0.seconds, all[at].1) = ((now - started) as f64 * 1e-9, code == 0);
            }
            continue;
        }
        let (Some(word), Some((execution, _))) = (words.next(), all.last_mut()) else { break };
        let (path, text) = (OsStr::from_bytes(word).into(), String::from_utf8_lossy(word).into_owned());
        match kind {
            b"folder" => execution.folder = path,
            b"executable" => execution.executable = path,
            b"path" => execution.path = path,
            b"variable" => execution.variables.push(text),
            b"argument" => execution.arguments.push(text),
            _ => {
                let is_name = |last: &mut String| last.starts_with('@');
                execution.arguments.pop_if(is_name);
                execution.arguments.extend(shlex::split(&text).unwrap_or_default());
            }
        }
    }
    all.into_iter().filter_map(|(execution, has_succeeded)| has_succeeded.then_some(execution)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn grandchildren_are_recorded_with_their_folders_and_response_files() {
        let folder = Scratch::new().unwrap();
        let line = format!(
            "cd '{}' && echo \"-a 'b c'\" > words && sh -c 'CPATH=/x SECRET=y /bin/echo @words; /bin/false' || rm words",
            folder.path().display()
        );
        let all = record_build(&line, &Cancel::default()).unwrap();
        let echo = all.iter().find(|it| it.path.ends_with("echo")).unwrap();
        assert_eq!(echo.arguments, ["/bin/echo", "-a", "b c"]);
        assert_eq!(echo.folder, folder.path().canonicalize().unwrap());
        assert!(echo.variables.contains(&"CPATH=/x".into()) && !echo.variables.concat().contains("SECRET"));
        assert!(all.iter().all(|it| !it.path.ends_with("false")));
    }

    #[test]
    fn a_failed_build_is_quoted() {
        let error = record_build("echo no rule; exit 2", &Cancel::default()).unwrap_err().to_string();
        assert!(error.contains("exited with status 2") && error.contains("messages were:\nno rule"), "{error}");
    }
}
