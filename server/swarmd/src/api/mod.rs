//! What the node serves over gRPC.

mod calls;
mod codec;
mod router;
mod session;
mod sever;
mod unary;

pub use calls::unknown_call;
pub use router::serve;
