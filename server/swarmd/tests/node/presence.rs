//! Heartbeats and expiry.

use std::time::Duration;

use swarm_api::limits::MAX_CALLS_IN_FLIGHT;
use swarm_api::v1::*;
use tokio::time::Instant;

use crate::harness::*;

const TIMEOUT: Duration = Duration::from_secs(3);

async fn open(client: &Client, agent: &str, timeout: Duration) -> u64 {
    let timeout_ms = timeout.as_millis() as u64;
    let request = OpenPresenceRequest { scope: scope(agent), timeout_ms, ..Default::default() };
    client.insist(request).await.unwrap().agent.unwrap().presence.unwrap().id
}

async fn ended(client: &Client, id: u64) -> bool {
    client.insist(HeartbeatRequest { presence_ids: vec![id] }).await.unwrap().ended == [id]
}

async fn present(client: &Client) -> Vec<String> {
    let request = ListAgentsRequest { scope: scope(""), present_only: true, ..Default::default() };
    client.insist(request).await.unwrap().agents.into_iter().map(|agent| agent.name).collect()
}

#[tokio::test]
async fn silence_ends_a_presence_and_heartbeats_skip_the_log() {
    let cluster = Cluster::start(3).await;
    let follower = cluster.follower().await;
    let client = cluster.admin_at(follower);
    let stranger = cluster.principal("eve", Role::Member).await;
    let stranger = Client::new(&stranger, cluster.address(follower));
    let beating = open(&client, "ann", TIMEOUT).await;
    let opened = Instant::now();
    let silent = open(&client, "bob", TIMEOUT).await;
    client.insist(reserve("bob", "a")).await.unwrap();
    let log_length = || cluster.nodes[&follower].status().borrow().last_index;
    let before = log_length();

    until(async || {
        assert!(!ended(&client, beating).await);
        assert!(ended(&stranger, silent).await, "another principal's heartbeat must not count");
        present(&client).await == ["ann"]
    })
    .await;
    assert!(opened.elapsed() >= TIMEOUT);
    assert!(ended(&client, silent).await);
    assert_eq!(client.insist(list_reservations()).await.unwrap().holds, []);
    assert!(log_length() < before + 10);
}

#[tokio::test]
async fn a_new_leader_gives_every_presence_its_full_timeout() {
    let mut cluster = Cluster::start(3).await;
    let (leader, client) = (cluster.leader().await, cluster.admin_at(cluster.follower().await));
    let beating = open(&client, "ann", TIMEOUT).await;
    let silent = open(&client, "bob", TIMEOUT).await;
    assert!(!ended(&client, silent).await);

    let killed = Instant::now();
    cluster.kill(leader);
    until(async || {
        assert!(!ended(&client, beating).await);
        present(&client).await == ["ann"]
    })
    .await;
    assert!(killed.elapsed() >= TIMEOUT);
}

#[tokio::test]
async fn a_leader_without_a_quorum_neither_acknowledges_nor_expires() {
    let mut cluster = Cluster::start(2).await;
    let (leader, follower) = (cluster.leader().await, cluster.follower().await);
    let client = cluster.admin_at(leader);
    let id = open(&client, "ann", TIMEOUT).await;
    cluster.stop(follower).await;

    let cut_off = Instant::now();
    while cut_off.elapsed() <= TIMEOUT {
        let other = HeartbeatRequest { presence_ids: vec![id + 1] };
        assert_eq!(code(client.call(other).await), ErrorCode::Unavailable);
    }
    cluster.restart(follower).await;
    assert_eq!(present(&client).await, ["ann"]);
    until(async || present(&client).await.is_empty()).await;
    assert!(cut_off.elapsed() >= 2 * TIMEOUT);
}

#[tokio::test]
async fn a_full_stream_refuses_calls_but_not_heartbeats() {
    let mut cluster = Cluster::start(2).await;
    let (leader, follower) = (cluster.leader().await, cluster.follower().await);
    let mut session = cluster.admin_at(leader).session(&[1; 16]).await;
    session.call(1, ListProjectsRequest {}).await.unwrap();
    // Without a quorum, every read that is taken in stays under way.
    cluster.stop(follower).await;
    let last = MAX_CALLS_IN_FLIGHT as u64 + 2;
    let reads = (2..=last).map(|id| call(id, ListProjectsRequest {}));
    session.start(reads.chain([call(last + 1, HeartbeatRequest::default())]));

    assert_eq!(session.response(last).await.error().unwrap().code(), ErrorCode::Overloaded);
    for _ in 0..=MAX_CALLS_IN_FLIGHT {
        let Some(answer::Kind::Response(response)) = session.answer().await.kind else { panic!() };
        assert_eq!(response.error().unwrap().code(), ErrorCode::Unavailable);
    }
}

#[tokio::test]
async fn readers_of_output_cannot_crowd_out_a_followers_heartbeats() {
    let cluster = Cluster::start(2).await;
    let client = cluster.admin_at(cluster.follower().await);
    let cell = client.insist(create_cell("quiet")).await.unwrap().cell.unwrap().id;
    let read = ReadOutputRequest { scope: scope(""), cell, wait_ms: 30_000, ..Default::default() };
    let mut readers = client.session(&[1; 16]).await;
    // More than one connection has streams.
    readers.start((1..=4200).map(|id| call(id, read.clone())));
    let Some(answer::Kind::Response(first)) = readers.answer().await.kind else { panic!() };
    assert_eq!(first.error().map(Error::code), Some(ErrorCode::Overloaded));
    client.insist(HeartbeatRequest::default()).await.unwrap();
}
