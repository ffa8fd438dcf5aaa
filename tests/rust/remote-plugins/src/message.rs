//! Requests and replies: a line, a length and a body.

use std::io::{self, BufRead, Read, Write};

pub fn send(mut to: impl Write, line: &str, body: &[u8]) -> io::Result<()> {
    let head = format!("{line}\r\nContent-Length: {}\r\n\r\n", body.len());
    to.write_all(&[head.as_bytes(), body].concat())
}

pub struct Head {
    pub words: Vec<String>,
    length: u64,
    /// Whether the connection may carry another request.
    pub is_reusable: bool,
}

impl Head {
    pub fn receive(from: &mut impl BufRead) -> io::Result<Self> {
        let mut text = String::new();
        while !text.ends_with("\r\n\r\n") {
            if from.read_line(&mut text)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        let length =
            (text.lines()).find_map(|it| it.strip_prefix("Content-Length: ")?.parse().ok());
        Ok(Self {
            words: text.split_whitespace().take(3).map(String::from).collect(),
            length: length.ok_or(io::ErrorKind::InvalidData)?,
            is_reusable: !text.contains("Connection: close"),
        })
    }

    /// After an error, `body` has what came before it.
    pub fn receive_body(&self, from: impl Read, body: &mut Vec<u8>) -> io::Result<()> {
        match from.take(self.length).read_to_end(body)? as u64 == self.length {
            true => Ok(()),
            false => Err(io::ErrorKind::UnexpectedEof.into()),
        }
    }
}
