//! The `{{scheme}}://host:port/path` filesystem for TensorFlow.
//!
//! As a start it talks to the small HTTP store in `tests/server`. Replace each body with one
//! request to your own store. The kit adds retries, timeouts, parallel reads, buffering and glob.

#![forbid(unsafe_code)]

use tf_plugin_remote::Precondition;
use tf_plugin_remote::http::{self, Client, Request, header};
use tf_plugin_remote::prelude::*;

// Exports the function that TensorFlow loads. The closure runs at the scheme's first use, and
// again in a forked child, so keep clients and connections in the store and never in a static.
export_plugin! {
    "{{scheme}}" => |options: &Options| tf_plugin_remote::filesystem(Remote::new(options)?, options)
}

struct Remote {
    client: Client,
}

impl Remote {
    // Read your own options here too, as in `options.fixed("token", String::new())?`.
    fn new(options: &Options) -> Result<Self> {
        let client = Client::new(options)?;
        Ok(Self { client })
    }
}

// Each method makes one attempt. `call` turns a 404 into NOT_FOUND, and a 503 or a broken
// connection into UNAVAILABLE, after which the kit tries again.
//
// This store maps keys to bytes. If yours has real directories, add `capabilities`, `create_dir`
// and `rename`.
impl Store for Remote {
    async fn head(&self, key: &Key) -> Result<Object> {
        let reply = self.client.call(Request::head(url(key)), ()).await?;
        http::object(reply.headers())
    }

    async fn get(&self, key: &Key, range: Range<u64>) -> Result<Download> {
        let request = Request::get(url(key)).header(header::RANGE, http::range(&range));
        http::download(self.client.call(request, ()).await?)
    }

    async fn list(&self, query: &Query) -> Result<Page> {
        let url = format!(
            "http://{}/?prefix={}&recursive={}&after={}",
            query.directory().authority(),
            http::encode_path(query.prefix()),
            query.is_recursive(),
            query.cursor().unwrap_or_default(),
        );
        let reply = self.client.call(Request::get(url), ()).await?;
        let listing = reply.into_body().bytes().await?;
        parse_page(str::from_utf8(&listing).map_err(Error::data_loss)?)
    }

    async fn put(&self, key: &Key, body: Body) -> Result<()> {
        let mut request = Request::put(url(key));
        // So that two processes that append to one file cannot erase each other's lines.
        if let Some((name, value)) = body.precondition().map(Precondition::header) {
            request = request.header(name, value);
        }
        self.client.call(request, body).await?;
        Ok(())
    }

    async fn delete(&self, key: &Key) -> Result<()> {
        self.client.call(Request::delete(url(key)), ()).await?;
        Ok(())
    }
}

fn url(key: &Key) -> String {
    let path = http::encode_path(key.path());
    format!("http://{}/{path}", key.authority())
}

fn parse_page(listing: &str) -> Result<Page> {
    let mut page = Page::default();
    for line in listing.lines() {
        match line.split(' ').collect::<Vec<_>>()[..] {
            ["file", path, len, tag] => {
                let object = Object::file(len.parse().map_err(Error::data_loss)?);
                page.push(http::decode_path(path)?, object.with_tag(tag));
            }
            ["prefix", path] => page.push(http::decode_path(path)?, Object::dir()),
            ["more", cursor] => page = page.with_cursor(cursor.to_owned()),
            // Skipping a line could hide a file from a training job.
            _ => return Err(Error::data_loss(format!("the listing holds {line:?}"))),
        }
    }
    Ok(page)
}
