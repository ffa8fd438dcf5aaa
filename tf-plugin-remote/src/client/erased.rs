//! [`Store`] as a trait object, so that the rest of the kit is compiled once and is not generic.

use std::ops::Range;

use futures::future::BoxFuture;
use tf_plugin_sdk::{Result, Uri};

use crate::store::{
    Body, Download, Key, Object, OpenFile, OpenSource, Page, Part, Precondition, Query, Store,
    Upload,
};

macro_rules! erase {
    ($($method:ident($($argument:ident: $type:ty),*) -> $output:ty;)*) => {
        pub trait DynStore: Send + Sync {
            fn locate(&self, uri: Uri<'_>) -> Result<Key>;
            fn reset_session(&self, key: &Key);
            $(fn $method<'a>(&'a self, $($argument: $type),*) -> BoxFuture<'a, Result<$output>>;)*
        }

        impl<S: Store> DynStore for S {
            fn locate(&self, uri: Uri<'_>) -> Result<Key> {
                Store::locate(self, uri)
            }

            fn reset_session(&self, key: &Key) {
                Store::reset_session(self, key);
            }
            $(fn $method<'a>(&'a self, $($argument: $type),*) -> BoxFuture<'a, Result<$output>> {
                Box::pin(Store::$method(self, $($argument),*))
            })*
        }
    };
}

erase! {
    head(key: &'a Key) -> Object;
    get(key: &'a Key, range: Range<u64>) -> Download;
    list(query: &'a Query) -> Page;
    put(key: &'a Key, body: Body) -> ();
    delete(key: &'a Key) -> ();
    create_dir(key: &'a Key) -> ();
    delete_dir(key: &'a Key) -> ();
    delete_tree(key: &'a Key) -> ();
    delete_many(keys: &'a [Key]) -> Vec<Result<()>>;
    copy(from: &'a Key, object: &'a Object, to: &'a Key) -> ();
    rename(from: &'a Key, to: &'a Key) -> ();
    rename_if(from: &'a Key, to: &'a Key, precondition: Precondition<'a>) -> ();
    begin_upload(key: &'a Key, base: Option<(&'a Key, &'a Object)>) -> Upload;
    put_part(upload: &'a Upload, index: usize, body: Body) -> Part;
    copy_part(
        upload: &'a Upload, index: usize, from: &'a Key, object: &'a Object, range: Range<u64>
    ) -> Part;
    complete_upload(upload: &'a Upload, parts: &'a [Part]) -> String;
    abort_upload(upload: &'a Upload) -> ();
    open_sink(key: &'a Key, append: bool) -> OpenFile;
    open_source(key: &'a Key) -> OpenSource;
}
