//! What it takes to send a plan to another process of the same version.
//!
//! Most of a plan derives serde. A function goes by its name and a constant as Arrow. A scan's
//! source stays behind, and the receiver gives it one of its own. This form is never stored.

use std::sync::Arc;

use serde::de::Error as _;
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{FunctionRef, Series, TableSource};
use crate::functions::aggregate::{AGGREGATES, Factory};
use crate::functions::scalar::{CustomScalar, SCALARS};
use crate::functions::window::{WINDOWS, WindowKernel};
use crate::functions::{Kernel, Registry};

pub(crate) trait Registered: Sized + 'static {
    fn registry() -> &'static Registry<Self>;
}

impl Registered for Kernel {
    fn registry() -> &'static Registry<Self> {
        &SCALARS
    }
}

impl Registered for Factory {
    fn registry() -> &'static Registry<Self> {
        &AGGREGATES
    }
}

impl Registered for WindowKernel {
    fn registry() -> &'static Registry<Self> {
        &WINDOWS
    }
}

impl<K> Serialize for FunctionRef<K> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.function.name, self.overload).serialize(serializer)
    }
}

impl<'de, K: Registered> Deserialize<'de> for FunctionRef<K> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (name, overload) = <(String, usize)>::deserialize(deserializer)?;
        let function = K::registry().find(&name).filter(|own| overload < own.overloads.len());
        Ok(Self {
            function: function.ok_or_else(|| D::Error::custom("unknown function"))?,
            overload,
        })
    }
}

impl Serialize for CustomScalar {
    fn serialize<S: Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
        Err(S::Error::custom("a closure cannot be sent"))
    }
}

impl<'de> Deserialize<'de> for CustomScalar {
    fn deserialize<D: Deserializer<'de>>(_: D) -> Result<Self, D::Error> {
        Err(D::Error::custom("a closure cannot be sent"))
    }
}

/// What a scan has when it arrives.
pub(crate) fn no_source() -> Arc<dyn TableSource> {
    Arc::new(Series::empty())
}
