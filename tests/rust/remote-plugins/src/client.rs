//! Makes one request, with or without retries.

use std::env;
use std::io::{self, BufReader};
use std::net::TcpStream;
use std::str::FromStr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use tf_plugin_sdk::prelude::*;

use crate::bugs;
use crate::message::{self, Head};

fn setting<T: FromStr>(name: &str, default: T) -> T {
    let value = env::var(name).ok().and_then(|text| text.parse().ok());
    value.unwrap_or(default)
}

#[derive(Default)]
pub struct Client {
    idle: Mutex<Option<TcpStream>>,
    timeout: Mutex<Option<Duration>>,
    has_lost_its_connection: AtomicBool,
}

impl Client {
    /// Until this is called there is no timeout, so a busy machine cannot fail a case's set-up.
    pub fn start_timing_out(&self) {
        let timeout = Duration::from_millis(setting("TOY_TIMEOUT_MS", 60_000));
        *self.timeout.lock().unwrap() = Some(timeout);
    }

    pub fn request(&self, method: &str, uri: Uri, start: u64, body: &[u8]) -> Result<Vec<u8>> {
        let server = setting("TOY_SERVER", uri.authority_str()?.to_owned());
        let protocol = setting("TOY_PROTOCOL", "HTTP/1.1".to_owned());
        let line = format!("{method} {}?start={start} {protocol}", uri.path_str()?);
        let (attempts, mut reply) = (setting("TOY_ATTEMPTS", 1), Vec::new());
        if bugs::has("never_reconnects") && self.has_lost_its_connection.load(Relaxed) {
            return Err(Error::unavailable("the session is closed"));
        }
        for attempt in 1.. {
            let error = match self.exchange(&server, &line, body, &mut reply, attempts > 1) {
                Ok(200) => break,
                Ok(500..) if method == "GET" && bugs::has("reads_error_pages") => break,
                Ok(404) if attempt > 1 && matches!(method, "DELETE" | "RMDIR") => break,
                Ok(404) => return Err(Error::not_found(uri)),
                Ok(403) if bugs::has("forbidden_is_missing") => return Err(Error::not_found(uri)),
                Ok(409) => return Err(Error::already_exists(uri)),
                Ok(412) => return Err(Error::failed_precondition("the wrong kind").at(uri)),
                Ok(403) => return Err(Error::permission_denied("status 403").at(uri)),
                Ok(status) => Error::unavailable(format!("status {status}")),
                Err(_) if !reply.is_empty() && bugs::has("accepts_cut_bodies") => break,
                Err(error) => {
                    self.has_lost_its_connection.store(true, Relaxed);
                    Error::unavailable(error)
                }
            };
            if attempt >= attempts && !bugs::has("retries_for_ever") {
                return Err(error.at(uri));
            }
            if !bugs::has("resumes_from_the_start") {
                reply.clear();
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(reply)
    }

    fn exchange(
        &self,
        server: &str,
        line: &str,
        body: &[u8],
        reply: &mut Vec<u8>,
        keeps_alive: bool,
    ) -> io::Result<u16> {
        let idle = self.idle.lock().unwrap().take();
        let stream = idle.map_or_else(|| TcpStream::connect(server), Ok)?;
        let timeout = *self.timeout.lock().unwrap();
        stream.set_nodelay(true)?;
        stream.set_read_timeout(timeout.filter(|_| !bugs::has("waits_for_ever_for_a_reply")))?;
        message::send(&stream, line, body)?;

        let mut replies = BufReader::new(&stream);
        let head = Head::receive(&mut replies)?;
        stream.set_read_timeout(timeout.filter(|_| !bugs::has("waits_for_ever_for_a_body")))?;
        head.receive_body(replies, reply)?;
        if keeps_alive && head.is_reusable {
            *self.idle.lock().unwrap() = Some(stream);
        }
        head.words[1].parse().map_err(io::Error::other)
    }
}
