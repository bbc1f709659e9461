//! Tells the scans on a join's probe side which keys its build side has.

use std::sync::Arc;

use super::inequality::operands_by_side;
use crate::data::{Batch, Comparison, KeyFilter};
use crate::eval::{DynamicFilter, Evaluator, FilterState};
use crate::exec::Compiler;
use crate::pipeline::Reservation;
use crate::plan::{DynamicFilterName, ExprKind, Join, Layout};
use crate::{Error, Result};

/// A filter of more keys than this would not stay in a cache, and so be no quicker than the join.
const MOST_KEYS: usize = 2 << 20;

/// Sets one dynamic filter to the values of one build key.
pub(super) struct KeyFilterSetter {
    dynamic_filter: Arc<DynamicFilter>,
    key: Evaluator,
    null_matches: bool,
}

impl Compiler {
    pub(super) fn key_filter_setters(
        &mut self,
        join: &Join,
        probe: &Layout,
        build: &Layout,
    ) -> Result<Vec<KeyFilterSetter>> {
        let key_filter_setter = |(name, place): &(DynamicFilterName, usize)| {
            let equality = &join.conditions[*place];
            let (_, key) = operands_by_side(equality, probe, build)
                .ok_or_else(|| Error::internal("a dynamic filter has no key"))?;
            Ok(KeyFilterSetter {
                dynamic_filter: self.dynamic_filter(name),
                key: Evaluator::new(key, build, &self.environment)?,
                null_matches: equality.kind == ExprKind::Compare(Comparison::NotDistinct),
            })
        };
        join.dynamic_filters.iter().map(key_filter_setter).collect()
    }
}

impl KeyFilterSetter {
    /// Must be called before the probe side is opened.
    pub fn set(&self, build: &Batch, memory: &mut Reservation) -> Result<()> {
        if build.rows <= MOST_KEYS {
            let keys = KeyFilter::new(&self.key.array(build)?, self.null_matches)?;
            memory.grow(keys.bytes())?;
            self.dynamic_filter.set(FilterState::Keys(keys));
        }
        Ok(())
    }
}
