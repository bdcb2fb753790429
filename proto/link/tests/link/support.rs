//! Identities, and a real gRPC server that reports who called it.

use std::sync::Arc;
use std::time::Duration;

use swarm_link::{
    Address, CertError, Clock, ConnectError, Fingerprint, Identity, Link, Listener, Network, Peer,
    PendingClient, PendingNode, TcpNetwork, connect_pinned, server_builder,
};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::Channel;
use tonic::{Request, Status};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;

/// A clock that stands still, at this time since the epoch.
#[derive(Clone, Copy)]
pub struct At(pub Duration);

impl Clock for At {
    fn wall_ms(&self) -> u64 {
        self.0.as_millis().try_into().unwrap()
    }
}

/// So far from the real time that any use of the system's clock fails the tests.
pub const NOW: At = At(Duration::from_secs(4_000_000_000));

pub fn address(text: &str) -> Address {
    text.parse().unwrap()
}

pub fn founder() -> Identity {
    Identity::found(1, &address("first.invalid:1"), &NOW).unwrap()
}

pub fn client(by: &Identity, name: &str) -> Identity {
    client_at(by, name, NOW)
}

pub fn client_at(by: &Identity, name: &str, time: At) -> Identity {
    let pending = PendingClient::generate().unwrap();
    let chain = by.issuer().unwrap().sign_client(pending.request(), name, &time).unwrap();
    pending.finish(&chain, by.root_sha256()).unwrap()
}

pub fn node(by: &Identity, id: u64) -> Result<Identity, CertError> {
    let pending = PendingNode::generate()?;
    let (node, issuer) = (pending.node_request(), pending.issuer_request());
    let chains = by.issuer().unwrap().sign_node(node, issuer, id, &address("[::1]:1"), &NOW)?;
    pending.finish(&chains, by.root_sha256())
}

pub fn link(identity: &Identity) -> Link {
    link_at(identity, NOW)
}

pub fn link_at(identity: &Identity, time: At) -> Link {
    Link::new(identity.clone(), Arc::new(TcpNetwork), Arc::new(time)).unwrap()
}

pub fn as_client(identity: &Identity) -> Peer {
    Peer::Client {
        name: identity.name().into(),
        key_sha256: identity.key_sha256(),
        delegation: None,
    }
}

pub async fn listen() -> Box<dyn Listener> {
    TcpNetwork.listen(&address("127.0.0.1:0")).await.unwrap()
}

pub async fn pinned(server: &Server, pin: Fingerprint) -> Result<Channel, ConnectError> {
    connect_pinned(&server.address, pin, Arc::new(TcpNetwork), Arc::new(NOW)).await
}

pub async fn call(channel: &Channel) -> Result<(), Status> {
    HealthClient::new(channel.clone()).check(HealthCheckRequest::default()).await.map(drop)
}

pub struct Server {
    pub address: Address,
    last_caller: watch::Receiver<Option<Peer>>,
    task: JoinHandle<()>,
}

impl Server {
    pub async fn start(link: Link) -> Self {
        Self::on(link, listen().await)
    }

    pub fn on(link: Link, listener: Box<dyn Listener>) -> Self {
        let address = listener.local_addr().unwrap().into();
        let (caller, last_caller) = watch::channel(None);
        let (_, health) = tonic_health::server::health_reporter();
        let service = InterceptedService::new(health, move |request: Request<()>| {
            caller.send_replace(Some(Peer::of(&request)));
            Ok(request)
        });
        let serving =
            server_builder().add_service(service).serve_with_incoming(link.incoming(listener));
        Self { address, last_caller, task: tokio::spawn(async { serving.await.unwrap() }) }
    }

    /// Who the server takes the owner of `channel` for.
    pub async fn sees_on(&self, channel: &Channel) -> Peer {
        call(channel).await.unwrap();
        self.last_caller.borrow().clone().unwrap()
    }

    pub async fn sees(&self, identity: &Identity) -> Peer {
        self.sees_on(&link(identity).connect(&self.address).await.unwrap()).await
    }

    /// The failure to connect, which eager and lazy channels must report alike.
    pub async fn failure(&self, link: Link) -> ConnectError {
        let eager = link.connect(&self.address).await.unwrap_err();
        let status = call(&link.channel(&self.address)).await.unwrap_err();
        assert_eq!(status.code(), tonic::Code::Unavailable);
        assert_eq!(ConnectError::find(&status).unwrap().to_string(), eager.to_string());
        eager
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
    }
}

#[track_caller]
pub fn assert_says(error: impl ToString, words: &str) {
    let text = error.to_string();
    assert!(text.contains(words), "{text:?} lacks {words:?}");
}
