//! An HTTP client for a [`Store`](crate::Store), and what its replies mean. It needs the cargo
//! feature `http`.
//!
//! ```
//! use tf_plugin_remote::http::{self, Client, Request, header};
//! use tf_plugin_remote::prelude::*;
//!
//! struct Site(Client);
//!
//! fn url(key: &Key) -> String {
//!     format!("https://{}/{}", key.authority(), http::encode_path(key.path()))
//! }
//!
//! impl Store for Site {
//!     async fn head(&self, key: &Key) -> Result<Object> {
//!         http::object(self.0.call(Request::head(url(key)), ()).await?.headers())
//!     }
//!
//!     async fn get(&self, key: &Key, range: Range<u64>) -> Result<Download> {
//!         let request = Request::get(url(key)).header(header::RANGE, http::range(&range));
//!         http::download(self.0.call(request, ()).await?)
//!     }
//! }
//! ```

mod body;
mod client;
mod connect;
mod failure;
mod origins;
mod path;
mod proxy;
mod reply;
mod tcp;
mod trust;
mod wire;

pub use body::{ReplyBody, RequestBody};
pub use client::{Client, ClientBuilder};
pub use http::{
    HeaderMap, HeaderValue, Method, Request, Response, StatusCode, Uri, header, request,
};
pub use origins::Origins;
pub use path::{decode_path, encode_path};
pub use reply::{download, error, object, placement, range};
pub use trust::Trust;
