//! What the headers of a reply say about a blob.

use std::time::SystemTime;

use azure_core::http::headers::{HeaderName, Headers};
use azure_core::time::parse_rfc7231;
use tf_plugin_remote::Object;
use tf_plugin_sdk::Result;

use crate::failure::incomplete;

pub fn object(headers: &Headers, len: Option<u64>) -> Result<Object> {
    let time = |name| {
        Some(SystemTime::from(
            parse_rfc7231(header(headers, name)?).ok()?,
        ))
    };
    let len = len.ok_or_else(|| incomplete("a length"))?;
    let is_folder = header(headers, "x-ms-meta-hdi_isfolder");
    Ok(
        file_or_dir(len, is_folder, header(headers, "x-ms-blob-type"))
            .with_modified(time("last-modified"))
            .with_server_time(time("date"))
            .with_tag(tag(headers)?),
    )
}

/// The tools of Data Lake Storage keep a directory as an empty blob with `hdi_isfolder=true`.
pub fn file_or_dir(len: u64, hdi_isfolder: Option<&str>, blob_type: Option<&str>) -> Object {
    if len == 0 && hdi_isfolder.is_some_and(|value| value.eq_ignore_ascii_case("true")) {
        return Object::dir();
    }
    match blob_type {
        None | Some("BlockBlob") => Object::file(len),
        Some(_) => Object::file(len).unwritable(
            "only a block blob can be written, and Azure changes no blob's type: delete this one first",
        ),
    }
}

pub fn tag(headers: &Headers) -> Result<String> {
    Ok(header(headers, "etag")
        .ok_or_else(|| incomplete("an ETag"))?
        .to_owned())
}

pub fn content_length(headers: &Headers) -> Option<u64> {
    header(headers, "content-length")?.parse().ok()
}

pub fn header<'h>(headers: &'h Headers, name: &'static str) -> Option<&'h str> {
    headers.get_optional_str(&HeaderName::from_static(name))
}
