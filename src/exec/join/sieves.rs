//! Tells the scans on a join's probe side which keys its build side has.

use std::sync::Arc;

use super::index::operands_by_side;
use crate::data::{Batch, Comparison, KeyFilter};
use crate::exec::Compiler;
use crate::pipeline::Reservation;
use crate::plan::{Evaluator, ExprKind, Join, Layout, Mesh, Sieve, SieveName};
use crate::{Error, Result};

/// The filter of more keys than this would not stay in a cache, and so be no quicker than the join.
const MOST_KEYS: usize = 2 << 20;

pub(super) struct KeySieve {
    sieve: Arc<Sieve>,
    key: Evaluator,
    null_matches: bool,
}

impl Compiler {
    pub(super) fn key_sieves(
        &mut self,
        join: &Join,
        probe: &Layout,
        build: &Layout,
    ) -> Result<Vec<KeySieve>> {
        let key_sieve = |(name, place): &(SieveName, usize)| {
            let equality = &join.conditions[*place];
            let (_, key) = operands_by_side(equality, probe, build)
                .ok_or_else(|| Error::internal("a sieve has no key"))?;
            Ok(KeySieve {
                sieve: self.sieve(name),
                key: Evaluator::new(key, build, &self.environment)?,
                null_matches: equality.kind == ExprKind::Compare(Comparison::NotDistinct),
            })
        };
        join.sieves.iter().map(key_sieve).collect()
    }
}

impl KeySieve {
    /// Must be called before the probe side is opened.
    pub fn set(&self, build: &Batch, memory: &mut Reservation) -> Result<()> {
        if build.rows <= MOST_KEYS {
            let keys = KeyFilter::new(&self.key.array(build)?, self.null_matches)?;
            memory.grow(keys.bytes())?;
            self.sieve.set(Mesh::Keys(keys));
        }
        Ok(())
    }
}
