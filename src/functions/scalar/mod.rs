//! Scalar functions, a family to a module. Operators are functions too, named by their symbols.

mod arithmetic;
mod operands;
mod text;

use std::sync::LazyLock;

use super::{Kernel, Registry};

pub(crate) type Scalars = Registry<Kernel>;

/// A family that extends another's function comes after it.
pub(crate) static SCALARS: LazyLock<Scalars> =
    LazyLock::new(|| Registry::of(&[arithmetic::register, text::register]));
