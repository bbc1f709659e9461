//! `Debug` for the public types that hold closures or engine state, so that `unwrap_err` and a
//! `#[derive(Debug)]` around them compile.

use std::fmt;

use crate::cluster::{Stage, Task};
use crate::extend::ScalarFunction;
use crate::pipeline::Iter;
use crate::pipeline::aggregate::{Builder, Operation, Start};
use crate::pipeline::stream::{Stream, Ticker};
use crate::{Batches, Query, ResultStream, Session, SessionBuilder};

macro_rules! shown_by_name {
    ($($name:ident $(<$($parameter:ident),+>)?),+) => {$(
        impl $(<$($parameter),+>)? fmt::Debug for $name $(<$($parameter),+>)? {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )+};
}

shown_by_name!(Batches, Query, ScalarFunction, Session, SessionBuilder, Stage, Task, Ticker);
shown_by_name!(Builder<T, A>, Iter<T>, Operation<T, A, R>, ResultStream<T>, Start<A>, Stream<T>);
