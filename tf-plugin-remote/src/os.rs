//! All that differs between systems: whether bytes can be seen to leave the kernel.
//!
//! A socket takes megabytes at once. On a slow uplink they drain for longer than the idle timeout,
//! and no client library reports that. Both cures here work only on Linux.

use std::collections::{HashMap, HashSet};
use std::fs;

/// Has a socket take little more than it has sent. A fast link still stays full.
#[cfg(feature = "http")]
pub fn limit_unsent(_socket: &tokio::net::TcpStream) {
    #[cfg(target_os = "linux")]
    let _ = socket2::SockRef::from(_socket).set_tcp_notsent_lowat(128 << 10);
}

/// The bytes that each of this process's TCP sockets has yet to deliver, by its inode.
#[derive(Default)]
pub struct SendQueues(HashMap<u64, u64>);

impl SendQueues {
    /// Looks again, and says whether any queue has become shorter. Without `/proc` none has.
    pub fn have_drained(&mut self) -> bool {
        let before = std::mem::replace(&mut self.0, present_queues());
        let is_shorter = |(inode, &len)| self.0.get(inode).is_some_and(|&now| now < len);
        before.iter().any(is_shorter)
    }
}

fn present_queues() -> HashMap<u64, u64> {
    let descriptors = fs::read_dir("/proc/self/fd")
        .into_iter()
        .flatten()
        .flatten();
    let own: HashSet<u64> = descriptors
        .filter_map(|descriptor| {
            let target = fs::read_link(descriptor.path()).ok()?;
            let inode = target.to_str()?.strip_prefix("socket:[")?;
            inode.strip_suffix(']')?.parse().ok()
        })
        .collect();
    let tables = ["/proc/self/net/tcp", "/proc/self/net/tcp6"].map(fs::read_to_string);
    let rows = tables.iter().flatten().flat_map(|table| table.lines());
    let queues = rows.filter_map(inode_and_queue);
    queues.filter(|(inode, _)| own.contains(inode)).collect()
}

/// The fifth column is `tx_queue:rx_queue` in hexadecimal, and the tenth the inode.
fn inode_and_queue(row: &str) -> Option<(u64, u64)> {
    let mut columns = row.split_ascii_whitespace();
    let (unsent, _) = columns.nth(4)?.split_once(':')?;
    let inode = columns.nth(4)?.parse().ok()?;
    Some((inode, u64::from_str_radix(unsent, 16).ok()?))
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::io::{Read, Write};
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn a_peer_that_reads_drains_the_queue() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut sender = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let (mut receiver, _) = listener.accept().unwrap();
        sender.set_nonblocking(true).unwrap();
        let writes = (0..10_000).map_while(|_| sender.write(&[0; 1 << 16]).ok());
        let mut sent = vec![0; writes.sum()];

        let mut queues = SendQueues::default();
        assert!(!queues.have_drained());
        receiver.read_exact(&mut sent).unwrap();
        assert!(queues.have_drained());
    }
}
