//! Hadoop's exceptions as TensorFlow's codes.

use hadoop_native::HadoopError;
use hdfs_native::HdfsError::{self, *};
use tf_plugin_sdk::{Code, Error};

pub fn not_found() -> Error {
    Error::new(Code::NotFound, "no such file or directory")
}

pub fn is_a_directory() -> Error {
    Error::failed_precondition("it is a directory")
}

/// Not UNIMPLEMENTED, which would tell the kit that no file of this cluster allows the operation.
pub fn encrypted() -> Error {
    Error::failed_precondition(
        "it is in an encryption zone, which this plugin cannot read or write",
    )
}

pub fn erasure_coded() -> Error {
    Error::failed_precondition("it is erasure-coded, so it can be replaced but not added to")
}

pub fn convert(error: impl Into<HdfsError>) -> Error {
    let error = error.into();
    let code = match &error {
        RPCError(class, message) | FatalRPCError(class, message) => {
            return from_exception(short_name(class), summary(message));
        }
        IOError(cause) => return Error::unavailable(cause),
        FileNotFound(_) => return not_found(),
        PermissionDenied(_) => Code::PermissionDenied,
        DataTransferError(_) | InvalidRPCResponse(_) => Code::Unavailable,
        ChecksumError | BlocksNotFound(_) | ErasureCodingError(_) => Code::DataLoss,
        InvalidPath(_) | InvalidArgument(_) | UrlParseError(_) => Code::InvalidArgument,
        SASLError(_) | GSSAPIError(..) | NoSASLMechanism => Code::Unauthenticated,
        OperationFailed(message) if message.contains("libgssapi") => Code::Unauthenticated,
        UnsupportedFeature(_) | UnsupportedErasureCodingPolicy(_) => Code::FailedPrecondition,
        _ => Code::Unknown,
    };
    Error::new(code, summary(&error.to_string()))
}

/// Whether a NameNode turned a call away because it is not the active one.
pub fn is_from_standby(error: &HadoopError) -> bool {
    let (HadoopError::RPCError(class, _) | HadoopError::FatalRPCError(class, _)) = error else {
        return false;
    };
    matches!(
        short_name(class),
        "StandbyException" | "ObserverRetryOnActiveException"
    )
}

pub fn says_caller_holds_lease(error: &Error) -> bool {
    format!("{error:#}").contains("is already the current lease holder")
}

fn short_name(class: &str) -> &str {
    class.rsplit(['.', '$']).next().unwrap_or(class)
}

fn from_exception(name: &str, message: &str) -> Error {
    let error = Error::new(code_of(name, message), format!("{name}: {message}"));
    match name {
        "UnknownCryptoProtocolVersionException" => encrypted(),
        "AlreadyBeingCreatedException" => {
            error.context("another writer has the file open, or had within the last minute")
        }
        // It will pass, but it is about one file and no sign of an outage.
        "RecoveryInProgressException" => error.with_transient(true),
        _ => error,
    }
}

fn code_of(exception: &str, message: &str) -> Code {
    match exception.trim_end_matches("Exception") {
        "FileNotFound" if message.starts_with("Path is not a file") => Code::FailedPrecondition,
        "FileNotFound" | "ReplicaNotFound" => Code::NotFound,
        "FileAlreadyExists" => Code::AlreadyExists,
        "AlreadyBeingCreated" | "RecoveryInProgress" => Code::FailedPrecondition,
        "UnsupportedOperation" => Code::FailedPrecondition,
        "AccessControl" if is_beneath_a_file(message) => Code::FailedPrecondition,
        "AccessControl" | "Authorization" | "SnapshotAccessControl" => Code::PermissionDenied,
        "Sasl" | "GSS" | "InvalidToken" => Code::Unauthenticated,
        "ParentNotDirectory" | "PathIsNotEmptyDirectory" => Code::FailedPrecondition,
        "InvalidPath" | "PathComponentTooLong" | "HadoopIllegalArgument" => Code::InvalidArgument,
        "DSQuotaExceeded"
        | "NSQuotaExceeded"
        | "QuotaByStorageTypeExceeded"
        | "MaxDirectoryItemsExceeded" => Code::ResourceExhausted,
        "LeaseExpired" => Code::Aborted,
        "SafeMode" | "Standby" | "ObserverRetryOnActive" | "Retriable" => Code::Unavailable,
        "NotReplicatedYet" => Code::Unavailable,
        // No DataNode can take the block.
        "IO" if message.contains(" could only be ") => Code::Unavailable,
        // The block of an open file that has been deleted.
        "IO" if message.contains(" does not exist or is not under Construction") => Code::Aborted,
        "IO" if message.contains("Pathname too long") => Code::InvalidArgument,
        _ => Code::Unknown,
    }
}

/// Hadoop 2.7 says only that it may not enter something whose mode starts with `-`.
fn is_beneath_a_file(message: &str) -> bool {
    let mode = message.rsplit(':').next().unwrap_or_default();
    message.contains("is not a directory)")
        || (message.contains("access=EXECUTE") && mode.starts_with('-'))
}

/// Leaves out a Java stack trace, or a dump of every DataNode's statistics.
pub fn summary(message: &str) -> &str {
    let cuts = ["\n\tat ", ": [DatanodeInfoProto"].map(|cut| message.find(cut));
    &message[..cuts.into_iter().flatten().min().unwrap_or(message.len())]
}
