//! Seats, presences and heartbeats.

use futures::FutureExt;
use swarm_api::limits::{MAX_CALLS_IN_FLIGHT, MAX_PRESENCE_IDS};
use swarm_sdk::v1::{self, request::Op};
use swarm_sdk::{Client, Home, Presence, Seat};
use tokio::task::JoinSet;

use crate::node::{Cluster, Stream};
use crate::{change, soon};

async fn open(client: &Client, stream: &mut Stream, id: u64, timeout_ms: u64) -> Presence {
    let presence = Some(v1::Presence { id, timeout_ms, ..Default::default() });
    let agent = Some(v1::Agent { presence, ..Default::default() });
    let opening = client.open_presence(Seat::from_value("seat"), Default::default());
    let (presence, request) =
        tokio::join!(soon(opening), stream.serve(v1::OpenPresenceResponse { agent, lost: None }));
    assert!(matches!(request, Op::OpenPresence(request) if request.seat == "seat"));
    presence.unwrap()
}

/// The id and the presences of the next heartbeat. Other calls are left unanswered.
async fn heartbeat(stream: &mut Stream) -> (u64, Vec<u64>) {
    loop {
        if let (id, Op::Heartbeat(request)) = stream.request().await {
            return (id, request.presence_ids);
        }
    }
}

#[tokio::test]
async fn presences_share_heartbeats_and_end_only_when_the_cluster_says() {
    let cluster = Cluster::new();
    let mut node = cluster.node();
    let (client, mut stream) = cluster.client(&mut node).await;
    let long = open(&client, &mut stream, 1, 3_600_000).await;
    let short = open(&client, &mut stream, 2, 1000).await;
    // More than a whole timeout passes without an answer.
    for _ in 0..6 {
        assert_eq!(heartbeat(&mut stream).await.1, [1, 2]);
    }
    assert!(short.ended().now_or_never().is_none());

    let answering = async {
        loop {
            let (id, _) = heartbeat(&mut stream).await;
            stream.answer(id, v1::HeartbeatResponse { ended: vec![2] });
        }
    };
    tokio::select! {
        () = short.ended() => assert!(long.ended().now_or_never().is_none()),
        () = answering => {}
    }
}

#[tokio::test]
async fn more_presences_than_a_heartbeat_may_name_get_two() {
    let cluster = Cluster::new();
    let mut node = cluster.node();
    let (client, mut stream) = cluster.client(&mut node).await;
    let (count, mut opening) = (MAX_PRESENCE_IDS as u64, JoinSet::new());
    for id in 1..=count {
        let client = client.clone();
        let seat = Seat::from_value(id.to_string());
        opening.spawn(async move { client.open_presence(seat, Default::default()).await });
    }
    for id in 1..=count {
        let presence = Some(v1::Presence { id, timeout_ms: 3_600_000, ..Default::default() });
        let agent = Some(v1::Agent { presence, ..Default::default() });
        stream.serve(v1::OpenPresenceResponse { agent, lost: None }).await;
    }
    let _many = soon(opening.join_all()).await;
    let _last = open(&client, &mut stream, count + 1, 1000).await;
    let sizes = [heartbeat(&mut stream).await.1.len(), heartbeat(&mut stream).await.1.len()];
    assert_eq!(sizes, [MAX_PRESENCE_IDS, 1]);
}

#[tokio::test]
async fn heartbeats_pass_a_full_window() {
    let cluster = Cluster::new();
    let mut node = cluster.node();
    let (client, mut stream) = cluster.client(&mut node).await;
    let _presence = open(&client, &mut stream, 1, 1000).await;
    let calls: Vec<_> = (0..2 * MAX_CALLS_IN_FLIGHT).map(|_| change(&client)).collect();
    let (mut changes, mut beats) = (0, 0);
    while beats < 2 {
        match stream.request().await.1 {
            Op::Heartbeat(_) => beats += 1,
            _ => (changes, beats) = (changes + 1, 0),
        }
    }
    assert!((1..MAX_CALLS_IN_FLIGHT).contains(&changes));
    assert!(calls.iter().all(|call| !call.is_finished()));
}

#[tokio::test]
async fn a_closed_presence_lets_the_connection_go() {
    let cluster = Cluster::new();
    let mut node = cluster.node();
    let (client, mut stream) = cluster.client(&mut node).await;
    let presence = open(&client, &mut stream, 3, 3_600_000).await;
    let (closed, request) =
        tokio::join!(soon(presence.close()), stream.serve(v1::ClosePresenceResponse {}));
    closed.unwrap();
    assert!(matches!(request, Op::ClosePresence(request) if request.presence_id == 3));
    soon(presence.ended()).await;
    drop((presence, client));
    assert_eq!(stream.closed().await, []);
}

#[test]
fn a_seat_passes_to_a_successor_but_not_to_a_rival() {
    let scratch = tempfile::tempdir().unwrap();
    let home = Home::new(scratch.path().join("home"));
    let take = |agent| Seat::take(&home, "example.com/a/../b", agent).unwrap();
    let (first, rival, other) = (take("w/1"), take("W/1"), take("w/2"));
    assert_eq!([&first, &rival, &other].map(Seat::is_held), [true, false, true]);
    let value = first.value().to_owned();
    assert!(rival.value() != value && other.value() != value);
    drop(first);
    assert_eq!(take("w/1").value(), value);
}
