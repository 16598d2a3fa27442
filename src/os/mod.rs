//! System calls and what the machine offers.

pub mod background;
pub mod copy;
pub mod cpus;
pub mod foreign;
pub mod handover;
pub mod library;
pub mod local;
pub mod memory;
mod notice;
pub mod secret;
pub mod status;
pub mod watch;
pub mod yielding;
