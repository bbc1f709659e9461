//! SQL's positions in a list or text, which count from 1 at the start or from -1 at the end.

use std::ops::Range;

/// The index, from 0, of the item at `position` among `count` items, if there is one.
pub(super) fn index_at(position: i64, count: usize) -> Option<usize> {
    let index = if position < 0 { count as i64 + position } else { position - 1 };
    usize::try_from(index).ok().filter(|&index| index < count)
}

/// The indices of the items from position `first` through `last`, of those that exist.
pub(super) fn slice_range(first: i64, last: i64, count: usize) -> Range<usize> {
    let count = count as i64;
    let start = if first < 0 { count + first } else { first - 1 }.clamp(0, count);
    let end = if last < 0 { count + last + 1 } else { last }.clamp(start, count);
    start as usize..end as usize
}
