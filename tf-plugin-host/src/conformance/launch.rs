//! Starts another copy of this program, which loads the plugin and never reaches `main`.
//!
//! The two talk in lines of JSON, over a socket that the copy gets as its standard input.

use std::env;
use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::process;
use crate::raw::symbols::Built;

// What a copy is for, which it gets in place of `argv[0]`.
pub(super) const WORKER: &str = "tf-plugin-worker";
pub(super) const RIVAL: &str = "tf-plugin-rival";

/// A plugin, in terms that another copy of this program understands.
#[derive(Serialize, Deserialize)]
enum Location {
    Library(OsString),
    Offset(usize),
}

pub(super) fn command(role: &str) -> io::Result<Command> {
    let mut command = Command::new(env::current_exe()?);
    command.arg0(role);
    Ok(command)
}

/// Takes the command, as it holds the copy's end of the socket, which must close with the copy.
pub(super) fn spawn(
    mut command: Command,
    plugin: &Built,
    task: impl Serialize,
) -> io::Result<(Child, UnixStream)> {
    let plugin = match plugin {
        Built::Library(path) => Location::Library(path.into()),
        Built::Entry(entry) => Location::Offset(process::offset_of(*entry)),
    };
    let (socket, theirs) = UnixStream::pair()?;
    send(&socket, (plugin, task))?;
    Ok((command.stdin(OwnedFd::from(theirs)).spawn()?, socket))
}

/// In the copy: the other half of [`spawn`].
pub(super) fn accept<T: DeserializeOwned>() -> io::Result<(Built, T, BufReader<UnixStream>)> {
    let mut socket = BufReader::new(UnixStream::from(process::become_worker()?));
    let (plugin, task) = receive(&mut socket)?;
    let plugin = match plugin {
        Location::Library(path) => Built::Library(path.into()),
        Location::Offset(offset) => Built::Entry(process::entry_at(offset)),
    };
    Ok((plugin, task, socket))
}

pub(super) fn send(mut socket: &UnixStream, message: impl Serialize) -> io::Result<()> {
    socket.write_all((serde_json::to_string(&message)? + "\n").as_bytes())
}

pub(super) fn receive<T: DeserializeOwned>(socket: &mut impl BufRead) -> io::Result<T> {
    let mut line = String::new();
    socket.read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}
