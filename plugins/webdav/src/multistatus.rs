//! Reads the XML of a "207 Multi-Status" as it arrives, one `<response>` at a time.

use std::io;

use futures::stream::{BoxStream, StreamExt, TryStreamExt};
use quick_xml::NsReader;
use quick_xml::escape::unescape;
use quick_xml::events::Event;
use quick_xml::name::{Namespace, ResolveResult};
use tf_plugin_remote::http::ReplyBody;
use tf_plugin_remote::prelude::*;
use tokio::io::{AsyncReadExt, Take};
use tokio_util::io::StreamReader;

/// A real one takes about 500 bytes.
const LARGEST_RESPONSE: u64 = 64 << 10;
/// About two million files.
const LARGEST_REPLY: u64 = 1 << 30;

pub struct Multistatus {
    xml: NsReader<Take<StreamReader<BoxStream<'static, io::Result<Bytes>>, Bytes>>>,
    /// The open elements, as in `/multistatus/response`. One of another namespace has no name.
    path: String,
    is_complete: bool,
}

/// What is said about one resource. A status is a line such as `HTTP/1.1 423 Locked`.
#[derive(Default)]
pub struct Response {
    pub href: String,
    pub status: Option<String>,
    pub groups: Vec<Properties>,
}

/// A `<propstat>`: properties that share a status.
#[derive(Default)]
pub struct Properties {
    pub status: Option<String>,
    pub is_collection: bool,
    pub len: Option<String>,
    pub modified: Option<String>,
    pub tag: Option<String>,
}

impl Multistatus {
    pub fn new(body: ReplyBody) -> Self {
        let body = StreamReader::new(body.map_err(io::Error::other).boxed());
        let mut xml = NsReader::from_reader(body.take(0));
        xml.config_mut().expand_empty_elements = true;
        Self {
            xml,
            path: String::new(),
            is_complete: false,
        }
    }

    pub async fn next(&mut self) -> Result<Option<Response>> {
        self.xml.get_mut().set_limit(LARGEST_RESPONSE);
        let response = self.read_response().await;
        let excess = if self.xml.get_ref().limit() == 0 {
            "64 KiB for one file"
        } else if self.xml.buffer_position() > LARGEST_REPLY {
            "1 GiB"
        } else {
            return response;
        };
        let message = format!("the server's XML exceeds the limit of {excess}");
        Err(Error::new(Code::ResourceExhausted, message))
    }

    async fn read_response(&mut self) -> Result<Option<Response>> {
        let (mut response, mut group) = (Response::default(), Properties::default());
        let (mut buffer, mut text) = (Vec::new(), String::new());
        loop {
            buffer.clear();
            let event = self.xml.read_resolved_event_into_async(&mut buffer).await;
            match event.map_err(malformed)? {
                (namespace, Event::Start(element)) => {
                    self.path.push('/');
                    if namespace == ResolveResult::Bound(Namespace("DAV:")) {
                        self.path += element.local_name().into_inner();
                    }
                    text.clear();
                }
                (_, Event::Text(piece)) => text += &piece,
                (_, Event::CData(piece)) => text += &piece,
                (_, Event::GeneralRef(name)) => {
                    text += &unescape(&format!("&{};", &*name)).map_err(malformed)?;
                }
                (_, Event::End(_)) => {
                    let value = || Some(text.trim().to_owned());
                    let inside = self.path.strip_prefix("/multistatus/response");
                    let is_last = inside == Some("");
                    match inside.unwrap_or_default() {
                        "/href" => response.href = text.trim().to_owned(),
                        "/status" => response.status = value(),
                        "/propstat" => response.groups.push(std::mem::take(&mut group)),
                        "/propstat/status" => group.status = value(),
                        "/propstat/prop/resourcetype/collection" => group.is_collection = true,
                        "/propstat/prop/getcontentlength" => group.len = value(),
                        "/propstat/prop/getlastmodified" => group.modified = value(),
                        "/propstat/prop/getetag" => group.tag = value(),
                        _ => {}
                    }
                    self.is_complete = self.path == "/multistatus";
                    self.path.truncate(self.path.rfind('/').unwrap_or(0));
                    match is_last {
                        true if response.href.is_empty() => {
                            return Err(malformed("it lacks an href"));
                        }
                        true => return Ok(Some(response)),
                        false => {}
                    }
                }
                (_, Event::Eof) if self.is_complete => return Ok(None),
                (_, Event::Eof) => return Err(malformed("it is no whole <multistatus>")),
                _ => {}
            }
        }
    }
}

/// A server that fails after it has sent the status can only break off, so this is transient.
pub fn malformed(cause: impl ToString) -> Error {
    Error::unavailable(cause.to_string()).context("cannot read the server's XML")
}
