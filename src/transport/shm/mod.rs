//! Shared memory between the processes of one node.

mod board;
mod doorbell;
mod endpoint;
mod layout;
mod node;
mod primitives;
mod ring;
mod seats;

pub use board::{Board, Notice, Stamp};
pub use doorbell::Sleeper;
pub use endpoint::Endpoint;
pub use node::Node;
