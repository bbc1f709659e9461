//! Functions, operators and casts. Each function keeps its signature, doc line and kernel together.
//!
//! The registries are `scalar`, `aggregate` and `window`.
//! The binder picks an overload by its `signature`, at the least cost in implicit conversions
//! (`coercion`), and converts the arguments with `cast`. A scalar kernel then gets a `call` for
//! each batch.
//!
//! Kernels share `calendar` for dates and times, `json` for JSON text, `key` for comparing values
//! of any type, `quotient` for dividing with one rounding, and `percent` for URL escapes. `typed`
//! converts between arrays and Rust values, for the functions of an embedding program.

pub(crate) mod aggregate;
pub(crate) mod calendar;
mod call;
pub(crate) mod cast;
pub(crate) mod coercion;
pub(crate) mod json;
mod key;
pub(crate) mod percent;
mod quotient;
pub(crate) mod scalar;
mod signature;
pub(crate) mod typed;
pub(crate) mod window;

pub(crate) use call::*;
pub(crate) use signature::*;
