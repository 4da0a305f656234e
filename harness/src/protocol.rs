//! A running instrumented program, and the messages that its runtime sends.

use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use crate::process::{Keep, Process, QUOTED_STDERR_BYTES, describe_ending};
use crate::{Call, Cancel, Error, RegionProfile};

const CANCEL_CHECK_INTERVAL: Duration = Duration::from_millis(25);

#[derive(Debug, PartialEq)]
pub(crate) enum Message {
    Started,
    /// The data will be generated.
    Synthetic,
    Region(RegionProfile),
    Parameter(usize, i64),
    Stopped,
    Declined,
    Yes(String),
    No(String),
    /// The seconds of each part in one run.
    Timed(Vec<f64>),
    Wrong(String),
    NoMemory,
    /// A worker passed its time limit, and is gone.
    Overran,
    Ended(ExitStatus),
    Fatal(String),
}

impl Message {
    fn parse(text: &str) -> Option<Self> {
        let (verb, rest) = text.split_once(' ').unwrap_or((text, ""));
        let numbers: Vec<i64> = rest.split(' ').map(str::parse).collect::<Result<_, _>>().unwrap_or_default();
        let seconds = |nanoseconds: i64| nanoseconds as f64 * 1e-9;
        Some(match (verb, &numbers[..]) {
            ("started", []) => Self::Started,
            ("synthetic", []) => Self::Synthetic,
            ("region", &[region, calls, total, ordinal, heaviest]) => {
                let (region, ordinal) = (region.try_into().ok()?, ordinal.try_into().ok()?);
                let heaviest = Call { region, ordinal, seconds: seconds(heaviest) };
                Self::Region(RegionProfile { seconds: seconds(total), calls: calls.try_into().ok()?, heaviest })
            }
            ("parameter", &[index, value]) => Self::Parameter(index.try_into().ok()?, value),
            ("stopped", []) => Self::Stopped,
            ("declined", []) => Self::Declined,
            ("yes", _) => Self::Yes(rest.into()),
            ("no", _) => Self::No(rest.into()),
            ("timed", [runs @ (1..), parts @ ..]) => {
                Self::Timed(parts.iter().map(|&total| seconds(total) / *runs as f64).collect())
            }
            ("wrong", _) => Self::Wrong(rest.into()),
            ("no-memory", []) => Self::NoMemory,
            ("overran", []) => Self::Overran,
            ("ended", &[status]) => Self::Ended(ExitStatus::from_raw(status.try_into().ok()?)),
            ("fatal", _) => Self::Fatal(rest.into()),
            _ => return None,
        })
    }
}

pub(crate) enum Event {
    Message(Message),
    Exited(ExitStatus),
    TimedOut,
}

pub(crate) struct Program {
    process: Process,
    channel: BufReader<UnixStream>,
    cancel: Cancel,
    has_started: bool,
    is_synthetic: bool,
}

impl Program {
    pub(crate) fn start(mut command: Command, cancel: Cancel) -> Result<Self, Error> {
        cancel.check()?;
        let start = || {
            let (ours, theirs) = UnixStream::pair()?;
            ours.set_read_timeout(Some(CANCEL_CHECK_INTERVAL))?;
            command.stdin(OwnedFd::from(theirs));
            let process = Process::spawn(command, None, Keep::Last(QUOTED_STDERR_BYTES))?;
            Ok(Self { process, channel: BufReader::new(ours), cancel, has_started: false, is_synthetic: false })
        };
        start().map_err(Error::io("run a program from the temporary folder, which $TMPDIR chooses"))
    }

    pub(crate) fn is_synthetic(&self) -> bool {
        self.is_synthetic
    }

    /// If the program has gone, the next event says how.
    pub(crate) fn send(&mut self, command: &[u8]) {
        let _gone = self.channel.get_mut().write_all(&[command, b"\0"].concat());
    }

    pub(crate) fn next(&mut self, deadline: Instant) -> Result<Event, Error> {
        loop {
            let event = self.next_event(deadline).inspect_err(|_| drop(self.process.end()))?;
            match event {
                Event::Message(Message::Started) => self.has_started = true,
                Event::Message(Message::Synthetic) => self.is_synthetic = true,
                Event::Message(Message::Fatal(what)) => return Err(self.error(what)),
                Event::Exited(status) if !self.has_started => {
                    return Err(self.error(format!("{} before it reached `main`", describe_ending(status))));
                }
                event => return Ok(event),
            }
        }
    }

    fn next_event(&mut self, deadline: Instant) -> Result<Event, Error> {
        let (mut bytes, mut exited) = (Vec::new(), None);
        loop {
            self.cancel.check()?;
            let read = self.channel.read_until(0, &mut bytes);
            if let Some(text) = bytes.strip_suffix(b"\0") {
                let text = String::from_utf8_lossy(text);
                return Message::parse(&text).map(Event::Message).ok_or_else(|| self.confused(&text));
            }
            if !read.is_err_and(|error| matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut)) {
                return Ok(self.process.wait(deadline, &self.cancel)?.map_or(Event::TimedOut, Event::Exited));
            }
            // A child of the program can keep the channel open. One more read collects the program's last words.
            if let Some(status) = exited {
                return Ok(Event::Exited(status));
            }
            exited = self.process.status()?;
            if exited.is_none() && Instant::now() >= deadline {
                return Ok(Event::TimedOut);
            }
        }
    }

    /// Ends the program. `what` completes "the program ...".
    pub(crate) fn error(&mut self, what: impl Into<String>) -> Error {
        Error::Program { what: what.into(), stderr: self.process.end().1 }
    }

    pub(crate) fn confused(&mut self, message: &dyn std::fmt::Debug) -> Error {
        self.error(format!("sent nestune the unexpected message {message:?}"))
    }

    pub(crate) fn crashed(&mut self, ending: &str) -> Error {
        let help = if self.is_synthetic { " on generated data; add a `main` that calls the kernel" } else { "" };
        self.error(format!("{ending}{help}"))
    }
}
