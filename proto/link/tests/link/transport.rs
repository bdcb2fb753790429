//! Peers that are absent, stalled or frozen, and listeners that fail.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use futures::StreamExt;
use futures::future::BoxFuture;
use swarm_link::{
    Address, BoxedStream, ConnectError, Listener, MAX_ANONYMOUS_CONNECTIONS, MAX_HANDSHAKES,
    Network, Peer, TcpNetwork, connect_pinned,
};
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional, duplex};
use tokio::net::TcpSocket;
use tokio::sync::mpsc;
use tonic::Code;

use crate::support::*;

/// Hands out what it is sent.
struct Scripted(mpsc::Receiver<io::Result<BoxedStream>>);

impl Listener for Scripted {
    fn accept(&mut self) -> BoxFuture<'_, io::Result<(BoxedStream, SocketAddr)>> {
        Box::pin(async { Ok((self.0.recv().await.unwrap()?, self.local_addr()?)) })
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        Ok(([127, 0, 0, 1], 0).into())
    }
}

#[tokio::test]
async fn a_lazy_channel_connects_once_the_server_is_there() {
    // Bound but not listening, so that no other test can take the port.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let (first, address) = (founder(), Address::from(socket.local_addr().unwrap()));
    assert!(link(&first).connect(&address).await.unwrap_err().is_unreachable());
    let channel = link(&first).channel(&address);
    assert!(ConnectError::find(&call(&channel).await.unwrap_err()).unwrap().is_unreachable());

    let server = Server::on(link(&first), Box::new(socket.listen(8).unwrap()));
    assert_eq!(server.sees_on(&channel).await, Peer::Node { id: 1 });
}

#[tokio::test]
async fn names_resolve_and_a_taken_port_is_an_error() {
    let (first, name) = (founder(), address("localhost:0"));
    let server = Server::on(link(&first), TcpNetwork.listen(&name).await.unwrap());
    let name = name.with_port(server.address.port());
    call(&link(&first).channel(&name)).await.unwrap();
    assert_eq!(TcpNetwork.listen(&name).await.err().unwrap().kind(), io::ErrorKind::AddrInUse);
}

#[tokio::test]
async fn plaintext_and_stalled_clients_are_dropped_and_delay_nobody() {
    let first = founder();
    let server = Server::start(link(&first)).await;
    let mut stalled = TcpNetwork.connect(&server.address).await.unwrap();
    let mut plain = TcpNetwork.connect(&server.address).await.unwrap();
    plain.write_all(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n").await.unwrap();
    const TLS_ALERT: u8 = 21;
    assert_eq!(plain.read_u8().await.unwrap(), TLS_ALERT);

    assert_eq!(server.sees(&first).await, Peer::Node { id: 1 });
    assert!(futures::poll!(Box::pin(stalled.read_u8())).is_pending());
    assert_eq!(stalled.read(&mut [0]).await.unwrap(), 0);
}

#[tokio::test]
async fn handshakes_are_bounded_and_accept_errors_are_survived() {
    let (arrivals, listener) = mpsc::channel(1);
    let _server = Server::on(link(&founder()), Box::new(Scripted(listener)));
    arrivals.send(Err(io::Error::other("too many open files"))).await.unwrap();
    let mut clients = Vec::new();
    for _ in 0..=MAX_HANDSHAKES {
        let (ours, theirs) = duplex(64);
        clients.push(ours);
        arrivals.send(Ok(Box::new(theirs))).await.unwrap();
    }
    // The last arrival is taken only once an earlier one has timed out and been closed.
    drop(arrivals.reserve().await.unwrap());
    assert!(clients[0].write_u8(0).await.is_err());
}

#[tokio::test]
async fn one_stranger_too_many_closes_the_oldest() {
    let (first, listener) = (founder(), listen().await);
    let address = Address::from(listener.local_addr().unwrap());
    let mut incoming = link(&first).incoming(listener);
    let mut open = Vec::new();
    for _ in 0..=MAX_ANONYMOUS_CONNECTIONS {
        let (network, clock) = (Arc::new(TcpNetwork), Arc::new(NOW));
        // It waits for a greeting that never comes, and so stays open.
        let mut dialling = Box::pin(connect_pinned(&address, first.root_sha256(), network, clock));
        tokio::select! {
            accepted = incoming.next() => open.push((accepted.unwrap().unwrap(), dialling)),
            result = &mut dialling => panic!("{result:?}"),
        }
    }
    assert_eq!(open[0].0.read_u8().await.unwrap_err().kind(), io::ErrorKind::ConnectionAborted);
    assert!(futures::poll!(Box::pin(open[1].0.read_u8())).is_pending());
}

#[tokio::test]
async fn a_silent_server_is_unreachable() {
    let listener = listen().await;
    let error = link(&founder()).connect(&listener.local_addr().unwrap().into()).await.unwrap_err();
    assert!(error.is_unreachable());
    assert_says(error, "timed out");
}

#[tokio::test]
async fn a_call_to_a_frozen_server_fails() {
    let first = founder();
    let server = Server::start(link(&first)).await;
    let mut relay = listen().await;
    let channel = link(&first).channel(&relay.local_addr().unwrap().into());
    let accept = async { relay.accept().await.unwrap().0 };
    let mut first_call = Box::pin(call(&channel));
    let mut near = tokio::select! {
        near = accept => near,
        result = &mut first_call => panic!("answered without a server: {result:?}"),
    };
    let mut far = TcpNetwork.connect(&server.address).await.unwrap();
    tokio::select! {
        result = copy_bidirectional(&mut near, &mut far) => panic!("the relay ended: {result:?}"),
        result = first_call => result.unwrap(),
    }

    // Both sockets stay open, but nothing is relayed any more.
    let status = call(&channel).await.unwrap_err();
    assert_eq!(status.code(), Code::Unavailable, "{status:?}");
    assert!(ConnectError::find(&status).is_none(), "the request may have been sent");
}
