//! Uploads in blocks. Azure has no request that aborts one: it discards the blocks after a week.

use azure_core::base64;
use azure_storage_blob::BlockBlobClient;
use azure_storage_blob::models::{
    Block, BlockBlobClientCommitBlockListOptions, BlockBlobClientStageBlockOptions, BlockListType,
    BlockLookupList,
};
use ring::rand::{SecureRandom, SystemRandom};
use tf_plugin_remote::prelude::*;
use tf_plugin_remote::{Attributes, Part, Upload};

use super::attributes;
use super::connector::Extras;
use super::container::Container;
use super::errors::convert;
use super::reply::{header, tag};

const BLOCK_ID_LEN: usize = 16;
/// Random IDs that are shorter than this could clash with those of the stored blocks.
const SHORTEST_SAFE_ID: usize = 8;
/// A blob with more of its 50,000 blocks in use is written afresh, in larger ones.
const MOST_REUSED_BLOCKS: u64 = 40_000;
/// So is one of thousands of tiny blocks, since each flush sends the list of them all.
const LEAST_MEAN_BLOCK: u64 = 64 << 10;

/// Starts with the blocks of `base`, if that is the blob at `key` and they can be built on.
pub async fn begin(key: &Key, base: Option<(&Key, &Object)>) -> Result<Upload> {
    let headers = match base {
        Some((source, object)) => {
            let source = Container::of(source)?.blob(source.path())?;
            attributes::for_upload(&source, object.attributes()).await?
        }
        None => Attributes::new(),
    };
    let listed = blob(key)?.get_block_list(BlockListType::All, None).await;
    let (tag, list) = match listed.map_err(convert) {
        // The credentials may allow only writing.
        Err(error) if matches!(error.code(), Code::NotFound | Code::PermissionDenied) => {
            Default::default()
        }
        reply => {
            let reply = reply?;
            let tag = header(reply.headers(), "etag").map(str::to_owned);
            (tag, reply.into_model().map_err(convert)?)
        }
    };
    let blocks = list.committed_blocks.unwrap_or_default();
    let mut every_block = list.uncommitted_blocks.iter().flatten().chain(&blocks);
    let id_len = every_block
        .find_map(|block| block.name.as_ref())
        .map_or(BLOCK_ID_LEN, Vec::len);
    let kept = base
        .and_then(|(source, stored)| (source == key).then_some(stored))
        .filter(|stored| tag.as_deref() == Some(stored.tag()) && id_len >= SHORTEST_SAFE_ID)
        .and_then(|stored| reusable(&blocks, stored.len()));
    // Azure's uploads have no names. All the block IDs of a blob must have one length, though.
    let upload = Upload::new(key, id_len.to_string()).with_attributes(headers);
    Ok(upload.starting_with(kept.unwrap_or_default()))
}

fn reusable(blocks: &[Block], len: u64) -> Option<Vec<Part>> {
    // A blob that was stored with one request has no blocks.
    let covered: i64 = blocks.iter().filter_map(|block| block.size).sum();
    let most = (len / LEAST_MEAN_BLOCK).clamp(1000, MOST_REUSED_BLOCKS);
    if u64::try_from(covered) != Ok(len) || blocks.len() as u64 > most {
        return None;
    }
    blocks.iter().map(as_part).collect()
}

pub async fn stage_block(upload: &Upload, index: usize, body: Body) -> Result<Part> {
    let id_len = upload.id().parse().unwrap_or(BLOCK_ID_LEN);
    let (id, len) = (block_id(id_len, index)?, body.len());
    let extras = Extras {
        body: Some(body),
        ..Extras::default()
    };
    let options = BlockBlobClientStageBlockOptions {
        method_options: extras.into_options(),
        ..Default::default()
    };
    let blob = blob(upload.key())?;
    let staged = blob.stage_block(&id, len, Bytes::new().into(), Some(options));
    staged.await.map_err(convert)?;
    Ok(Part::new(base64::encode(&id)))
}

pub async fn commit_blocks(upload: &Upload, parts: &[Part]) -> Result<String> {
    let ids: azure_core::Result<_> = parts.iter().map(|part| base64::decode(part.id())).collect();
    // `Latest` finds a block whether it is committed or not, so the request is safe to repeat.
    let list = BlockLookupList {
        latest: Some(ids.map_err(convert)?),
        ..Default::default()
    };
    let list = list.try_into().map_err(convert)?;
    let extras = Extras {
        headers: upload.attributes().clone(),
        ..Extras::default()
    };
    let options = Some(BlockBlobClientCommitBlockListOptions {
        method_options: extras.requiring(upload.precondition()).into_options(),
        ..Default::default()
    });
    let blob = blob(upload.key())?;
    match blob.commit_block_list(list, options).await.map_err(convert) {
        // An attempt whose reply was lost can be what broke the precondition.
        Err(refusal) if refusal.code() == Code::Aborted => match tag_if_made_of(&blob, parts).await
        {
            Ok(Some(tag)) => Ok(tag),
            Err(error) if error.is_transient() => Err(error),
            _ => Err(refusal),
        },
        reply => tag(reply?.headers()),
    }
}

async fn tag_if_made_of(blob: &BlockBlobClient, parts: &[Part]) -> Result<Option<String>> {
    let reply = blob.get_block_list(BlockListType::Committed, None).await;
    let reply = reply.map_err(convert)?;
    let tag = header(reply.headers(), "etag").map(str::to_owned);
    let blocks = reply.into_model().map_err(convert)?.committed_blocks;
    let stored: Option<Vec<_>> = blocks.iter().flatten().map(as_part).collect();
    Ok(tag.filter(|_| stored.as_deref() == Some(parts)))
}

fn as_part(block: &Block) -> Option<Part> {
    Some(Part::new(base64::encode(block.name.as_ref()?)))
}

fn blob(key: &Key) -> Result<BlockBlobClient> {
    Ok(Container::of(key)?.blob(key.path())?.block_blob_client())
}

/// Random, so that two writers of one blob never commit each other's blocks. The index keeps a
/// writer's own IDs apart when another program has left only short ones.
fn block_id(len: usize, index: usize) -> Result<Vec<u8>> {
    let mut id = vec![0; len];
    SystemRandom::new()
        .fill(&mut id)
        .map_err(|_| Error::new(Code::Internal, "no random numbers"))?;
    let index = u16::try_from(index).ok().map(u16::to_le_bytes);
    match (id.first_chunk_mut(), index) {
        (Some(start), Some(index)) => *start = index,
        _ => {
            return Err(Error::failed_precondition(
                "the blob has no block IDs left; delete it first",
            ));
        }
    }
    Ok(id)
}
