//! A child process that exchanges messages with nestune over a socket.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use crate::process::{OutputLimit, Process, QUOTED_STDERR_BYTES};
use crate::{Cancel, Error};

const CANCEL_CHECK_INTERVAL: Duration = Duration::from_millis(25);

pub(crate) enum ChannelEvent<T> {
    Message(T),
    Exited(ExitStatus),
    TimedOut,
}

/// The stream on which the child replies. The child always reads from its standard input.
#[derive(Clone, Copy)]
pub(crate) enum ReplyStream {
    OnInput,
    OnOutput,
}

pub(crate) struct Channel {
    pub process: Process,
    pub cancel: Cancel,
    socket: BufReader<UnixStream>,
}

impl Channel {
    pub(crate) fn open(mut command: Command, replies: ReplyStream, cancel: Cancel) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(CANCEL_CHECK_INTERVAL))?;
        let output = match replies {
            ReplyStream::OnInput => Stdio::null(),
            ReplyStream::OnOutput => OwnedFd::from(theirs.try_clone()?).into(),
        };
        command.stdin(OwnedFd::from(theirs));
        let process = Process::spawn_into(command, output, OutputLimit::Last(QUOTED_STDERR_BYTES))?;
        Ok(Self { process, cancel, socket: BufReader::new(ours) })
    }

    /// Sends `text` and a null byte. A failed write is ignored: if the child has gone, the next event says how.
    pub(crate) fn send(&mut self, text: &[u8]) {
        let _gone = self.socket.get_mut().write_all(&[text, b"\0"].concat());
    }

    pub(crate) fn shut_down_writes(&self) {
        let _gone = self.socket.get_ref().shutdown(Shutdown::Write);
    }

    /// Receives the bytes before the next `end` byte.
    pub(crate) fn receive(&mut self, end: u8, deadline: Instant) -> Result<ChannelEvent<Vec<u8>>, Error> {
        let (mut bytes, mut exited) = (Vec::new(), None);
        loop {
            self.cancel.check()?;
            let read = self.socket.read_until(end, &mut bytes);
            if bytes.pop_if(|last| *last == end).is_some() {
                return Ok(ChannelEvent::Message(bytes));
            }
            if !read.is_err_and(|error| matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut)) {
                return Ok(self
                    .process
                    .wait(deadline, &self.cancel)?
                    .map_or(ChannelEvent::TimedOut, ChannelEvent::Exited));
            }
            // A grandchild can keep the socket open after the child exits. One more read collects the child's last
            // message.
            if let Some(status) = exited {
                return Ok(ChannelEvent::Exited(status));
            }
            exited = self.process.status()?;
            if exited.is_none() && Instant::now() >= deadline {
                return Ok(ChannelEvent::TimedOut);
            }
        }
    }

    /// Skips all output before `mark`, and gives the rest of that line.
    pub(crate) fn line_after(&mut self, mark: &str, deadline: Instant) -> Result<ChannelEvent<Vec<u8>>, Error> {
        loop {
            match self.receive(b'\n', deadline)? {
                ChannelEvent::Message(line) => match after(&line, mark) {
                    Some(rest) => return Ok(ChannelEvent::Message(rest.into())),
                    None if Instant::now() >= deadline => return Ok(ChannelEvent::TimedOut),
                    None => {}
                },
                ending => return Ok(ending),
            }
        }
    }
}

/// Reading has no deadline: it blocks until there is data or the channel is cancelled.
impl Read for Channel {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            self.cancel.check().map_err(io::Error::other)?;
            match self.socket.read(buffer) {
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {}
                outcome => return outcome,
            }
        }
    }
}

pub(crate) fn after<'a>(bytes: &'a [u8], mark: &str) -> Option<&'a [u8]> {
    bytes.windows(mark.len()).position(|window| window == mark.as_bytes()).map(|at| &bytes[at + mark.len()..])
}
