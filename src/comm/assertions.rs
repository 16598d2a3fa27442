//! What a program promises, through info keys, about its use of a communicator.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::info::Info;
use crate::sync::Shared;

const KEYS: [&str; 5] = [
    "mpi_assert_no_any_tag",
    "mpi_assert_no_any_source",
    "mpi_assert_exact_length",
    "mpi_assert_allow_overtaking",
    "mpi_assert_strict_persistent_collective_ordering",
];

#[derive(Default)]
pub struct Assertions([AtomicBool; KEYS.len()]);

impl Assertions {
    pub fn of(info: Option<&Shared<Info>>) -> Self {
        let assertions = Self::default();
        info.inspect(|info| assertions.update(info));
        assertions
    }

    /// Like any hint, one that is not understood is ignored.
    pub fn update(&self, info: &Info) {
        for (key, asserted) in KEYS.iter().zip(&self.0) {
            if let Some(Ok(value)) = info.hint(key).map(|value| value.parse()) {
                asserted.store(value, Relaxed);
            }
        }
    }

    pub fn to_info(&self) -> Info {
        let info = Info::default();
        for (&key, asserted) in KEYS.iter().zip(&self.0) {
            info.set(key, asserted.load(Relaxed).to_string());
        }
        info
    }
}
