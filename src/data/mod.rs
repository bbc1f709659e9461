//! Types and columns: the vocabulary that functions, plans, readers and operators share.

mod batch;
mod compare;
mod element;
pub(crate) mod interchange;
mod interval;
mod types;
mod vector;

pub(crate) use batch::*;
pub(crate) use compare::*;
pub(crate) use element::*;
pub(crate) use interval::*;
pub(crate) use types::*;
pub(crate) use vector::*;
