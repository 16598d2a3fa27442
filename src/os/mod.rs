//! System calls and what the machine offers.

pub mod cpus;
