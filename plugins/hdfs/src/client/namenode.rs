//! Calls to one NameNode, or to the active one of a nameservice.

use std::net::ToSocketAddrs;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hadoop_native::HadoopError;
use hadoop_native::rpc::{RpcConnection, RpcConnectionSettings};
use hadoop_native::security::KerberosServerPrincipal::{Configured, Pattern};
use prost::Message;
use tf_plugin_remote::Progress;
use tf_plugin_sdk::layers::Retry;
use tf_plugin_sdk::{Code, Error, Result};
use tokio::runtime::Handle;

use super::proto::{Call, GetServerDefaults, GetStatus, ServerDefaults, Status};
use super::settings::ClientSettings;
use super::{lock, within};
use crate::errors;

/// With no state id in its calls, an Observer refuses them as a standby does. So every answer is
/// the active NameNode's, and none lags behind a write.
pub(super) type Rpc = RpcConnection<()>;

pub struct NameNode {
    /// `host:port`, or the name of a nameservice.
    pub name: String,
    pub settings: Arc<ClientSettings>,
    members: Vec<Member>,
    active: AtomicUsize,
    defaults: Mutex<Option<ServerDefaults>>,
}

struct Member {
    address: String,
    connection: tokio::sync::Mutex<Option<Arc<Rpc>>>,
}

impl NameNode {
    pub fn new(name: &str, settings: &Arc<ClientSettings>) -> Result<Self> {
        let addresses = addresses_of(name, settings)?;
        let shuffle = format!("dfs.client.failover.random.order.{name}");
        let first = match settings.hadoop.get_boolean(&shuffle, false) {
            true => fastrand::usize(..addresses.len()),
            false => 0,
        };
        let member = |address| Member {
            address,
            connection: tokio::sync::Mutex::default(),
        };
        Ok(Self {
            name: name.to_owned(),
            settings: Arc::clone(settings),
            members: addresses.into_iter().map(member).collect(),
            active: AtomicUsize::new(first),
            defaults: Mutex::default(),
        })
    }

    /// Makes one attempt. It goes on to another member only if the call cannot have taken effect.
    pub async fn call<C: Call>(&self, request: &C) -> Result<C::Reply> {
        let _has_its_own_limit = Progress::current().pause();
        let (first, count) = (self.active.load(Relaxed), self.members.len());
        let limit = self.settings.idle_timeout;
        let mut failure = None;
        for index in (first..first + count).map(|index| index % count) {
            let member = &self.members[index];
            let (error, may_go_on) = match within(limit, self.connect(member)).await {
                Err(error) if !error.is_transient() => return Err(error),
                Err(error) => (error, true),
                Ok(rpc) => match within(limit, async { Ok(send(&rpc, request).await) }).await {
                    Ok(Ok(reply)) => return Ok(reply),
                    Ok(Err(error)) if errors::is_from_standby(&error) => {
                        (errors::convert(error), true)
                    }
                    Ok(Err(error @ HadoopError::RPCError(..))) => {
                        return Err(errors::convert(error));
                    }
                    Ok(Err(error)) => (errors::convert(error), false),
                    Err(silence) => {
                        if let Ok(mut kept) = member.connection.try_lock() {
                            kept.take_if(|kept| Arc::ptr_eq(kept, &rpc));
                        }
                        (silence, false)
                    }
                },
            };
            let next = (index + 1) % count;
            let _ = self.active.compare_exchange(index, next, Relaxed, Relaxed);
            failure = Some(error.context(format_args!("NameNode {}", member.address)));
            if !may_go_on {
                break;
            }
        }
        Err(failure.expect("a nameservice has a member"))
    }

    /// Repeats a call that does no harm twice, for as long as the kit would.
    pub async fn call_patiently<C: Call>(&self, request: &C) -> Result<C::Reply> {
        let mut backoff = self.backoff();
        loop {
            match self.call(request).await {
                Err(error) => backoff.wait_after(error).await?,
                reply => return reply,
            }
        }
    }

    pub fn backoff(&self) -> Backoff {
        let (retry, delays) = (self.settings.retry, None);
        Backoff { retry, delays }
    }

    pub async fn status(&self, path: &str) -> Result<Status> {
        let reply = self.call(&GetStatus { path: path.into() }).await?;
        reply.status.ok_or_else(errors::not_found)
    }

    pub async fn defaults(&self) -> Result<ServerDefaults> {
        if let Some(defaults) = lock(&self.defaults).clone() {
            return Ok(defaults);
        }
        let defaults = self.call(&GetServerDefaults {}).await?.defaults;
        Ok(lock(&self.defaults).insert(defaults).clone())
    }

    async fn connect(&self, member: &Member) -> Result<Arc<Rpc>> {
        let mut kept = member.connection.lock().await;
        if let Some(rpc) = kept.as_ref().filter(|rpc| rpc.is_alive()) {
            return Ok(Arc::clone(rpc));
        }
        // A delegation token names its nameservice, or its NameNode by address or by name.
        let (settings, address) = (Arc::clone(&self.settings), member.address.clone());
        let by_ip = tokio::task::spawn_blocking(move || settings.hadoop.token_service(&address));
        let by_ip = by_ip.await.map_err(Error::unavailable)?;
        let hadoop = &self.settings.hadoop;
        let pattern = hadoop.get("dfs.namenode.kerberos.principal.pattern");
        let principal = match hadoop.get("dfs.namenode.kerberos.principal") {
            Some(principal) => Configured(principal.into()),
            None => Pattern(pattern.unwrap_or("*").into()),
        };
        let options = RpcConnectionSettings {
            protocol: "org.apache.hadoop.hdfs.protocol.ClientProtocol",
            token_kind: "HDFS_DELEGATION_TOKEN",
            token_service: &format!("ha-hdfs:{}", self.name),
            token_service_aliases: &[by_ip, member.address.clone()],
            token: None,
            server_principal: Some(principal),
            effective_user: None,
            auth: None,
        };
        let rpc = Rpc::connect(&member.address, options, None, hadoop, &Handle::current()).await;
        Ok(Arc::clone(
            kept.insert(Arc::new(rpc.map_err(errors::convert)?)),
        ))
    }
}

pub(super) async fn send<C: Call>(rpc: &Rpc, request: &C) -> hadoop_native::Result<C::Reply> {
    let reply = rpc.call(C::METHOD, &request.encode_length_delimited_to_vec());
    let reply = reply.await.map_err(|error| error.into_error())?;
    Ok(C::Reply::decode_length_delimited(reply)?)
}

fn addresses_of(name: &str, settings: &ClientSettings) -> Result<Vec<String>> {
    let hadoop = &settings.hadoop;
    let list = format!("dfs.ha.namenodes.{name}");
    let Some(ids) = hadoop.get(&list) else {
        return Ok(vec![name.to_owned()]);
    };
    let property = |id: &str| format!("dfs.namenode.rpc-address.{name}.{}", id.trim());
    let listed = ids.split(',').filter_map(|id| hadoop.get(&property(id)));
    let mut addresses = Vec::new();
    for address in listed {
        if hadoop.get_boolean(&format!("dfs.client.failover.resolve-needed.{name}"), false) {
            let all = address.to_socket_addrs().map_err(Error::unavailable)?;
            addresses.extend(all.map(|address| address.to_string()));
        } else {
            addresses.push(address.to_owned());
        }
    }
    if addresses.is_empty() {
        let message = format!("no {} is set for {list}", property("*"));
        return Err(Error::new(Code::InvalidArgument, message));
    }
    Ok(addresses)
}

/// The waits that are left for one job.
pub struct Backoff {
    retry: Retry,
    /// Their time limit counts from the first failure.
    delays: Option<Box<dyn Iterator<Item = Duration> + Send>>,
}

impl Backoff {
    /// Gives `error` back if it is lasting, or has come too often.
    pub async fn wait_after(&mut self, error: Error) -> Result<()> {
        let delays = (self.delays).get_or_insert_with(|| Box::new(self.retry.delays()));
        let Some(delay) = delays.next().filter(|_| error.is_transient()) else {
            return Err(error.with_transient(false));
        };
        log::info!("trying again in {delay:?}: {error:#}");
        let _has_its_own_limit = Progress::current().pause();
        tokio::time::sleep(delay).await;
        Ok(())
    }
}
