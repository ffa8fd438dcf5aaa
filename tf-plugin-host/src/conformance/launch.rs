//! Starts another copy of this program, which loads the plugin and never reaches `main`.
//!
//! The two talk in lines of JSON over a socket.

use std::env;
use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, Command};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::os::{self, Socket};
use crate::raw::symbols::Built;
use crate::{Host, Result, process};

// What a copy is for, which it gets as its argument.
pub(super) const WORKER: &str = "--tf-plugin-worker";
pub(super) const RIVAL: &str = "--tf-plugin-rival";

/// What each copy loads.
pub(super) struct Plugins {
    pub(super) tested: Built,
    /// Those whose schemes it stands on.
    pub(super) others: Vec<Built>,
}

impl Plugins {
    pub(super) fn register_others(&self, host: &mut Host) -> Result<()> {
        (self.others.iter()).try_for_each(|other| host.register_built(other))
    }
}

/// A plugin, in terms that another copy of this program understands.
#[derive(Serialize, Deserialize)]
enum Location {
    Library(OsString),
    Offset(usize),
}

pub(super) fn command(role: &str) -> io::Result<Command> {
    let mut command = Command::new(env::current_exe()?);
    command.arg(role);
    Ok(command)
}

/// A read from the socket waits for `patience` at most.
pub(super) fn spawn(
    command: Command,
    plugins: &Plugins,
    task: impl Serialize,
    patience: Option<Duration>,
) -> io::Result<(Child, Socket)> {
    let locate = |plugin: &Built| match plugin {
        Built::Library(path) => Location::Library(path.into()),
        Built::Entry(entry) => Location::Offset(process::offset_of(*entry)),
    };
    let (child, socket) = os::spawn_worker(command)?;
    socket.set_read_timeout(patience)?;
    let others = Vec::from_iter(plugins.others.iter().map(locate));
    // If the copy has died already, the wait for its answer says how.
    let _ = send(&socket, (locate(&plugins.tested), others, task));
    Ok((child, socket))
}

/// In the copy: the other half of [`spawn`].
pub(super) fn accept<T: DeserializeOwned>() -> io::Result<(Plugins, T, BufReader<Socket>)> {
    let mut socket = BufReader::new(os::become_worker()?);
    let (tested, others, task): (_, Vec<_>, _) = receive(&mut socket)?;
    let find = |location| match location {
        Location::Library(path) => Built::Library(path.into()),
        Location::Offset(offset) => Built::Entry(process::entry_at(offset)),
    };
    let (tested, others) = (find(tested), others.into_iter().map(find).collect());
    Ok((Plugins { tested, others }, task, socket))
}

pub(super) fn send(mut socket: &Socket, message: impl Serialize) -> io::Result<()> {
    socket.write_all((serde_json::to_string(&message)? + "\n").as_bytes())
}

pub(super) fn receive<T: DeserializeOwned>(socket: &mut impl BufRead) -> io::Result<T> {
    let mut line = String::new();
    socket.read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}
