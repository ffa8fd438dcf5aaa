//! Conditional writes, which keep one append from erasing another.

use tf_plugin_remote::Precondition;
use tf_plugin_remote::prelude::*;

use super::interceptors::AddHeaders;
use super::read;

/// Runs `write` on condition that `precondition` holds at `key`.
///
/// Some stores refuse the header, and some turn down the right tag. So a refusal is believed only
/// if a look at the key confirms it. Otherwise the write is made again, at last with no condition.
/// That is not remembered, so that a stray refusal costs no other write its protection.
pub async fn guarded<T, F>(
    key: &Key,
    precondition: Option<Precondition<'_>>,
    write: impl Fn(AddHeaders) -> F,
) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    let Some(precondition) = precondition else {
        return write(AddHeaders::default()).await;
    };
    let (name, value) = precondition.header();
    // Ceph 16 matches only a tag without its quotes.
    let mut spellings = vec![&*value, bare(&value)];
    spellings.dedup();
    for value in spellings {
        let condition = AddHeaders([(name.to_owned(), value.to_owned())].into());
        let code = match write(condition).await {
            Err(error) if may_refuse_condition(&error) => error.code(),
            outcome => return outcome,
        };
        require(key, precondition).await?;
        if code != Code::Aborted {
            break;
        }
    }
    write(AddHeaders::default()).await
}

fn may_refuse_condition(error: &Error) -> bool {
    match error.code() {
        Code::Aborted | Code::Unimplemented | Code::InvalidArgument => true,
        // Amazon's answer to `If-Match` on an object that was deleted.
        Code::NotFound => !error.is_missing_store(),
        _ => false,
    }
}

/// Fails with `ABORTED` unless `precondition` holds at `key`.
pub async fn require(key: &Key, precondition: Precondition<'_>) -> Result<()> {
    match (precondition, read::head(key).await) {
        (_, Err(error)) if error.code() != Code::NotFound => Err(error),
        (Precondition::Absent, Err(_)) => Ok(()),
        (Precondition::Tag(tag), Ok(found)) if bare(found.tag()) == bare(tag) => Ok(()),
        _ => Err(Error::new(
            Code::Aborted,
            "another writer changed the object that is being copied or appended to",
        )),
    }
}

fn bare(tag: &str) -> &str {
    tag.trim_matches('"')
}
