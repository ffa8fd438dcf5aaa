//! Which NameNode holds a path, and under what name.
//!
//! A key's authority is a whole filesystem, such as `hdfs://host:8020` or `viewfs://cluster`.

use tf_plugin_remote::prelude::*;

use crate::config::Config;

const DEFAULT_PORT: &str = "8020";

/// A file or directory of one NameNode or nameservice.
pub struct Target {
    /// `host:port`, or the name of a nameservice.
    pub namenode: String,
    pub path: String,
}

/// All that decides which NameNode a URI means.
pub fn routes(config: &Config) -> String {
    let prefixes = ["fs.defaultFS", "fs.viewfs.", "dfs.namenode.rpc-address"];
    let is_route = |name: &str| prefixes.iter().any(|it| name.starts_with(it));
    let routes = config.iter().filter(|(name, _)| is_route(name));
    format!("{:?}", Vec::from_iter(routes))
}

/// The one spelling of the filesystem that a URI names.
pub fn filesystem_of(config: &Config, uri: Uri<'_>) -> Result<String> {
    let default = config.get("fs.defaultFS").unwrap_or("unset");
    match (uri.scheme(), uri.authority_str()?, split(default)) {
        ("hdfs", "" | "default", ("hdfs", host, _)) => namenode_url(config, host),
        (_, "", ("viewfs", table, _)) | ("hdfs", "default", ("viewfs", table, _)) => {
            Ok(view_url(table))
        }
        ("hdfs", "" | "default", _) => Err(Error::invalid_argument(format!(
            "the URI names no NameNode, and fs.defaultFS is {default}: check HADOOP_CONF_DIR"
        ))),
        ("hdfs", host, _) => namenode_url(config, host),
        (_, table, _) => Ok(view_url(table)),
    }
}

pub fn resolve(config: &Config, key: &Key) -> Result<Target> {
    let path = format!("/{}", key.path());
    if let Some(namenode) = key.authority().strip_prefix("hdfs://") {
        let namenode = namenode.to_owned();
        return Ok(Target { namenode, path });
    }
    if links(config, key).next().is_none() {
        let message = format!("no mounts for {}: check HADOOP_CONF_DIR", key.authority());
        return Err(Error::invalid_argument(message));
    }
    let matches = links(config, key).filter_map(|(at, to)| Some((beneath(&path, at)?, to)));
    let nearest = matches.min_by_key(|(rest, _)| rest.len());
    let (rest, to) = nearest.ok_or_else(|| Error::new(Code::NotFound, "no mount holds it"))?;
    let ("hdfs", host, base) = split(to) else {
        return Err(Error::invalid_argument("its mount is not on hdfs://"));
    };
    let parts = base.split('/').chain(rest.split('/'));
    let parts: Vec<_> = parts.filter(|part| !part.is_empty()).collect();
    Ok(Target {
        namenode: namenode_of(config, host)?,
        path: format!("/{}", parts.join("/")),
    })
}

/// The paths of the entries of `directory` that are mount points or lead to one.
pub fn children(config: &Config, directory: &Key) -> Vec<String> {
    let path = format!("/{}", directory.path());
    let path = path.trim_end_matches('/');
    let names = links(config, directory).filter_map(|(at, _)| beneath(at, path)?.split('/').nth(1));
    let mut paths: Vec<_> = (names.map(|name| format!("{path}/{name}")[1..].to_owned())).collect();
    paths.sort();
    paths.dedup();
    paths
}

/// Whether the mount table itself defines `key`, which can then be neither moved nor deleted.
pub fn defines(config: &Config, key: &Key) -> bool {
    let path = format!("/{}", key.path());
    links(config, key).any(|(at, _)| key.is_root() || beneath(at, &path).is_some())
}

/// Each mount point, with no closing slash, and the URI that it leads to.
fn links<'a>(config: &'a Config, key: &Key) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
    let table = key.authority().strip_prefix("viewfs://");
    let prefix = table.map(|table| format!("fs.viewfs.mounttable.{table}.link"));
    config.iter().filter_map(move |(name, to)| {
        let at = match name.strip_prefix(prefix.as_ref()?)? {
            "Fallback" | "MergeSlash" => "",
            rest => rest.strip_prefix('.')?,
        };
        Some((at.trim_end_matches('/'), to))
    })
}

/// What `path` has beyond `directory`: nothing, or a slash and more.
fn beneath<'a>(path: &'a str, directory: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(directory)?;
    (rest.is_empty() || rest.starts_with('/')).then_some(rest)
}

/// The scheme, authority and path.
fn split(uri: &str) -> (&str, &str, &str) {
    let (scheme, rest) = uri.split_once("://").unwrap_or_default();
    let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
    (scheme, authority, path)
}

fn view_url(table: &str) -> String {
    let table = if table.is_empty() { "default" } else { table };
    format!("viewfs://{table}")
}

/// The nameservice that an authority names, or else its `host:port`.
fn namenode_of(config: &Config, authority: &str) -> Result<String> {
    let (host, port) = match authority.rsplit_once(':') {
        Some((host, port)) if !authority.ends_with(']') => (host, port),
        _ => (authority, ""),
    };
    let is_nameservice = config.get(&format!("dfs.ha.namenodes.{host}")).is_some();
    let address = config.get(&format!("dfs.namenode.rpc-address.{host}"));
    match (port, address) {
        ("" | DEFAULT_PORT, _) if is_nameservice => Ok(host.to_owned()),
        _ if is_nameservice => Err(Error::invalid_argument(format!(
            "{host} is a nameservice, so it has no port {port}"
        ))),
        ("", Some(address)) if address.contains(':') => Ok(address.to_owned()),
        ("", address) => Ok(format!("{}:{DEFAULT_PORT}", address.unwrap_or(host))),
        _ => Ok(authority.to_owned()),
    }
}

fn namenode_url(config: &Config, authority: &str) -> Result<String> {
    Ok(format!("hdfs://{}", namenode_of(config, authority)?))
}
