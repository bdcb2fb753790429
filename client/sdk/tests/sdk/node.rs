//! A node that hands each stream to the test, which then plays the cluster's part.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::Arc;

use parking_lot::Mutex;
use swarm_link::{
    Clock, Identity, Link, PendingClient, SigningRequest, SystemClock, TcpNetwork, server_builder,
};
use swarm_sdk::v1::{
    Answer, Call, EnrollRequest, EnrollResponse, ListProjectsResponse, Request, Response,
    SessionRequest, SessionResponse, Topology, answer, call, request::Op,
};
use swarm_sdk::{Address, Client, Error, ErrorCode, Options, Result};
use tokio::net::{TcpListener, TcpSocket};
use tokio::runtime::{self, Runtime};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::server::Grpc;
use tonic::{Status, Streaming, body::Body};
use tonic_prost::ProstCodec;
use tower::service_fn;

use crate::soon;

pub const CLUSTER_ID: &str = "c1";

type Responses = UnboundedSender<std::result::Result<SessionResponse, Status>>;

/// A loopback port that refuses connections, and that no other program can take meanwhile.
pub struct Port {
    pub address: Address,
    socket: TcpSocket,
}

impl Port {
    pub fn new() -> Self {
        let socket = bind("127.0.0.1:0".parse().unwrap());
        Self { address: socket.local_addr().unwrap().into(), socket }
    }

    /// Left unread, the listener is a frozen node: connections open, and then nothing happens.
    pub fn listen(&self) -> TcpListener {
        bind(self.socket.local_addr().unwrap()).listen(128).unwrap()
    }
}

fn bind(address: std::net::SocketAddr) -> TcpSocket {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_reuseport(true).unwrap();
    socket.bind(address).unwrap();
    socket
}

pub struct Cluster(pub Identity);

impl Cluster {
    pub fn new() -> Self {
        Self(Identity::found(1, &"127.0.0.1:1".parse().unwrap(), &SystemClock).unwrap())
    }

    /// A node that takes itself for the leader.
    pub fn node(&self) -> Node {
        self.node_at(Port::new())
    }

    pub fn node_at(&self, port: Port) -> Node {
        let runtime = runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
        let (runtime, (accepted, streams)) = (runtime.unwrap(), unbounded_channel());
        let script = Arc::new(Mutex::new(Script::default()));
        let link = Link::new(self.0.clone(), Arc::new(TcpNetwork), Arc::new(SystemClock)).unwrap();
        let server = Server { identity: self.0.clone(), script: script.clone(), accepted };
        let listener = {
            let _inside = runtime.enter();
            port.listen()
        };
        let service = service_fn(move |request| server.clone().serve(request));
        let incoming = link.incoming(Box::new(listener));
        runtime.spawn(server_builder().serve_with_incoming(service, incoming));
        let address = port.address.clone();
        let node = Node { address, script, streams, runtime: Some(runtime), _port: port };
        node.follow(Some(&node.address), &[&node.address]);
        node
    }

    pub async fn connect(&self, addresses: &[&Address], options: Options) -> Result<Client> {
        let addresses = addresses.iter().copied().cloned().collect();
        soon(Client::connect_as(self.identity(&SystemClock), addresses, options)).await
    }

    /// A principal whose certificate was issued at the clock's time.
    pub fn identity(&self, clock: &dyn Clock) -> Identity {
        let key = PendingClient::generate().unwrap();
        let chain = self.0.issuer().unwrap().sign_client(key.request(), "ann", clock);
        key.finish(&chain.unwrap(), self.0.root_sha256()).unwrap()
    }

    /// A patient client of `node`, with its stream. The node is then the one it tries first.
    pub async fn client(&self, node: &mut Node) -> (Client, Stream) {
        let client = self.connect(&[&node.address], Options::patient()).await.unwrap();
        (client.scoped("shop", ""), node.accept().await)
    }

    /// Two nodes that know each other, and that each claim to lead.
    pub fn pair(&self) -> (Node, Node) {
        let (a, b) = (self.node(), self.node());
        for node in [&a, &b] {
            node.follow(Some(&node.address), &[&a.address, &b.address]);
        }
        (a, b)
    }
}

#[derive(Default)]
pub struct Script {
    pub topology: Topology,
    /// What every new stream and enrolment is refused with.
    pub refusal: Option<Error>,
    /// It ignores probes, which it otherwise answers without troubling the test.
    pub mute: bool,
    /// How many enrolments lose their answer.
    pub lost_enrolments: usize,
    pub enrolments: Vec<EnrollRequest>,
}

pub struct Node {
    pub address: Address,
    pub script: Arc<Mutex<Script>>,
    streams: UnboundedReceiver<Stream>,
    runtime: Option<Runtime>,
    _port: Port,
}

impl Node {
    /// Sets what new streams are told.
    pub fn follow(&self, leader: Option<&Address>, all: &[&Address]) -> Topology {
        let topology = Topology {
            leader_address: leader.map(Address::to_string).unwrap_or_default(),
            addresses: all.iter().map(|address| address.to_string()).collect(),
            ..Topology::default()
        };
        self.script.lock().topology = topology.clone();
        topology
    }

    pub async fn accept(&mut self) -> Stream {
        soon(self.streams.recv()).await.unwrap()
    }

    pub fn was_dialled(&self) -> bool {
        !self.streams.is_empty()
    }

    /// Drops its sockets without a word.
    pub fn kill(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.kill();
    }
}

#[derive(Clone)]
struct Server {
    identity: Identity,
    script: Arc<Mutex<Script>>,
    accepted: UnboundedSender<Stream>,
}

impl Server {
    async fn serve(
        self,
        request: http::Request<Body>,
    ) -> std::result::Result<http::Response<Body>, Infallible> {
        if let Some(refusal) = self.script.lock().refusal.clone() {
            return Ok(Status::from(refusal).into_http());
        }
        Ok(match request.uri().path() {
            "/swarm.v1.SwarmService/Session" => {
                let open = service_fn(|request: tonic::Request<_>| {
                    std::future::ready(Ok(self.open(request.into_inner()).into()))
                });
                Grpc::new(ProstCodec::default()).streaming(open, request).await
            }
            "/swarm.v1.SwarmService/Enroll" => {
                let enroll = service_fn(|request: tonic::Request<_>| {
                    let response = self.enroll(request.into_inner());
                    std::future::ready(response.map(Into::into).map_err(Status::from))
                });
                Grpc::new(ProstCodec::default()).unary(enroll, request).await
            }
            other => panic!("{other} was called"),
        })
    }

    fn open(
        &self,
        requests: Streaming<SessionRequest>,
    ) -> UnboundedReceiverStream<std::result::Result<SessionResponse, Status>> {
        let ((responses, outgoing), (forward, frames)) = (unbounded_channel(), unbounded_channel());
        tokio::spawn(pump(requests, forward, responses.clone(), self.script.clone()));
        let stream = Stream { frames, responses, calls: VecDeque::new(), seen: Seen::default() };
        stream.announce(self.script.lock().topology.clone());
        let _ = self.accepted.send(stream);
        UnboundedReceiverStream::new(outgoing)
    }

    fn enroll(&self, request: EnrollRequest) -> Result<EnrollResponse> {
        let mut script = self.script.lock();
        script.enrolments.push(request.clone());
        if script.enrolments.len() <= script.lost_enrolments {
            return Err(Error::new(ErrorCode::OutcomeUnknown, "the leader changed"));
        }
        let key = SigningRequest::from_pem(&request.signing_request).unwrap();
        let chain =
            self.identity.issuer().unwrap().sign_client(&key, &request.principal, &SystemClock);
        Ok(EnrollResponse {
            certificate_chain: chain.unwrap(),
            cluster_id: CLUSTER_ID.into(),
            addresses: script.topology.addresses.clone(),
            ..EnrollResponse::default()
        })
    }
}

async fn pump(
    mut requests: Streaming<SessionRequest>,
    forward: UnboundedSender<SessionRequest>,
    responses: Responses,
    script: Arc<Mutex<Script>>,
) {
    let is_probe = |call: &mut Call| {
        matches!(call.kind, Some(call::Kind::Request(Request { op: Some(Op::ListProjects(_)) })))
    };
    while let Ok(Some(mut frame)) = requests.message().await {
        for probe in frame.calls.extract_if(.., is_probe).filter(|_| !script.lock().mute) {
            send(
                &responses,
                probe.id,
                answer::Kind::Response(ListProjectsResponse::default().into()),
            );
        }
        let _ = forward.send(frame);
    }
}

fn send(responses: &Responses, id: u64, kind: answer::Kind) {
    let answers = vec![Answer { id, kind: Some(kind) }];
    let _ = responses.send(Ok(SessionResponse { answers, topology: None }));
}

/// What the frames read so far have said, apart from their calls.
#[derive(Default)]
pub struct Seen {
    pub client_id: Vec<u8>,
    pub settled_below: u64,
    pub cancels: Vec<u64>,
    pub largest_batch: usize,
}

pub struct Stream {
    frames: UnboundedReceiver<SessionRequest>,
    responses: Responses,
    calls: VecDeque<Call>,
    pub seen: Seen,
}

impl Stream {
    /// False once the client has closed the stream.
    async fn read(&mut self) -> bool {
        let Some(frame) = soon(self.frames.recv()).await else { return false };
        self.seen.client_id.extend(frame.client_id);
        self.seen.settled_below = frame.settled_below;
        self.seen.cancels.extend(frame.cancels);
        self.seen.largest_batch = self.seen.largest_batch.max(frame.calls.len());
        self.calls.extend(frame.calls);
        true
    }

    pub async fn call(&mut self) -> Call {
        while self.calls.is_empty() {
            assert!(self.read().await, "the stream was closed");
        }
        self.calls.pop_front().unwrap()
    }

    pub async fn request(&mut self) -> (u64, Op) {
        match self.call().await {
            Call { id, kind: Some(call::Kind::Request(Request { op: Some(op) })), .. } => (id, op),
            other => panic!("{other:?}"),
        }
    }

    /// Answers the next request, and returns it.
    pub async fn serve(&mut self, response: impl Into<Response>) -> Op {
        let (id, op) = self.request().await;
        self.answer(id, response);
        op
    }

    pub async fn cancelled(&mut self, id: u64) {
        while !self.seen.cancels.contains(&id) {
            assert!(self.read().await, "the stream was closed");
        }
    }

    /// Waits for the client to close the stream, and returns the calls not yet taken.
    pub async fn closed(&mut self) -> Vec<Call> {
        while self.read().await {}
        self.calls.drain(..).collect()
    }

    pub fn answer(&self, id: u64, response: impl Into<Response>) {
        self.send(id, answer::Kind::Response(response.into()));
    }

    pub fn send(&self, id: u64, kind: answer::Kind) {
        send(&self.responses, id, kind);
    }

    pub fn announce(&self, topology: Topology) {
        let _ =
            self.responses.send(Ok(SessionResponse { answers: vec![], topology: Some(topology) }));
    }

    pub fn end(&self, code: ErrorCode) {
        let _ = self.responses.send(Err(Error::new(code, "the stream is over").into()));
    }
}
