//! Opens a TCP connection to a host that may have several addresses.

use std::io;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use socket2::{SockRef, TcpKeepalive};
use tokio::net::{TcpStream, lookup_host};
use tokio::time::timeout;

use crate::os;

/// How long an address is given before the next is tried beside it, as RFC 8305 advises.
const HEAD_START: Duration = Duration::from_millis(250);
const KEEPALIVE: Duration = Duration::from_secs(15);

pub(super) async fn connect(host: &str, port: u16) -> io::Result<TcpStream> {
    static TURN: AtomicUsize = AtomicUsize::new(0);
    let addresses = lookup_host((host, port)).await?.collect();
    let addresses = in_order(addresses, TURN.fetch_add(1, Relaxed));
    let socket = first_to_answer(addresses, TcpStream::connect).await?;
    // Some sandboxes lack these options, and a connection works without them.
    let _ = socket.set_nodelay(true);
    let _ = SockRef::from(&socket).set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE));
    os::limit_unsent(&socket);
    Ok(socket)
}

/// Each turn starts with another address of the resolver's preferred family, which spreads the
/// load. The families alternate, since one of them may be broken as a whole.
fn in_order(addresses: Vec<SocketAddr>, turn: usize) -> Vec<SocketAddr> {
    let prefers_v4 = addresses.first().is_some_and(SocketAddr::is_ipv4);
    let families: (Vec<_>, Vec<_>) =
        (addresses.into_iter()).partition(|address| address.is_ipv4() == prefers_v4);
    let mut ranked = Vec::new();
    for mut family in [families.0, families.1] {
        let shift = turn.checked_rem(family.len()).unwrap_or(0);
        family.rotate_left(shift);
        ranked.extend(family.into_iter().enumerate());
    }
    ranked.sort_by_key(|&(rank, _)| rank);
    ranked.into_iter().map(|(_, address)| address).collect()
}

async fn first_to_answer<T, F: Future<Output = io::Result<T>>>(
    addresses: Vec<SocketAddr>,
    connect: impl Fn(SocketAddr) -> F,
) -> io::Result<T> {
    let (mut waiting, mut attempts) = (addresses.into_iter(), FuturesUnordered::new());
    let mut failure = None;
    loop {
        attempts.extend(waiting.next().map(&connect));
        match timeout(HEAD_START, attempts.next()).await {
            Ok(Some(Ok(socket))) => return Ok(socket),
            Ok(Some(Err(error))) => failure = failure.or(Some(error)),
            Ok(None) => return Err(failure.unwrap_or(io::Error::other("the host has no address"))),
            Err(_silent) => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::{Instant, sleep};

    use super::*;

    /// Their ports tell them apart.
    fn addresses(hosts: &[&str]) -> Vec<SocketAddr> {
        let address = |(port, host)| format!("{host}:{port}").parse().unwrap();
        hosts.iter().enumerate().map(address).collect()
    }

    #[test]
    fn connections_take_turns_and_families_alternate() {
        let all = addresses(&["127.0.0.1", "127.0.0.2", "127.0.0.3", "[::1]"]);
        let ports = |turn| Vec::from_iter(in_order(all.clone(), turn).iter().map(SocketAddr::port));
        let expected = [[0, 3, 1, 2], [1, 3, 2, 0], [2, 3, 0, 1], [0, 3, 1, 2]];
        assert_eq!([0, 1, 2, 3].map(ports), expected);
    }

    #[tokio::test(start_paused = true)]
    async fn a_silent_address_costs_a_moment_and_a_slow_one_can_still_win() {
        let (silent, refuses) = (Some(3_600_000), None);
        for (delays, winner, elapsed) in [
            ([silent, Some(10)], Some(1), 260),
            ([refuses, Some(10)], Some(1), 10),
            ([Some(900), silent], Some(0), 900),
            ([Some(900), refuses], Some(0), 900),
            ([refuses, refuses], None, 0),
        ] {
            let connect = |address: SocketAddr| async move {
                let delay = delays[usize::from(address.port())];
                let delay = delay.ok_or(io::ErrorKind::ConnectionRefused)?;
                sleep(Duration::from_millis(delay)).await;
                Ok(address.port())
            };
            let start = Instant::now();
            let outcome = first_to_answer(addresses(&["127.0.0.1"; 2]), connect).await;
            assert_eq!(outcome.ok(), winner, "{delays:?}");
            assert_eq!(start.elapsed().as_millis(), elapsed, "{delays:?}");
        }
    }
}
