//! A second process with the same plugin, which makes the calls that a case tells it to.
//!
//! It is a fresh process and no fork, so it shares no cache, lock or connection with the case.

use std::io::{self, BufReader};
use std::process::Child;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, mem, thread};

use serde::{Deserialize, Serialize};

use super::channel::Channel;
use super::launch::{self, Plugins};
use super::verdict::{Stop, Verdict, describe};
use crate::os::Socket;
use crate::{Code, Error, Host, Layout, Result};

/// Something that either process can do. Each takes whole URIs.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Call {
    Exists(String),
    Write(String, String),
    /// Opens for appending, appends the text and closes.
    Append(String, String),
    Rename(String, String),
    CreateDirAll(String),
    Wait(Duration),
}

impl Call {
    pub(super) fn make(&self, host: &Host) -> Result<()> {
        match self {
            Self::Exists(uri) => host.path_exists(uri),
            Self::Write(uri, text) => host.write(uri, text),
            Self::Append(uri, text) => {
                let mut writer = host.open_append(uri)?;
                writer.append(text)?;
                writer.close()
            }
            Self::Rename(from, to) => host.rename(from, to),
            Self::CreateDirAll(uri) => host.create_dir_all(uri),
            Self::Wait(time) => {
                thread::sleep(*time);
                Ok(())
            }
        }
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exists(uri) => write!(f, "path_exists({uri:?})"),
            Self::Write(uri, text) => write!(f, "write({uri:?}, {} bytes)", text.len()),
            Self::Append(uri, text) => write!(f, "append({uri:?}, {text:?})"),
            Self::Rename(from, to) => write!(f, "rename_file({from:?}, {to:?})"),
            Self::CreateDirAll(uri) => write!(f, "recursively_create_dir({uri:?})"),
            Self::Wait(time) => write!(f, "wait({time:.1?})"),
        }
    }
}

/// An error as it crosses the socket: the number of its code, and its message.
type Status = Result<(), (u32, String)>;

pub(super) struct Rival {
    process: Child,
    socket: BufReader<Socket>,
    channel: Arc<Channel>,
}

impl Rival {
    pub(super) fn start(plugins: &Plugins, channel: &Arc<Channel>) -> Verdict<Self> {
        let (process, socket) = launch::spawn(launch::command(launch::RIVAL)?, plugins, (), None)?;
        Ok(Self {
            process,
            socket: BufReader::new(socket),
            channel: Arc::clone(channel),
        })
    }

    /// Has the rival make one call, and waits for its status.
    pub(super) fn make(&mut self, call: Call) -> Verdict<Result<()>> {
        self.order(std::slice::from_ref(&call));
        self.status_of(&call)
    }

    /// Makes the first list of calls on `host` while the rival makes the second.
    pub(super) fn race(
        &mut self,
        host: &Host,
        [ours, theirs]: [&[Call]; 2],
    ) -> Verdict<[Vec<Result<()>>; 2]> {
        self.order(theirs);
        let ours = Vec::from_iter(ours.iter().map(|call| call.make(host)));
        let theirs = theirs.iter().map(|call| self.status_of(call));
        Ok([ours, theirs.collect::<Verdict<_>>()?])
    }

    fn order(&self, calls: &[Call]) {
        // If the rival has died, the wait for its answer says how.
        let _ = launch::send(self.socket.get_ref(), calls);
    }

    fn status_of(&mut self, call: &Call) -> Verdict<Result<()>> {
        let text = format!("the second process's {call}");
        self.channel.observe(&text, None);
        let Ok(status) = launch::receive::<Status>(&mut self.socket) else {
            let exit = self.process.wait()?;
            return Err(Stop::fail(
                "no crash",
                format!("a crash ({exit}) in {text}"),
            ));
        };
        let status = status.map_err(|(code, message)| {
            Error::new(Code::from_raw(code).unwrap_or(Code::Unknown), message)
        });
        self.channel.observe(&text, Some(&describe(&status)));
        Ok(status)
    }
}

impl Drop for Rival {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

/// The rival's own side, which ends when the case does.
pub(super) fn serve() -> io::Result<()> {
    let (plugins, (), mut socket) = launch::accept()?;
    // Other cases report a bad registration, and breaches of the C contract.
    let mut host = mem::ManuallyDrop::new(Host::new(Layout::default()));
    let _ = host.register_built(&plugins.tested);
    let _ = plugins.register_others(&mut host);
    while let Ok(calls) = launch::receive::<Vec<Call>>(&mut socket) {
        for call in calls {
            let status: Status =
                (call.make(&host)).map_err(|error| (error.code().to_raw(), error.message().into()));
            launch::send(socket.get_ref(), status)?;
        }
    }
    Ok(())
}
