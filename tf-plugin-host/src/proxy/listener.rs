//! A loopback port that can stop listening and start again.

use std::io;
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use socket2::{Domain, Socket, Type};

use crate::os;

type Serve = dyn Fn(TcpStream) -> io::Result<()> + Send + Sync;

/// Bound and never listening, so that no other program is given the port between listeners.
pub(crate) struct Port {
    pub(crate) address: SocketAddr,
    _reservation: Option<Socket>,
}

impl Port {
    /// Takes a free port for 0. Any other number may be reserved by another process too.
    pub(crate) fn reserve(number: u16) -> io::Result<Self> {
        let socket = bind((Ipv4Addr::LOCALHOST, number).into())?;
        let address = socket.local_addr()?.as_socket();
        Ok(Self {
            address: address.ok_or(io::ErrorKind::AddrNotAvailable)?,
            _reservation: os::CAN_HOLD_PORTS.then_some(socket),
        })
    }
}

fn bind(address: SocketAddr) -> io::Result<Socket> {
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None)?;
    socket.set_reuse_address(true)?;
    socket.bind(&address.into())?;
    Ok(socket)
}

pub(super) struct Listener {
    port: Port,
    serve: Arc<Serve>,
    socket: Mutex<Option<Listening>>,
}

struct Listening {
    socket: Arc<Socket>,
    thread: thread::JoinHandle<()>,
}

impl Listener {
    /// Each connection will be served on a thread of its own.
    pub(super) fn new(
        port: Port,
        serve: impl Fn(TcpStream) -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self {
            port,
            serve: Arc::new(serve),
            socket: Mutex::default(),
        }
    }

    pub(super) fn address(&self) -> SocketAddr {
        self.port.address
    }

    fn socket(&self) -> MutexGuard<'_, Option<Listening>> {
        self.socket.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Listens, unless it does already.
    pub(super) fn open(&self) -> io::Result<()> {
        let mut current = self.socket();
        if current.is_none() {
            let (socket, serve) = (Arc::new(bind(self.address())?), Arc::clone(&self.serve));
            socket.listen(1024)?;
            let shared = Arc::clone(&socket);
            let thread = thread::spawn(move || accept(&shared, &serve));
            *current = Some(Listening { socket, thread });
        }
        Ok(())
    }

    /// From now on, the kernel refuses connections.
    pub(super) fn close(&self) {
        let mut current = self.socket();
        // Linux stops listening at a shutdown. Elsewhere the thread must wake and drop the socket.
        if let Some(Listening { socket, thread }) = current.take()
            && !(os::CAN_HOLD_PORTS && socket.shutdown(Shutdown::Both).is_ok())
        {
            drop(socket);
            // A client may have woken it first.
            let _ = TcpStream::connect(self.address());
            let _ = thread.join();
        }
    }
}

fn accept(socket: &Arc<Socket>, serve: &Arc<Serve>) {
    loop {
        match socket.accept() {
            _ if Arc::strong_count(socket) == 1 => return,
            Ok((client, _)) => {
                let serve = Arc::clone(serve);
                // If it cannot be served, the client sees its connection end.
                thread::spawn(move || serve(client.into()));
            }
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => return,
            // Most likely out of descriptors, until some connection ends.
            Err(_) => thread::sleep(Duration::from_millis(10)),
        }
    }
}
