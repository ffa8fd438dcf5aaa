//! HDFS as the kit's [`Store`].

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tf_plugin_remote::prelude::*;
use tf_plugin_remote::{OpenFile, OpenSource, Settings, Source};

use crate::client::{ClientSettings, Cluster, NameNode, lock, proto};
use crate::config::Config;
use crate::errors;
use crate::mounts::{self, Target};
use crate::reader::{self, Reader};
use crate::writer::Writer;

pub fn filesystem(options: &Options) -> Result<Box<dyn Filesystem>> {
    let mut settings = Settings::default();
    let idle_timeout = options.fixed("idle_timeout", settings.idle_timeout)?;
    let config = Config::from_environment(options)?;
    settings.endpoint = mounts::routes(&config);
    let store = Hdfs {
        settings: Arc::new(ClientSettings::read(&config, options, idle_timeout)?),
        config,
        clusters: Mutex::default(),
    };
    tf_plugin_remote::filesystem_with(store, settings, options)
}

struct Hdfs {
    config: Config,
    settings: Arc<ClientSettings>,
    clusters: Mutex<HashMap<String, Arc<Cluster>>>,
}

impl Hdfs {
    fn route(&self, key: &Key) -> Result<(Arc<Cluster>, String)> {
        let Target { namenode, path } = mounts::resolve(&self.config, key)?;
        let mut clusters = lock(&self.clusters);
        if let Some(cluster) = clusters.get(&namenode) {
            return Ok((Arc::clone(cluster), path));
        }
        let cluster = Cluster::new(NameNode::new(&namenode, &self.settings)?);
        clusters.insert(namenode, Arc::clone(&cluster));
        Ok((cluster, path))
    }

    /// The same for a name that is to be moved or deleted.
    fn route_removal(&self, key: &Key) -> Result<(Arc<Cluster>, String)> {
        if mounts::defines(&self.config, key) {
            return Err(Error::permission_denied("the mount table defines it"));
        }
        self.route(key)
    }

    async fn remove(&self, key: &Key, is_recursive: bool) -> Result<()> {
        let (cluster, path) = self.route_removal(key)?;
        let delete = proto::Delete { path, is_recursive };
        match cluster.namenode.call(&delete).await? {
            true => Ok(()),
            false if delete.path == "/" => {
                Err(Error::permission_denied("the root cannot be deleted"))
            }
            false => Err(errors::not_found()),
        }
    }

    async fn list_namenode(&self, query: &Query) -> Result<Page> {
        let (cluster, path) = self.route(query.directory())?;
        let request = proto::GetListing {
            path,
            after: query.cursor().unwrap_or_default().into(),
            with_locations: false,
        };
        let listing = cluster.namenode.call(&request).await?.listing;
        let listing = listing.ok_or_else(errors::not_found)?;
        let name = |status: &proto::Status| String::from_utf8_lossy(&status.name).into_owned();
        let page: Page = (listing.entries.iter())
            .map(|status| {
                // A file lists itself, with no name.
                let path = format!("{}/{}", query.directory().path(), name(status));
                (path.trim_matches('/').to_owned(), reader::object(status))
            })
            .collect();
        let last = listing.entries.last().filter(|_| listing.remaining > 0);
        Ok(page.with_cursor(last.map(name)))
    }

    async fn open(&self, key: &Key) -> Result<Reader> {
        let (cluster, path) = self.route(key)?;
        Reader::open(cluster, path).await
    }
}

impl Store for Hdfs {
    fn capabilities(&self) -> Capabilities {
        match self.settings.creates_parents {
            true => Capabilities::directories().creates_parents(),
            false => Capabilities::directories(),
        }
    }

    fn locate(&self, uri: Uri<'_>) -> Result<Key> {
        let filesystem = mounts::filesystem_of(&self.config, uri)?;
        Ok(Key::new(
            &filesystem,
            uri.path_str()?.trim_start_matches('/'),
        ))
    }

    async fn head(&self, key: &Key) -> Result<Object> {
        if !mounts::children(&self.config, key).is_empty() {
            return Ok(Object::dir());
        }
        let (cluster, path) = self.route(key)?;
        reader::describe(&cluster, &path).await
    }

    async fn get(&self, key: &Key, range: Range<u64>) -> Result<Download> {
        self.open(key).await?.get(range).await
    }

    async fn open_source(&self, key: &Key) -> Result<OpenSource> {
        self.open(key).await.map(OpenSource::new)
    }

    async fn list(&self, query: &Query) -> Result<Page> {
        let mounts = mounts::children(&self.config, query.directory());
        let page = match self.list_namenode(query).await {
            listed if mounts.is_empty() => return listed,
            Err(error) if error.code() == Code::NotFound => Page::default(),
            listed => listed?,
        };
        // A mount hides the fallback's entry of the same name.
        let others = (page.entries().iter()).filter(|(path, _)| !mounts.contains(path));
        let mounts = mounts.iter().filter(|_| query.cursor().is_none());
        let mounts = mounts.map(|path| (path.clone(), Object::dir()));
        let merged: Page = others.cloned().chain(mounts).collect();
        Ok(merged.with_cursor(page.cursor().map(str::to_owned)))
    }

    async fn open_sink(&self, key: &Key, append: bool) -> Result<OpenFile> {
        let (cluster, path) = self.route(key)?;
        Writer::open(&cluster, &path, append).await
    }

    async fn create_dir(&self, key: &Key) -> Result<()> {
        let (cluster, path) = self.route(key)?;
        let [masked, unmasked] = self.settings.permissions(0o777);
        let request = proto::MakeDirectory {
            path,
            masked,
            unmasked,
            creates_parents: false,
        };
        cluster.namenode.call(&request).await.map(drop)
    }

    async fn delete(&self, key: &Key) -> Result<()> {
        self.remove(key, false).await
    }

    async fn delete_dir(&self, key: &Key) -> Result<()> {
        self.remove(key, false).await
    }

    async fn delete_tree(&self, key: &Key) -> Result<()> {
        self.remove(key, true).await
    }

    async fn rename(&self, from: &Key, to: &Key) -> Result<()> {
        let ((cluster, from), (other, to)) = (self.route_removal(from)?, self.route_removal(to)?);
        if !Arc::ptr_eq(&cluster, &other) {
            return Err(Error::failed_precondition(
                "the two mounts have different NameNodes",
            ));
        }
        let request = proto::Rename {
            from,
            to,
            overwrites: true,
        };
        cluster.namenode.call(&request).await
    }
}
