//! Copies on the server.

use tf_plugin_remote::prelude::*;
use tf_plugin_remote::{Part, Precondition, Upload, http};

use super::bucket::Bucket;
use super::errors::confirmed;
use super::interceptors::AddHeaders;
use super::lack::Lack;
use super::upload::part_number;
use super::{attributes, precondition, read};

pub async fn whole(from: &Key, object: &Object, to: &Key) -> Result<()> {
    let bucket = Bucket::of(to)?;
    let headers = &attributes::for_copy(bucket, &read::attributes(from, object).await?);
    let copy = |condition: Option<String>| async move {
        let reply = bucket.call(|client| {
            let request = (client.copy_object().bucket(to.authority()).key(to.path()))
                .copy_source(source(from))
                .set_copy_source_if_match(condition.clone());
            (request.customize().interceptor(AddHeaders(headers.clone()))).send()
        });
        let result = reply.await?.copy_object_result;
        confirmed(result.and_then(|result| result.e_tag)).map(drop)
    };
    pinned(from, object, &bucket.lacks_copy_conditions, copy).await
}

pub async fn part(
    upload: &Upload,
    index: usize,
    from: &Key,
    object: &Object,
    range: Range<u64>,
) -> Result<Part> {
    let (to, bucket) = (upload.key(), Bucket::of(upload.key())?);
    // Amazon refuses any range of an object of 5 MiB.
    let range = &(range != (0..object.len())).then(|| http::range(&range));
    let copy = |condition: Option<String>| async move {
        let reply = bucket.call(|client| {
            (client.upload_part_copy().bucket(to.authority()))
                .key(to.path())
                .upload_id(upload.id())
                .part_number(part_number(index))
                .copy_source(source(from))
                .set_copy_source_if_match(condition.clone())
                .set_copy_source_range(range.clone())
                .send()
        });
        let result = reply.await?.copy_part_result;
        confirmed(result.and_then(|result| result.e_tag)).map(Part::new)
    };
    pinned(from, object, &bucket.lacks_part_conditions, copy).await
}

/// Runs `copy` on condition that `from` is still `object`. Where the server cannot see to that, it
/// is checked afterwards.
async fn pinned<T, F>(
    from: &Key,
    object: &Object,
    lacks_conditions: &Lack,
    copy: impl Fn(Option<String>) -> F,
) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    let unchanged = || precondition::require(from, Precondition::Tag(object.tag()));
    let mut is_refused = false;
    if !lacks_conditions.holds() {
        match copy(Some(object.tag().to_owned())).await {
            // R2 takes no condition on a part.
            Err(error) if error.code() == Code::Unimplemented => is_refused = true,
            // SeaweedFS turns down the right tag of an object that has a copied part.
            Err(error) if error.code() == Code::Aborted => unchanged().await?,
            outcome => return outcome,
        }
    }
    let copied = copy(None).await?;
    if is_refused {
        lacks_conditions.note();
    }
    unchanged().await.map(|()| copied)
}

fn source(key: &Key) -> String {
    format!("{}/{}", key.authority(), http::encode_path(key.path()))
}
