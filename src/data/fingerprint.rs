//! A name for something that was computed, made from all that went into it.

use std::hash::{BuildHasher, RandomState};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::wire::pack;
use crate::Result;

/// It has enough bits that two things never share one by chance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Fingerprint([u8; 16]);

impl Fingerprint {
    pub fn of_bytes(bytes: &[u8]) -> Self {
        let digest = Sha256::digest(bytes);
        Self(std::array::from_fn(|at| digest[at]))
    }

    pub fn of(value: &impl Serialize) -> Result<Self> {
        Ok(Self::of_bytes(&pack(value)?))
    }

    /// One that nothing else has, in any process.
    pub fn unique() -> Self {
        let halves = [0, 1].map(|half| RandomState::new().hash_one(half).to_le_bytes());
        Self::of_bytes(halves.as_flattened())
    }

    /// That of what is made from both.
    pub fn and(self, other: Self) -> Self {
        Self::of_bytes([self.0, other.0].as_flattened())
    }

    pub fn short(self) -> u64 {
        u128::from_be_bytes(self.0) as u64
    }

    /// Good for the name of a file.
    pub fn to_hex(self) -> String {
        format!("{:032x}", u128::from_be_bytes(self.0))
    }
}
