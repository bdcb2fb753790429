//! Why a call failed, and what its caller may conclude.

use std::io;

use crate::{MAX_COMMAND_BYTES, NodeId};

/// A fault after which the node must stop, such as a failed disk or a command that this release
/// cannot read. A command that is merely refused gets an ordinary reply instead.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Fatal(String);

impl Fatal {
    /// Wraps a message for the operator.
    pub fn new(cause: impl ToString) -> Self {
        Self(cause.to_string())
    }
}

impl From<swarm_store::Error> for Fatal {
    fn from(error: swarm_store::Error) -> Self {
        Self::new(error)
    }
}

impl From<Fatal> for io::Error {
    fn from(error: Fatal) -> Self {
        Self::other(error)
    }
}

/// Why a node did not start.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum StartError {
    /// The settings contradict each other.
    #[error("invalid Raft settings: {0}")]
    Config(String),
    /// The storage was first used under another cluster id or node id.
    #[error(
        "this data belongs to node {node_id} of cluster {cluster_id:?}; start it as that node, or \
         use an empty data folder"
    )]
    OtherNode {
        /// The stored cluster id.
        cluster_id: String,
        /// The stored node id.
        node_id: NodeId,
    },
    /// The storage or the machine failed.
    #[error(transparent)]
    Fatal(#[from] Fatal),
}

/// Why a command has no reply. Except with [`Unknown`](Self::Unknown), it was not applied and
/// never will be.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum ProposeError {
    /// The command is longer than [`MAX_COMMAND_BYTES`].
    #[error("the command is larger than {MAX_COMMAND_BYTES} bytes; split it")]
    TooLarge,
    /// The queue is full, or the command waited too long in it.
    #[error("the node is overloaded; retry later")]
    Overloaded,
    /// No leader with a quorum took the command in time.
    #[error("the cluster has no leader with a quorum; check that most of its nodes are running")]
    NoLeader,
    /// This node does not lead in the term that was named.
    #[error("this node is no longer the leader")]
    NotLeader,
    /// The node has stopped.
    #[error("the node has stopped; try another")]
    Stopped,
    /// The command was sent, and may have been applied or be applied later.
    #[error("the leader did not answer, so the command may or may not take effect")]
    Unknown,
}

/// Why a read or a leadership could not be confirmed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum ReadError {
    /// No quorum confirmed a leader in time.
    #[error("the cluster has no leader with a quorum; check that most of its nodes are running")]
    NoLeader,
    /// This node did not catch up with the leader in time.
    #[error("this node lags behind the leader; try another")]
    Lagging,
    /// This node does not lead in the term that was named.
    #[error("this node is no longer the leader")]
    NotLeader,
    /// The node has stopped.
    #[error("the node has stopped; try another")]
    Stopped,
}

/// Why a change of members or leader failed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum AdminError {
    /// The change is wrong or unsafe as things stand, and was not made.
    #[error("{0}")]
    Refused(String),
    /// The change was not confirmed in time. It may yet happen, and repeating it is safe.
    #[error("{0}; the change is not confirmed, and can safely be repeated")]
    Unavailable(String),
}
