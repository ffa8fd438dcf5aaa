//! What the Azure SDK's failures mean to TensorFlow.

use std::time::Duration;

use azure_core::error::ErrorKind;
use azure_core::http::headers::{ERROR_CODE, HeaderName};
use serde::Deserialize;
use tf_plugin_sdk::{Code, Error};

use super::transport;
use crate::failure::Refusal;

/// The SDK's messages quote whole replies, where Azure can repeat the signature that it was sent.
/// So only the code and the first line of the server's message are kept.
pub fn convert(failed: azure_core::Error) -> Error {
    if let Some(ours) = transport::unwrap(&failed) {
        return ours;
    }
    let ErrorKind::HttpResponse {
        status,
        raw_response: Some(reply),
        ..
    } = failed.kind()
    else {
        return Error::unavailable(format!(
            "cannot understand the server's reply ({})",
            failed.kind()
        ));
    };
    let details: Details = azure_core::xml::from_xml(reply.body()).unwrap_or_default();
    let code = reply
        .headers()
        .get_optional_str(&ERROR_CODE)
        .or(details.code.as_deref());
    let message = details
        .message
        .as_deref()
        .and_then(|message| message.lines().next());
    let find_header = |name| (reply.headers()).get_optional_str(&HeaderName::from_static(name));
    of_reply(&Refusal::new((*status).into(), find_header), code, message)
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Details {
    code: Option<String>,
    message: Option<String>,
}

pub fn of_reply(refusal: &Refusal, code: Option<&str>, message: Option<&str>) -> Error {
    let meaning = match code.unwrap_or_default() {
        "BlobNotFound" | "ContainerNotFound" => Some(Code::NotFound),
        "ContainerAlreadyExists" => Some(Code::AlreadyExists),
        "AuthenticationFailed" | "InvalidAuthenticationInfo" => Some(Code::Unauthenticated),
        // The first is how Azure hides a private container from a stranger.
        "ResourceNotFound" | "PublicAccessNotPermitted" => Some(Code::PermissionDenied),
        // The body was damaged on its way.
        "Md5Mismatch" => Some(Code::Unavailable),
        "ContainerBeingDeleted" => Some(Code::Unavailable),
        // Another writer committed, which discards our blocks.
        "InvalidBlockList" => Some(Code::Aborted),
        // The answer to `If-None-Match: *`.
        "BlobAlreadyExists" => Some(Code::Aborted),
        _ => None,
    };
    let error = refusal.error(meaning, code.into_iter().chain(message));
    match code {
        Some("ContainerNotFound") => Error::missing_store(error),
        // That takes at least 30 seconds, which the usual pauses would not outlast.
        Some("ContainerBeingDeleted") => error.with_retry_after(Duration::from_secs(5)),
        _ => error,
    }
}
