//! Secrets, and proofs of knowing them that do not give them away.

use std::io;

use siphasher::sip128::SipHasher24;

use super::handover::random_name;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Secret(pub u128);

impl Secret {
    pub fn random() -> io::Result<Self> {
        random_name().map(Self)
    }

    /// From text that only the right processes know.
    pub fn within(text: &str) -> Self {
        Self(Self(0).sign(text))
    }

    pub fn sign(self, message: impl AsRef<[u8]>) -> u128 {
        let hash = SipHasher24::new_with_key(&self.0.to_le_bytes()).hash(message.as_ref());
        // Its `as_u128` depends on the machine's byte order.
        u128::from(hash.h2) << 64 | u128::from(hash.h1)
    }
}
