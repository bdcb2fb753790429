//! The SDK against scripted gRPC servers, over TLS on loopback.

mod calls;
mod enroll;
mod failover;
mod node;
mod presence;
mod watch;

use std::time::Duration;

use swarm_sdk::v1::{ReleaseRequest, ReleaseResponse};
use swarm_sdk::{Client, Error, ErrorCode, Operation, Result};
use tokio::task::JoinHandle;

/// For calls that are meant to run out of time.
const BRIEF: Duration = Duration::from_millis(300);

/// Fails the test rather than hang.
async fn soon<F: Future>(future: F) -> F::Output {
    tokio::time::timeout(Duration::from_secs(60), future).await.expect("it did not happen")
}

fn spawn<O: Operation>(client: &Client, request: O) -> JoinHandle<Result<O::Response>> {
    let client = client.clone();
    tokio::spawn(async move { soon(client.call(request)).await })
}

fn change(client: &Client) -> JoinHandle<Result<ReleaseResponse>> {
    spawn(client, ReleaseRequest::default())
}

#[track_caller]
fn assert_error(error: &Error, code: ErrorCode, words: &[&str]) {
    assert_eq!(error.code(), code, "{error}");
    for word in words {
        assert!(error.message.contains(word), "{:?} lacks {word:?}", error.message);
    }
}
