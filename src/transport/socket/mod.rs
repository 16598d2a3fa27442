//! Frames to the processes of other nodes and jobs.
//!
//! Two processes have one link per lane, made on first use: over a Unix socket between jobs on one
//! host, and otherwise over TCP or verbs. The switchboard, on a thread of its own, makes and answers the
//! calls, so nothing waits for a peer that computes. Frames never pass through that thread.

mod addresses;
mod call;
mod contact;
mod endpoint;
mod handshake;
mod health;
mod link;
mod mailbox;
mod medium;
mod stream;
mod switchboard;
mod watcher;

pub use addresses::Addresses;
pub use contact::{Contact, Setup, configure};
pub use endpoint::Sockets;
pub use mailbox::Mailbox;
pub use medium::Medium;
pub use switchboard::{
    call_port, close_port, is_listening, listen, open_network, open_port, retire,
};
pub use watcher::wake_when;
