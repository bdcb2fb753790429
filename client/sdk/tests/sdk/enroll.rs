//! Invites, enrolment and profiles.

use std::fs;
use std::time::Duration;

use sha2::{Digest, Sha256};
use swarm_sdk::v1::{self, InviteCode, request::Op};
use swarm_sdk::{Address, Client, Error, ErrorCode, Home, Options, enroll};
use tempfile::TempDir;

use crate::node::{CLUSTER_ID, Cluster, Port};
use crate::{assert_error, soon};

fn home() -> (TempDir, Home) {
    let scratch = tempfile::tempdir().unwrap();
    let home = Home::new(scratch.path().join("home"));
    (scratch, home)
}

fn invite(cluster: &Cluster, secret: u8, addresses: &[&Address]) -> InviteCode {
    InviteCode {
        addresses: addresses.iter().map(|address| address.to_string()).collect(),
        root_sha256: cluster.0.root_sha256().as_bytes().to_vec(),
        secret: vec![secret; InviteCode::SECRET_BYTES],
    }
}

#[tokio::test]
async fn an_invite_keeps_its_secret_and_lists_the_oldest_node_first() {
    let cluster = Cluster::new();
    let mut node = cluster.node();
    let (client, mut stream) = cluster.client(&mut node).await;
    let serving = async {
        let node = |id| v1::Node { id, address: format!("127.0.0.1:{id}"), ..Default::default() };
        let nodes = vec![node(10), node(2)];
        stream.serve(v1::GetClusterResponse { nodes, ..Default::default() }).await;
        stream.serve(v1::CreateInviteResponse::default()).await
    };
    let inviting = client.invite(v1::Admission::default(), 3, Duration::from_secs(60));
    let (Ok(code), Op::CreateInvite(request)) = tokio::join!(soon(inviting), serving) else {
        panic!()
    };
    assert_eq!(code.addresses, ["127.0.0.1:2", "127.0.0.1:10"]);
    assert_eq!(code.root_sha256, cluster.0.root_sha256().as_bytes());
    assert_eq!(request.secret_sha256, Sha256::digest(&code.secret).to_vec());
    assert_eq!((request.uses, request.ttl_ms), (3, 60_000));
    assert_eq!(code.to_string().parse(), Ok(code));
}

#[tokio::test]
async fn enrolment_outlasts_a_dead_node_and_a_lost_answer_and_can_be_repeated() {
    let ((_scratch, home), cluster, dead) = (home(), Cluster::new(), Port::new());
    let node = cluster.node();
    node.script.lock().lost_enrolments = 1;
    let invite = invite(&cluster, 1, &[&dead.address, &node.address]);
    assert_eq!(home.default_profile(), Ok(None));

    let profile = enroll(&home, &invite, "ann").await.unwrap();
    assert_eq!((&*profile.principal, &profile.addresses[0]), ("ann", &node.address));
    assert_eq!(enroll(&home, &invite, "ann").await.as_ref(), Ok(&profile));
    let tries = node.script.lock().enrolments.clone();
    assert!(tries.len() == 2 && tries[0] == tries[1]);

    assert_eq!(home.default_profile(), Ok(Some(profile.clone())));
    assert_eq!(home.profiles(), Ok(vec![profile]));
    assert_eq!(home.profile(&format!("../clusters/{CLUSTER_ID}")), Ok(None));
    home.remove(CLUSTER_ID).unwrap();
    assert_eq!(home.default_profile(), Ok(None));
}

#[tokio::test]
async fn joining_again_destroys_nothing() {
    let ((_scratch, home), cluster, dead) = (home(), Cluster::new(), Port::new());
    let node = cluster.node();
    let first = enroll(&home, &invite(&cluster, 1, &[&node.address]), "ann").await.unwrap();

    let spent = Error::new(ErrorCode::PermissionDenied, "the invite is used up");
    node.script.lock().refusal = Some(spent.clone());
    let again = invite(&cluster, 2, &[&node.address]);
    assert_eq!(enroll(&home, &again, "bob").await, Err(spent));
    let error = enroll(&home, &invite(&cluster, 2, &[&dead.address]), "bob").await.unwrap_err();
    assert_error(&error, ErrorCode::Unavailable, &[&dead.address.to_string()]);
    let error = enroll(&home, &invite(&Cluster::new(), 2, &[&node.address]), "bob").await;
    assert_error(&error.unwrap_err(), ErrorCode::FailedPrecondition, &["another cluster"]);
    assert_eq!(home.profile(CLUSTER_ID), Ok(Some(first.clone())));

    node.script.lock().refusal = None;
    enroll(&home, &again, "bob").await.unwrap();
    let old = Client::connect(&first, Options::patient()).await.unwrap();
    assert_eq!(old.principal(), "ann");
    first.save_addresses(&[dead.address]).unwrap();
    assert_eq!(home.default_profile().unwrap().unwrap().principal, "bob");
}

#[tokio::test]
async fn a_profile_follows_the_clusters_addresses_and_keeps_what_it_does_not_know() {
    let ((_scratch, home), cluster) = (home(), Cluster::new());
    let (node, removed, added) = (cluster.node(), Port::new(), Port::new());
    enroll(&home, &invite(&cluster, 1, &[&removed.address, &node.address]), "ann").await.unwrap();
    let file = home.path().join("clusters").join(CLUSTER_ID).join("profile.toml");
    let edited = format!("\u{feff}{}later = 1", fs::read_to_string(&file).unwrap());
    fs::write(&file, edited.replace('\n', "\r\n")).unwrap();

    node.follow(Some(&node.address), &[&added.address, &node.address]);
    let profile = home.default_profile().unwrap().unwrap();
    Client::connect(&profile, Options::patient()).await.unwrap().flush().await;
    let addresses = home.default_profile().unwrap().unwrap().addresses;
    assert_eq!(addresses, [node.address.clone(), added.address]);
    assert!(fs::read_to_string(&file).unwrap().contains("later = 1"));

    fs::write(&file, "addresses = [").unwrap();
    let error = home.default_profile().unwrap_err();
    assert_error(&error, ErrorCode::FailedPrecondition, &["profile.toml", "line 1"]);
}
