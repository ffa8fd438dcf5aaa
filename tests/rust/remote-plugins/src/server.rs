//! A store in memory, with real directories and listings in pages.

use std::collections::BTreeMap;
use std::io::{self, BufReader};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use crate::message::{self, Head};

pub(crate) const PAGE: usize = 1000;

/// A file's contents, or `None` for a directory.
type Entries = BTreeMap<String, Option<Vec<u8>>>;

/// Starts a server on loopback, which lasts as long as the process. It has the folder `/tests`,
/// refuses everything in `/denied`, and takes only small files in `/full`.
pub fn start() -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let entries = Entries::from(["/", "/tests", "/full"].map(|path| (path.into(), None)));
    let entries = Arc::new(Mutex::new(entries));
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let entries = Arc::clone(&entries);
            thread::spawn(move || serve(&client, &entries));
        }
    });
    address
}

fn serve(client: &TcpStream, entries: &Mutex<Entries>) -> io::Result<()> {
    client.set_nodelay(true)?;
    let mut requests = BufReader::new(client);
    loop {
        let (head, mut body) = (Head::receive(&mut requests)?, Vec::new());
        head.receive_body(&mut requests, &mut body)?;
        let [method, target, protocol] = &head.words[..] else {
            return Ok(());
        };
        let answer = answer(&mut entries.lock().unwrap(), method, target, body);
        let (status, body) = answer.map_or_else(|status| (status, Vec::new()), |body| (200, body));
        message::send(client, &format!("{protocol} {status} Toy"), &body)?;
    }
}

/// The query of a GET or a LIST is where to start.
fn answer(
    entries: &mut Entries,
    method: &str,
    target: &str,
    body: Vec<u8>,
) -> Result<Vec<u8>, u16> {
    let (path, start) = target.split_once("?start=").unwrap_or((target, "0"));
    let start: usize = start.parse().map_err(|_| 400_u16)?;
    let has_parent = entries.get(path.rsplit_once('/').unwrap_or_default().0) == Some(&None);
    let prefix = format!("{path}/");
    let beneath = entries.range(prefix.clone()..);
    let mut children = (beneath
        .map_while(|(path, entry)| Some((path.strip_prefix(&prefix)?, entry))))
    .filter(|(name, _)| !name.contains('/'));
    match (method, entries.get(path)) {
        _ if prefix.starts_with("/denied/") => return Err(403),
        _ if prefix.starts_with("/full/") && body.len() > 64 << 10 => return Err(507),
        ("STAT", Some(None)) => return Ok("directory".into()),
        ("STAT", Some(Some(bytes))) => return Ok(bytes.len().to_string().into()),
        ("GET", Some(Some(bytes))) => return Ok(bytes.get(start..).unwrap_or_default().into()),
        ("LIST", Some(None)) => {
            let line = |(name, entry): (&str, &Option<_>)| match entry {
                Some(_) => format!("{name}\n"),
                None => format!("{name}/\n"),
            };
            return Ok(String::from_iter(children.skip(start).take(PAGE).map(line)).into());
        }
        ("PUT", None | Some(Some(_))) if has_parent => entries.insert(path.into(), Some(body)),
        ("APPEND", Some(Some(bytes))) => {
            entries.insert(path.into(), Some([&**bytes, &body].concat()))
        }
        ("MKDIR", None) if has_parent => entries.insert(path.into(), None),
        ("MKDIR", Some(_)) => return Err(409),
        ("DELETE", Some(Some(_))) => entries.remove(path),
        ("RMDIR", Some(None)) if children.next().is_none() => entries.remove(path),
        (_, Some(_)) => return Err(412),
        (_, None) => return Err(404),
    };
    Ok(Vec::new())
}
