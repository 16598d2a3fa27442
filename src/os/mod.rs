//! System calls and what the machine offers.

pub mod copy;
pub mod cpus;
pub mod foreign;
pub mod handover;
pub mod library;
pub mod memory;
pub mod yielding;
