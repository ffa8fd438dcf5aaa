//! What the cluster's configuration and the kit's options ask of a client.

use std::time::Duration;

use hadoop_native::config::Configuration;
use hadoop_native::security::RpcProtection;
use hadoop_native::security::user::User;
use tf_plugin_sdk::layers::Retry;
use tf_plugin_sdk::{Options, Result};

use super::proto::Permission;
use crate::config::Config;
use crate::errors;

/// The files have been read already, so the libraries are pointed at a "folder" that holds none.
pub(super) const NO_FOLDER: &str = "/dev/null";
const REPLACE: &str = "dfs.client.block.write.replace-datanode-on-failure";

pub struct ClientSettings {
    /// All properties, for hadoop-native.
    pub hadoop: Configuration,
    /// How long a NameNode may take.
    pub idle_timeout: Duration,
    /// How long a writer's DataNodes may take. They wait this long for each other, so with less
    /// a writer would blame the first for the silence of the second.
    pub write_timeout: Duration,
    /// For a writer's calls, since the kit repeats none of those.
    pub retry: Retry,
    pub block_size: Option<u64>,
    pub replication: Option<u32>,
    pub creates_parents: bool,
    umask: u32,
    /// The least that a DataNode must offer, if connections to them use SASL.
    pub transfer_protection: Option<RpcProtection>,
    pub uses_host_names: bool,
    pub replaces_nodes: bool,
    /// Whether a block may go on with one replica of three or more.
    pub is_best_effort: bool,
}

impl ClientSettings {
    pub fn read(config: &Config, options: &Options, idle_timeout: Duration) -> Result<Self> {
        let properties = config
            .iter()
            .map(|(name, value)| (name.into(), value.into()));
        let hadoop = Configuration::new(Some(NO_FOLDER.into()), Some(properties.collect()));
        let hadoop = hadoop.map_err(errors::convert)?;
        options.facts().set("credentials", credentials(&hadoop));
        let millis = config.parsed("dfs.client.socket-timeout", |text| text.parse().ok())?;
        let umask = config.parsed("fs.permissions.umask-mode", parse_umask)?;
        let policy = config.get(&format!("{REPLACE}.policy")).unwrap_or_default();
        Ok(Self {
            idle_timeout,
            write_timeout: Duration::from_millis(millis.filter(|&it| it > 0).unwrap_or(60_000)),
            retry: Retry::new().attempts(10).with_options(options)?,
            block_size: config.parsed("dfs.blocksize", parse_size)?,
            replication: config.parsed("dfs.replication", |text| text.parse().ok())?,
            creates_parents: options.fixed("create_parents", true)?,
            umask: umask.unwrap_or(0o022),
            transfer_protection: config.parsed("dfs.data.transfer.protection", parse_protection)?,
            uses_host_names: hadoop.get_boolean("dfs.client.use.datanode.hostname", false),
            replaces_nodes: hadoop.get_boolean(&format!("{REPLACE}.enable"), true)
                && !policy.eq_ignore_ascii_case("never"),
            is_best_effort: hadoop.get_boolean(&format!("{REPLACE}.best-effort"), false),
            hadoop,
        })
    }

    /// Early enough to try another replica before the kit gives the request up.
    pub(super) fn read_timeout(&self) -> Duration {
        self.idle_timeout / 2
    }

    /// `mode` with the umask applied, and as it is. A default ACL makes the NameNode take the second.
    pub fn permissions(&self, mode: u32) -> [Permission; 2] {
        [mode & !self.umask, mode].map(|mode| Permission { mode })
    }
}

fn credentials(hadoop: &Configuration) -> String {
    if hadoop.security_enabled() {
        return "a token in HADOOP_TOKEN_FILE_LOCATION, or else a Kerberos ticket".into();
    }
    let user = User::get_user_info(None, false).effective_user;
    format!("none, as the user {}", user.unwrap_or_default())
}

/// A number, perhaps with a binary suffix, such as `128m`.
fn parse_size(text: &str) -> Option<u64> {
    let digits = text.trim_end_matches(char::is_alphabetic);
    let suffix = text[digits.len()..].to_lowercase();
    let suffixes = ["", "k", "m", "g", "t", "p", "e"];
    let power = suffixes.iter().position(|known| *known == suffix)?;
    digits.parse::<u64>().ok()?.checked_mul(1 << (10 * power))
}

/// The bits to clear in octal, such as `027`, or those to keep, such as `u=rwx,g=rx,o=`.
fn parse_umask(text: &str) -> Option<u32> {
    if let Ok(umask) = u32::from_str_radix(text, 8) {
        return (umask <= 0o777).then_some(umask);
    }
    let bits = |letters: &str, known: &str, values: [u32; 4]| {
        (letters.chars()).try_fold(0, |bits, it| Some(bits | values[known.find(it)?]))
    };
    let mut kept = 0;
    for clause in text.split_terminator(',').map(str::trim) {
        let (who, rights) = clause.split_once(['=', '+', '-'])?;
        let who = if who.is_empty() { "a" } else { who };
        let who = bits(who, "ugoa", [0o700, 0o070, 0o007, 0o777])?;
        let rights = bits(rights, "rwx", [0o444, 0o222, 0o111, 0])?;
        // To Hadoop, `+` is `=`, and `-` leaves a class nothing.
        let granted = if clause.contains('-') { 0 } else { rights };
        kept = (kept & !who) | (granted & who);
    }
    Some(0o777 & !kept)
}

/// The weakest level of a list.
fn parse_protection(text: &str) -> Option<RpcProtection> {
    let level = |name: &str| match name.trim().to_lowercase().as_str() {
        "authentication" => Some(RpcProtection::Authentication),
        "integrity" => Some(RpcProtection::Integrity),
        "privacy" => Some(RpcProtection::Privacy),
        _ => None,
    };
    text.split(',').map(level).min().flatten()
}
