//! A running instrumented program, and the messages that its runtime sends.

use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use crate::channel::{Channel, ChannelEvent};
use crate::error::ProgramError;
use crate::process::deadline_after;
use crate::runner::Endpoint;
use crate::{Call, Cancel, Error, RegionProfile, Shape};

/// How long to wait for the standard error of a program that has ended on another machine.
const STDERR_WAIT_LIMIT: Duration = Duration::from_secs(2);

#[derive(Debug, PartialEq)]
pub(crate) enum Message {
    Started,
    /// The data will be generated.
    Synthetic,
    Region(RegionProfile),
    Shape(Shape),
    /// What a region's probe observed of one call.
    Observed(usize, Vec<i64>),
    /// The first region was called from within the second.
    Within(usize, usize),
    Parameter(usize, i64),
    /// The program has stopped at the call. The value is the bytes of the call's arrays that are on untouched pages.
    Stopped(u64),
    /// Describes an array that was filled, in words that only the runtime reads.
    Generated(String),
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
    /// The program itself, and not a worker, has ended on another machine.
    Exited(ExitStatus),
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
            ("region", &[region, calls, busy, total, ordinal, elapsed]) => {
                let (region, ordinal) = (region.try_into().ok()?, ordinal.try_into().ok()?);
                let typical = Call { region, ordinal, seconds: seconds(elapsed) };
                Self::Region(RegionProfile {
                    seconds: seconds(total),
                    calls: calls.try_into().ok()?,
                    at_once: total as f64 / busy.max(1) as f64,
                    typical,
                })
            }
            ("shape", &[region, total, ordinal, elapsed, ref values @ ..]) => {
                let (region, ordinal) = (region.try_into().ok()?, ordinal.try_into().ok()?);
                let parameters = values.chunks_exact(2).map(|pair| Some((pair[0].try_into().ok()?, pair[1])));
                Self::Shape(Shape {
                    first: Call { region, ordinal, seconds: seconds(elapsed) },
                    parameters: parameters.collect::<Option<_>>()?,
                    seconds: seconds(total),
                })
            }
            ("observed", &[region, ref values @ ..]) => Self::Observed(region.try_into().ok()?, values.into()),
            ("within", &[inner, outer]) => Self::Within(inner.try_into().ok()?, outer.try_into().ok()?),
            ("parameter", &[index, value]) => Self::Parameter(index.try_into().ok()?, value),
            ("stopped", &[untouched]) => Self::Stopped(untouched.try_into().ok()?),
            ("generated", _) => Self::Generated(text.into()),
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
            ("exited", &[status]) => Self::Exited(ExitStatus::from_raw(status.try_into().ok()?)),
            ("fatal", _) => Self::Fatal(rest.into()),
            _ => return None,
        })
    }
}

pub(crate) struct InstrumentedProcess {
    channel: Channel,
    pub endpoint: Endpoint,
    has_started: bool,
    is_synthetic: bool,
}

impl InstrumentedProcess {
    /// Starts `command` as [`Endpoint::start`] does.
    pub(crate) fn start(endpoint: &Endpoint, command: Command, cancel: &Cancel) -> Result<Self, Error> {
        let channel = endpoint.start(command, cancel)?;
        Ok(Self { channel, endpoint: endpoint.clone(), has_started: false, is_synthetic: false })
    }

    pub(crate) fn is_synthetic(&self) -> bool {
        self.is_synthetic
    }

    /// Sends a command to the runtime. If the program has gone, the next event says how.
    pub(crate) fn send(&mut self, command: &[u8]) {
        self.channel.send(command);
    }

    pub(crate) fn next(&mut self, deadline: Instant) -> Result<ChannelEvent<Message>, Error> {
        // A program that is cut off from its files must not go on, even if it has a connection of its own.
        if !self.endpoint.is_open() {
            self.endpoint.require_intact()?;
        }
        loop {
            let event = self.next_event(deadline).inspect_err(|_| drop(self.channel.process.end()))?;
            match event {
                ChannelEvent::Message(Message::Started) => self.has_started = true,
                ChannelEvent::Message(Message::Synthetic) => self.is_synthetic = true,
                ChannelEvent::Message(Message::Fatal(text)) => return Err(self.error(ProgramError::Fatal(text))),
                ChannelEvent::Exited(status) if !self.has_started => {
                    return Err(self.error(ProgramError::EndedBeforeMain(status)));
                }
                event => return Ok(event),
            }
        }
    }

    fn next_event(&mut self, deadline: Instant) -> Result<ChannelEvent<Message>, Error> {
        match (self.channel.receive(0, deadline)?, &self.endpoint) {
            (ChannelEvent::Message(bytes), _) => {
                let text = String::from_utf8_lossy(&bytes);
                let message = Message::parse(&text).ok_or_else(|| self.unexpected_message(&text))?;
                let Message::Exited(status) = message else { return Ok(ChannelEvent::Message(message)) };
                self.channel.process.wait(deadline_after(STDERR_WAIT_LIMIT), &self.channel.cancel)?;
                Ok(ChannelEvent::Exited(status))
            }
            // Only ssh has ended, with no word of the program.
            (ChannelEvent::Exited(status), Endpoint::Remote(connection)) => {
                let status = Some(status).filter(|_| !self.has_started);
                Err(connection.early_exit_error(
                    "run the compiler's programs on its host",
                    status,
                    &self.channel.process.end().1,
                ))
            }
            (ChannelEvent::Exited(status), Endpoint::Local(_)) => Ok(ChannelEvent::Exited(status)),
            (ChannelEvent::TimedOut, endpoint) => endpoint.require_intact().map(|()| ChannelEvent::TimedOut),
        }
    }

    /// Ends the program, and gives an error that quotes its standard error.
    pub(crate) fn error(&mut self, cause: ProgramError) -> Error {
        Error::Program { cause, stderr: self.channel.process.end().1 }
    }

    pub(crate) fn unexpected_message(&mut self, message: &dyn std::fmt::Debug) -> Error {
        self.error(ProgramError::UnexpectedMessage(format!("{message:?}")))
    }

    pub(crate) fn crashed(&mut self, status: ExitStatus) -> Error {
        self.error(ProgramError::Crashed { status, is_synthetic: self.is_synthetic })
    }
}
