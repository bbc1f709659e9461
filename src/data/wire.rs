//! Values as bytes for another process of the same build. No other build could read them.

use serde::de::{DeserializeOwned, Error as _};
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Batch, Vector, decode_batch};
use crate::{Error, Result};

pub(crate) fn pack(value: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_allocvec(value).map_err(|cause| Error::internal(format!("cannot send: {cause}")))
}

pub(crate) fn unpack<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(|cause| Error::internal(format!("cannot receive: {cause}")))
}

impl Batch {
    /// An Arrow IPC stream.
    pub fn into_bytes(self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.encode_into(&mut bytes)?;
        Ok(bytes)
    }

    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self> {
        Ok(decode_batch(bytes)?.into())
    }
}

impl Serialize for Batch {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.clone().into_bytes().map_err(S::Error::custom)?)
    }
}

impl<'de> Deserialize<'de> for Batch {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_bytes(<&[u8]>::deserialize(deserializer)?.to_vec()).map_err(D::Error::custom)
    }
}

/// Only a constant is ever sent.
impl Serialize for Vector {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Batch::new(vec![self.array.clone()], 1).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Vector {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let array = Batch::deserialize(deserializer)?.columns.pop();
        array.map(Self::constant).ok_or_else(|| D::Error::custom("a constant has no value"))
    }
}
