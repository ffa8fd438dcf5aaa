//! Uploads, whole and in parts.

use aws_sdk_s3::primitives::ByteStream;
use aws_sdk_s3::types::{CompletedMultipartUpload, CompletedPart};
use aws_smithy_types::base64;
use md5::{Digest, Md5};
use tf_plugin_remote::prelude::*;
use tf_plugin_remote::{Attributes, Part, Upload};

use super::bucket::Bucket;
use super::errors::confirmed;
use super::interceptors::AddHeaders;
use super::{attributes, precondition, read};
use crate::checksum;
use crate::failure::incomplete;

pub async fn put(key: &Key, body: Body) -> Result<()> {
    let (bucket, body) = (Bucket::of(key)?, &body);
    let headers = &attributes::for_upload(bucket, body.attributes()).await?;
    let put = |md5: Option<String>, condition: AddHeaders| {
        bucket.call(move |client| {
            let request = (client.put_object().bucket(key.authority()).key(key.path()))
                .set_content_md5(md5.clone())
                .body(ByteStream::from_body_1_x(body.clone()));
            let request = request.customize().interceptor(AddHeaders(headers.clone()));
            let request = request.interceptor(condition.clone());
            request.disable_payload_signing().send()
        })
    };
    let send = |md5: Option<String>| {
        precondition::guarded(key, body.precondition(), move |it| put(md5.clone(), it))
    };
    confirmed(with_checksum(bucket, body, send).await?.e_tag).map(drop)
}

/// SeaweedFS takes a key that ends with a backslash for a directory, drops the bytes, and says OK.
pub async fn check_kept(key: &Key, has_bytes: bool) -> Result<()> {
    if has_bytes && key.path().ends_with('\\') && read::head(key).await?.len() == 0 {
        let message = "the server stores no bytes under a name that ends with a backslash";
        return Err(Error::invalid_argument(message));
    }
    Ok(())
}

pub async fn begin(key: &Key, base: Option<(&Key, &Object)>) -> Result<Upload> {
    let bucket = Bucket::of(key)?;
    let kept = match base {
        Some((base, object)) => read::attributes(base, object).await?,
        None => Attributes::new(),
    };
    let headers = attributes::for_upload(bucket, &kept).await?;
    let reply = bucket.call(|client| {
        let request = client.create_multipart_upload();
        let request = request.bucket(key.authority()).key(key.path()).customize();
        request.interceptor(AddHeaders(headers.clone())).send()
    });
    let id = reply.await?.upload_id;
    Ok(Upload::new(
        key,
        id.ok_or_else(|| incomplete("an upload ID"))?,
    ))
}

pub async fn put_part(upload: &Upload, index: usize, body: Body) -> Result<Part> {
    let (key, body) = (upload.key(), &body);
    let bucket = Bucket::of(key)?;
    let send = |md5: Option<String>| {
        bucket.call(move |client| {
            let request = (client.upload_part().bucket(key.authority()).key(key.path()))
                .upload_id(upload.id())
                .part_number(part_number(index))
                .set_content_md5(md5.clone())
                .body(ByteStream::from_body_1_x(body.clone()));
            request.customize().disable_payload_signing().send()
        })
    };
    confirmed(with_checksum(bucket, body, send).await?.e_tag).map(Part::new)
}

/// Sends `body` with its `Content-MD5`, unless the store has proved to take it only without.
async fn with_checksum<T, F>(
    bucket: &Bucket,
    body: &Body,
    send: impl Fn(Option<String>) -> F,
) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    if bucket.lacks_md5.holds() {
        return send(None).await;
    }
    let refusal = match send(Some(base64::encode(checksum::md5(body).await?))).await {
        Err(error) if may_refuse_md5(&error) => error,
        outcome => return outcome,
    };
    let reply = send(None).await?;
    if bucket.lacks_md5.note() {
        let name = &bucket.name;
        log::warn!("uploads to the bucket {name} go without a checksum, since {refusal}");
    }
    Ok(reply)
}

/// A checksum that does not match is another matter: that error is transient.
fn may_refuse_md5(error: &Error) -> bool {
    let words = error.to_string().to_ascii_lowercase();
    let names_it = words.contains("md5") || words.contains("invaliddigest");
    error.code() == Code::Unimplemented || (error.code() == Code::InvalidArgument && names_it)
}

pub async fn complete(upload: &Upload, parts: &[Part]) -> Result<String> {
    let key = upload.key();
    let numbered = parts.iter().enumerate().map(|(index, part)| {
        let completed = CompletedPart::builder().part_number(part_number(index));
        completed.e_tag(part.id()).build()
    });
    let list = CompletedMultipartUpload::builder().set_parts(Some(numbered.collect()));
    let (bucket, list) = (Bucket::of(key)?, &list.build());
    let send = |condition: AddHeaders| {
        bucket.call(move |client| {
            (client.complete_multipart_upload().bucket(key.authority()))
                .key(key.path())
                .upload_id(upload.id())
                .multipart_upload(list.clone())
                .customize()
                .interceptor(condition.clone())
                .send()
        })
    };
    match precondition::guarded(key, upload.precondition(), send).await {
        // That is also the answer when an earlier attempt worked and only its reply was lost.
        Err(gone) if gone.code() == Code::Aborted => match read::head(key).await {
            Ok(found) if Some(found.tag().trim_matches('"')) == combined_tag(parts).as_deref() => {
                Ok(found.tag().to_owned())
            }
            Err(error) if error.is_transient() => Err(error),
            _ => Err(gone),
        },
        reply => confirmed(reply?.e_tag),
    }
}

pub async fn abort(upload: &Upload) -> Result<()> {
    let key = upload.key();
    let reply = Bucket::of(key)?.call(|client| {
        let request = client.abort_multipart_upload().bucket(key.authority());
        request.key(key.path()).upload_id(upload.id()).send()
    });
    match reply.await {
        Err(error) if error.code() != Code::Aborted => Err(error),
        _ => Ok(()),
    }
}

pub fn part_number(index: usize) -> i32 {
    i32::try_from(index + 1).unwrap_or(i32::MAX)
}

/// The tag that S3 gives an object made of these parts, unless KMS encrypts it.
fn combined_tag(parts: &[Part]) -> Option<String> {
    let mut digest = Md5::new();
    for part in parts {
        let own = u128::from_str_radix(part.id().trim_matches('"'), 16).ok()?;
        digest.update(own.to_be_bytes());
    }
    let digest = u128::from_be_bytes(digest.finalize().into());
    Some(format!("{digest:032x}-{}", parts.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_combined_tag_is_the_digest_of_the_digests() {
        // The parts are "a" and "b". Python's hashlib gave all three digests.
        let parts = [
            "\"0cc175b9c0f1b6a831c399e269772661\"",
            "92eb5ffee6ae2fec3ad71c777531578f",
        ];
        let expected = "96e024ba2074fe77e8e965ba43a704be-2";
        assert_eq!(combined_tag(&parts.map(Part::new)).unwrap(), expected);
        assert_eq!(combined_tag(&[Part::new("opaque")]), None);
    }
}
