//! A store in memory on a loopback port, which stands in for your real one.
//!
//! It answers `HEAD`, `GET`, `PUT` and `DELETE` of `/KEY`, and lists keys at
//! `/?prefix=TEXT&recursive=BOOL&after=CURSOR`. Keys stay percent-encoded throughout.
//! It refuses everything in `denied/`, and has no room for a large file in `full/`.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{SystemTime, UNIX_EPOCH};

const PAGE_SIZE: usize = 100;

type Files = BTreeMap<String, File>;
/// The status, the header lines and the body.
type Reply = (u16, String, Vec<u8>);

struct File {
    bytes: Vec<u8>,
    modified: SystemTime,
}

/// Serves an empty store until the process ends.
pub fn start() -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
    let address = listener.local_addr().expect("the port's address");
    let files = Arc::new(Mutex::default());
    thread::spawn(move || {
        for connection in listener.incoming().flatten() {
            let files = Arc::clone(&files);
            thread::spawn(move || serve(&connection, &files));
        }
    });
    address
}

/// Answers requests until the connection ends. One that is cut short has no effect.
fn serve(mut connection: &TcpStream, files: &Mutex<Files>) -> io::Result<()> {
    connection.set_nodelay(true)?;
    let mut input = BufReader::new(connection);
    loop {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            if input.read_line(&mut head)? == 0 {
                return Ok(());
            }
        }
        let lines = head.lines().filter_map(|line| line.split_once(": "));
        let headers: HashMap<_, _> = lines.map(|(k, v)| (k.to_lowercase(), v)).collect();
        let header = |name: &str| headers.get(name).copied().unwrap_or_default();
        let mut body = vec![0; header("content-length").parse().unwrap_or(0)];
        input.read_exact(&mut body)?;

        let (method, rest) = head.split_once(" /").unwrap_or_default();
        let (key, _) = rest.split_once(' ').unwrap_or_default();
        let (status, lines, body) = {
            let mut files = files.lock().unwrap();
            let tag = files.get(key).map(|file| format!("\"{}\"", file.tag()));
            let holds = match (header("if-match"), header("if-none-match")) {
                ("", "") => true,
                ("", _) => tag.is_none(),
                (wanted, _) => tag.as_deref() == Some(wanted),
            };
            match holds {
                true => answer(&mut files, method, key, header("range"), body),
                false => (412, String::new(), Vec::new()),
            }
        };
        let len = body.len();
        let head = format!("HTTP/1.1 {status} \r\n{lines}Content-Length: {len}\r\n\r\n");
        connection.write_all(head.as_bytes())?;
        if method != "HEAD" {
            connection.write_all(&body)?;
        }
    }
}

fn answer(files: &mut Files, method: &str, key: &str, range: &str, bytes: Vec<u8>) -> Reply {
    let mut body = Vec::new();
    match (method, key.strip_prefix('?'), files.get(key)) {
        _ if key.starts_with("denied/") || key.starts_with("?prefix=denied/") => {
            return (403, String::new(), body);
        }
        _ if key.starts_with("full/") && bytes.len() > 64 << 10 => {
            return (507, String::new(), body);
        }
        ("GET", Some(query), _) => body = list(files, query).into_bytes(),
        ("GET" | "HEAD", None, Some(file)) => return file.read(range),
        ("GET" | "HEAD", None, None) => return (404, String::new(), body),
        ("PUT", None, _) => {
            let modified = SystemTime::now();
            files.insert(key.to_owned(), File { bytes, modified });
        }
        ("DELETE", None, _) => drop(files.remove(key)),
        _ => return (501, String::new(), body),
    }
    (200, String::new(), body)
}

fn list(files: &Files, query: &str) -> String {
    let query: HashMap<_, _> = query.split('&').filter_map(|p| p.split_once('=')).collect();
    let field = |name| query.get(name).copied().unwrap_or_default();
    let prefix = field("prefix");
    let mut lines = BTreeMap::new();
    for (key, file) in files.iter().filter(|(key, _)| key.starts_with(prefix)) {
        if let (Some(slash), "false") = (key[prefix.len()..].find('/'), field("recursive")) {
            let common = &key[..=prefix.len() + slash];
            lines.insert(common, format!("prefix {common}\n"));
        } else {
            let (len, tag) = (file.bytes.len(), file.tag());
            lines.insert(key, format!("file {key} {len} {tag}\n"));
        }
    }
    lines.retain(|&path, _| path > field("after"));
    let mut page: String = lines.values().take(PAGE_SIZE).cloned().collect();
    if let Some(last) = lines.keys().nth(PAGE_SIZE - 1) {
        page += &format!("more {last}\n");
    }
    page
}

impl File {
    fn tag(&self) -> u128 {
        self.modified.duration_since(UNIX_EPOCH).unwrap().as_nanos()
    }

    fn read(&self, range: &str) -> Reply {
        let (tag, date) = (self.tag(), httpdate::fmt_http_date(self.modified));
        let mut lines = format!("ETag: \"{tag}\"\r\nLast-Modified: {date}\r\n");
        let ends = range.trim_start_matches("bytes=").split_once('-');
        let Some((Ok(first), Ok(last))) = ends.map(|(a, b)| (a.parse(), b.parse())) else {
            return (200, lines, self.bytes.clone());
        };
        let len = self.bytes.len();
        if first >= len {
            return (416, lines, Vec::new());
        }
        let last = usize::min(last, len - 1);
        lines += &format!("Content-Range: bytes {first}-{last}/{len}\r\n");
        (206, lines, self.bytes[first..=last].to_vec())
    }
}
