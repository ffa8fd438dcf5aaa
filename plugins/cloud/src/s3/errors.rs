//! What the AWS SDK's failures mean to TensorFlow.

use std::error::Error as StdError;

use aws_credential_types::provider::error::CredentialsError;
use aws_sdk_s3::config::http::HttpResponse;
use aws_sdk_s3::error::{ProvideErrorMetadata, SdkError};
use tf_plugin_sdk::{Code, Error, Result};

use crate::failure::{self, Refusal, incomplete};

/// The error for a failed request.
pub fn of_request<E: ProvideErrorMetadata + StdError + 'static>(failed: &SdkError<E>) -> Error {
    match failed {
        SdkError::ServiceError(answer) => {
            let reply = answer.raw();
            let refusal = Refusal::new(reply.status().as_u16(), |name| reply.headers().get(name));
            // Go's servers, MinIO among them, and nginx say this in plain text.
            let wants_tls = reply.status().as_u16() == 400 && text(reply).contains("HTTPS ");
            match failed.code() {
                None if wants_tls => refusal.error(
                    Some(Code::FailedPrecondition),
                    ["it speaks TLS, so try https:// for http:// in the endpoint"],
                ),
                code => of_reply(&refusal, code, failed.message()),
            }
        }
        SdkError::ResponseError(_) if failure::find::<Error>(failed).is_none() => {
            Error::unavailable(describe(failed))
        }
        _ => of_client(failed),
    }
}

/// Where the bucket is, if the server turned the request away and said so.
pub fn right_region<E>(failed: &SdkError<E>) -> Option<&str> {
    let reply = failed.raw_response()?;
    if !matches!(reply.status().as_u16(), 301 | 307 | 400) {
        return None;
    }
    let in_body = |before, after| Some(text(reply).split_once(before)?.1.split_once(after)?.0);
    (reply.headers().get("x-amz-bucket-region"))
        .or_else(|| in_body("<Region>", "<"))
        .or_else(|| in_body("is wrong; expecting '", "'"))
        .filter(|region| is_region(region))
}

/// A region becomes part of a host's name, so it must not be able to name another host.
pub fn is_region(text: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
    !text.is_empty() && text.bytes().all(is_plain)
}

/// The error for S3's `code`.
pub fn of_reply(refusal: &Refusal, code: Option<&str>, message: Option<&str>) -> Error {
    let error = refusal.error(code.and_then(meaning), code.into_iter().chain(message));
    match code {
        Some("NoSuchBucket") => Error::missing_store(error),
        _ => error,
    }
}

fn meaning(code: &str) -> Option<Code> {
    Some(match code {
        "NoSuchKey" | "NoSuchBucket" | "NotFound" => Code::NotFound,
        "AccessDenied" => Code::PermissionDenied,
        "InvalidAccessKeyId"
        | "SignatureDoesNotMatch"
        | "ExpiredToken"
        | "InvalidToken"
        | "InvalidTokenId"
        | "TokenRefreshRequired"
        | "RequestTimeTooSkewed" => Code::Unauthenticated,
        "AuthorizationHeaderMalformed"
        | "InvalidRegion"
        | "IllegalLocationConstraintException"
        | "InvalidObjectState" => Code::FailedPrecondition,
        "NoSuchUpload" | "PreconditionFailed" => Code::Aborted,
        // Ceph sends the first with a 403, and MinIO the second with a 400.
        "QuotaExceeded" | "XMinioAdminBucketQuotaExceeded" => Code::ResourceExhausted,
        "InvalidRange" => Code::OutOfRange,
        "NotImplemented"
        | "XNotImplemented"
        | "NotSupported"
        | "UnsupportedOperation"
        | "MethodNotAllowed" => Code::Unimplemented,
        "InternalError"
        | "SlowDown"
        | "ServiceUnavailable"
        | "RequestTimeout"
        | "OperationAborted"
        | "ConditionalRequestConflict" => Code::Unavailable,
        // The body was cut or damaged on its way.
        "IncompleteBody" | "ClientDisconnect" | "BadDigest" => Code::Unavailable,
        _ => return None,
    })
}

/// The error for a failure that is not S3's answer.
pub fn of_client(failed: &(dyn StdError + 'static)) -> Error {
    if let Some(credentials) = failure::find::<CredentialsError>(failed) {
        let cause = describe(credentials);
        return Error::unauthenticated(format!("cannot get AWS credentials: {cause}"));
    }
    match failure::find::<Error>(failed) {
        Some(ours) => ours.clone(),
        None => Error::new(Code::Unknown, describe(failed)),
    }
}

/// The tag of what was stored, which S3 gives only when it has stored it.
pub fn confirmed(tag: Option<String>) -> Result<String> {
    tag.ok_or_else(|| incomplete("an ETag"))
}

/// The messages of an error and its causes. Never their `Debug` forms, which dump whole replies.
fn describe(error: &(dyn StdError + 'static)) -> String {
    let mut messages: Vec<_> = failure::causes(error).map(ToString::to_string).collect();
    messages.dedup();
    messages.join(": ")
}

fn text(reply: &HttpResponse) -> &str {
    str::from_utf8(reply.body().bytes().unwrap_or_default()).unwrap_or_default()
}
