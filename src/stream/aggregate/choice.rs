//! How each aggregate is kept up to date.
//!
//! | the aggregate | over rows that are only added | over rows that can be taken back |
//! | --- | --- | --- |
//! | `count`, exact sums | `direct` | `direct`, with `deduct` |
//! | sums of doubles | `direct` | `float_sum` |
//! | `min`, `max` | `direct` | `ranked` |
//! | quantiles | `ranked` | `ranked` |
//! | any other | `direct`, or `summarised` with no rows kept | `summarised` |
//!
//! DISTINCT wraps any of them.

use super::direct::Direct;
use super::distinct::Distinct;
use super::float_sum::FloatSums;
use super::ranked::{Pick, Ranked};
use super::summarised::Summarised;
use super::tracker::Tracker;
use crate::Result;
use crate::data::Type;
use crate::functions::aggregate::Aggregation;

/// The tracker for `call` of the function `name`, whose input `retracts` or not.
pub(super) fn tracker(name: &str, call: &Aggregation, retracts: bool) -> Result<Box<dyn Tracker>> {
    if call.is_distinct {
        let inner = tracker(name, &Aggregation { is_distinct: false, ..call.clone() }, retracts)?;
        return Ok(Box::new(Distinct::new(call, inner)?));
    }
    let probe = call.create(true);
    let is_direct = probe.export_some(&[]).is_some() && !probe.reads_order();
    Ok(match (name, &call.signature.parameters[..]) {
        _ if is_direct && (!retracts || call.can_deduct()) => Box::new(Direct::new(call)),
        ("sum" | "kahan_sum", [Type::Double]) => Box::new(FloatSums::totals()),
        ("avg" | "favg", [Type::Double]) => Box::new(FloatSums::means()),
        ("min", [_]) if retracts => Box::new(Ranked::new(call, Pick::Least)?),
        ("max", [_]) if retracts => Box::new(Ranked::new(call, Pick::Greatest)?),
        _ if call.is_by_rank() => Box::new(Ranked::new(call, Pick::Quantile(probe))?),
        _ => Box::new(Summarised::new(call, retracts)?),
    })
}
