//! Byte streams between machines, injected so that a simulation can stand in for TCP.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use futures::future::BoxFuture;
use futures::stream::{FuturesUnordered, StreamExt};
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket, TcpStream, lookup_host};
use tokio::time::{sleep, timeout};

use crate::Address;

/// The longest that [`TcpNetwork`] takes to resolve a name and connect.
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// The head start that each of a name's addresses has on the next, as in RFC 8305.
const CONNECT_STAGGER: Duration = Duration::from_millis(250);
const KEEPALIVE: TcpKeepalive =
    TcpKeepalive::new().with_time(Duration::from_secs(30)).with_interval(Duration::from_secs(10));
const LISTEN_BACKLOG: u32 = 4096;

/// An ordered, reliable stream of bytes in both directions.
pub trait ByteStream: AsyncRead + AsyncWrite + Send + Unpin + 'static {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin + 'static> ByteStream for T {}

/// A connection made by any [`Network`].
pub type BoxedStream = Box<dyn ByteStream>;

/// A way to reach other machines and to be reached by them.
pub trait Network: Send + Sync + 'static {
    /// Opens a connection, or fails within a bounded time.
    fn connect<'a>(&'a self, address: &'a Address) -> BoxFuture<'a, io::Result<BoxedStream>>;

    /// Starts listening.
    fn listen<'a>(&'a self, address: &'a Address) -> BoxFuture<'a, io::Result<Box<dyn Listener>>>;
}

/// A source of incoming connections. Dropping it frees its port.
pub trait Listener: Send + 'static {
    /// The next connection and its origin. Dropping the future must not lose a connection.
    fn accept(&mut self) -> BoxFuture<'_, io::Result<(BoxedStream, SocketAddr)>>;

    /// Where it listens, which tells the port when 0 was asked for.
    fn local_addr(&self) -> io::Result<SocketAddr>;
}

/// The operating system's TCP, over IPv4 and IPv6.
///
/// Names are resolved afresh for each connection. A listener takes the first of its name's
/// addresses that this machine has.
#[derive(Clone, Copy, Debug, Default)]
pub struct TcpNetwork;

impl Network for TcpNetwork {
    fn connect<'a>(&'a self, address: &'a Address) -> BoxFuture<'a, io::Result<BoxedStream>> {
        Box::pin(async move {
            let connected = timeout(CONNECT_TIMEOUT, connect_any(address)).await;
            tune(connected.map_err(|_| io::ErrorKind::TimedOut)??)
        })
    }

    fn listen<'a>(&'a self, address: &'a Address) -> BoxFuture<'a, io::Result<Box<dyn Listener>>> {
        Box::pin(async move {
            let mut failure = no_address();
            for candidate in lookup_host((address.host(), address.port())).await? {
                match bind(candidate) {
                    Ok(listener) => return Ok(Box::new(listener) as Box<dyn Listener>),
                    // Moving on would put two servers behind one name and port.
                    Err(error) if error.kind() == io::ErrorKind::AddrInUse => return Err(error),
                    Err(error) => failure = error,
                }
            }
            Err(failure)
        })
    }
}

impl Listener for TcpListener {
    fn accept(&mut self) -> BoxFuture<'_, io::Result<(BoxedStream, SocketAddr)>> {
        Box::pin(async move {
            let (stream, origin) = TcpListener::accept(self).await?;
            Ok((tune(stream)?, origin))
        })
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        TcpListener::local_addr(self)
    }
}

/// Races a name's addresses, so that one which drops packets cannot hide one which works.
async fn connect_any(address: &Address) -> io::Result<TcpStream> {
    let mut candidates = lookup_host((address.host(), address.port())).await?;
    let mut attempts = FuturesUnordered::new();
    let mut failure = no_address();
    loop {
        attempts.extend(candidates.next().map(TcpStream::connect));
        tokio::select! {
            attempt = attempts.next() => match attempt {
                Some(Ok(stream)) => return Ok(stream),
                Some(Err(error)) => failure = error,
                None => return Err(failure),
            },
            () = sleep(CONNECT_STAGGER) => {}
        }
    }
}

fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
    // A restarted node must get its port back while its old connections linger.
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(LISTEN_BACKLOG)
}

fn tune(stream: TcpStream) -> io::Result<BoxedStream> {
    stream.set_nodelay(true)?;
    SockRef::from(&stream).set_tcp_keepalive(&KEEPALIVE)?;
    Ok(Box::new(stream))
}

fn no_address() -> io::Error {
    io::Error::new(io::ErrorKind::NotFound, "the name has no address")
}
