//! `dav://host:port/path` and `davs://`: files on a WebDAV server (RFC 4918).
//!
//! Read this first if your store is remote. It says how to make each request, and no more. The kit
//! decides which requests to make, how many at once, and when to try again.
//!
//! `session` has the requests themselves, and `reply` what their answers mean. Pass over `quirks`,
//! which is about the ways in which real servers differ.

#![forbid(unsafe_code)]

mod multistatus;
mod names;
mod quirks;
mod reply;
mod session;

use tf_plugin_remote::prelude::*;
use tf_plugin_remote::{Precondition, Settings};

use self::session::Session;

export_plugin! {
    "dav" => |options: &Options| mount("http", options),
    "davs" => |options: &Options| mount("https", options),
}

fn mount(protocol: &'static str, options: &Options) -> Result<Box<dyn Filesystem>> {
    let dav = Dav {
        session: Session::new(protocol, options)?,
        has_atomic_put: options.fixed("atomic_put", false)?,
    };
    // A URI names its server, so nothing else need keep two servers apart in the disk cache.
    let mut settings = Settings::default();
    settings.endpoint = protocol.to_owned();
    tf_plugin_remote::filesystem_with(dav, settings, options)
}

struct Dav {
    session: Session,
    has_atomic_put: bool,
}

impl Store for Dav {
    // WebDAV's DELETE and MOVE destroy whatever is in their way, and a broken PUT leaves half a
    // file. So for this shape the kit looks before it acts, and writes under a hidden name.
    fn capabilities(&self) -> Capabilities {
        let shape = Capabilities::directories()
            .non_atomic_rename()
            .sinks_only_append();
        match self.has_atomic_put {
            true => shape.atomic_writes(),
            false => shape,
        }
    }

    fn locate(&self, uri: Uri<'_>) -> Result<Key> {
        // TensorFlow prints URIs and saves them with checkpoints.
        if uri.authority().is_empty() || uri.authority().contains(&b'@') {
            return Err(Error::invalid_argument(
                "write dav://host:port/path, and set the options username and password to log in",
            ));
        }
        quirks::check_path(Key::from_uri(uri)?)
    }

    async fn head(&self, key: &Key) -> Result<Object> {
        quirks::describe(&self.session, key).await
    }

    async fn get(&self, key: &Key, range: Range<u64>) -> Result<Download> {
        quirks::download(&self.session, key, &range).await
    }

    async fn list(&self, query: &Query) -> Result<Page> {
        match self.session.list(query.directory()).await {
            Err(error) => {
                Err(quirks::explain_listing(&self.session, query.directory(), error).await)
            }
            page => page,
        }
    }

    async fn put(&self, key: &Key, body: Body) -> Result<()> {
        let reply = self.session.put(&self.session.url(key), body).await?;
        match reply::outcome(reply).await {
            Err(error) => Err(quirks::explain_put(&self.session, key, error).await),
            stored => stored,
        }
    }

    async fn delete(&self, key: &Key) -> Result<()> {
        reply::deletion(self.session.delete(&self.session.url(key)).await?).await
    }

    async fn create_dir(&self, key: &Key) -> Result<()> {
        let url = self.session.directory_url(key);
        reply::outcome(self.session.mkcol(&url).await?).await
    }

    // There is no `delete_dir`, since DELETE cannot be told to spare a directory that is not empty.
    async fn delete_tree(&self, key: &Key) -> Result<()> {
        quirks::delete_tree(&self.session, key).await
    }

    async fn copy(&self, from: &Key, _: &Object, to: &Key) -> Result<()> {
        match self.has_atomic_put {
            true => Err(Error::unimplemented("a COPY deletes its target first")),
            false => quirks::transfer(&self.session, "COPY", (from, to), None).await,
        }
    }

    async fn rename(&self, from: &Key, to: &Key) -> Result<()> {
        quirks::transfer(&self.session, "MOVE", (from, to), None).await
    }

    async fn rename_if(&self, from: &Key, to: &Key, precondition: Precondition<'_>) -> Result<()> {
        quirks::transfer(&self.session, "MOVE", (from, to), Some(precondition)).await
    }
}
