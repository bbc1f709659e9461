//! The events of one key that still matter.
//!
//! The latest always does, even if it is a delete: it tells that an event which comes late is old.
//! An earlier one is kept for two reasons only:
//!
//! - It has the value for a gap in a later row.
//! - It is the row that a delete removed, and that delete may be one half of a change of key. The
//!   insert that is the other half takes the values for its gaps from here. Of the deletes that no
//!   insert has claimed, only the latest keeps its row.

use super::event::{Gaps, Row};
use super::position::{Link, Position};
use crate::data::prefetch;

/// What an event made of a key.
pub(super) struct Version {
    pub position: Position,
    /// `None` for a delete.
    pub row: Option<Row>,
    /// Is shared by the two halves of a change of key.
    pub link: Option<Link>,
}

impl Version {
    /// What it has on the heap.
    pub fn bytes(&self) -> usize {
        self.row.as_ref().map_or(0, |row| row.json.len())
    }

    /// Its link, if it is a delete.
    pub fn link_of_delete(&self) -> Option<Link> {
        self.link.filter(|_| self.row.is_none())
    }
}

/// Versions, the latest first. Most keys have one, which needs no allocation.
#[derive(Default)]
pub(super) struct History {
    latest: Option<Version>,
    earlier: Box<[Version]>,
}

/// What is still sought, on the way from the latest version to the earliest.
enum Sought {
    Row,
    /// The values of these columns.
    Values(Gaps),
    Nothing,
}

impl History {
    /// `versions` are the latest first, and all matter.
    pub fn new(versions: Vec<Version>) -> Self {
        let mut versions = versions.into_iter();
        let latest = versions.next();
        let mut earlier = Vec::with_capacity(versions.len());
        earlier.extend(versions);
        Self { latest, earlier: earlier.into() }
    }

    pub fn latest(&self) -> Option<&Version> {
        self.latest.as_ref()
    }

    pub fn versions(&self) -> impl Iterator<Item = &Version> {
        self.latest.iter().chain(&self.earlier)
    }

    /// The version that has `index` later ones.
    pub fn get(&self, index: usize) -> Option<&Version> {
        index.checked_sub(1).map_or(self.latest(), |index| self.earlier.get(index))
    }

    /// The index of the version that the delete with this `link` removed.
    pub fn index_behind(&self, link: Link) -> Option<usize> {
        let deletes = self.versions().enumerate();
        let earliest = deletes.filter(|(_, version)| version.link_of_delete() == Some(link)).last();
        earliest.map(|(index, _)| index + 1)
    }

    /// Whether its latest row has any.
    pub fn has_gaps(&self) -> bool {
        self.latest().and_then(|version| version.row.as_ref()).is_some_and(Row::has_gaps)
    }

    pub fn into_latest_row(self) -> Option<Row> {
        self.latest?.row
    }

    /// What it has on the heap.
    pub fn bytes(&self) -> usize {
        self.versions().map(Version::bytes).sum::<usize>() + size_of_val(&*self.earlier)
    }

    fn take_versions(&mut self) -> Vec<Version> {
        let Self { latest, earlier } = std::mem::take(self);
        // There is room for one more.
        let mut versions = Vec::with_capacity(earlier.len() + 2);
        versions.extend(latest);
        versions.extend(earlier);
        versions
    }

    /// Drops the versions that are not after `position`.
    pub fn truncate(&mut self, position: &Position) {
        let mut versions = self.take_versions();
        versions.retain(|version| version.position.is_after(position));
        *self = Self::new(versions);
    }

    /// Whether `version` can simply take the place of the latest, as nearly every update can: it is
    /// later, and needs of the earlier versions just what that one does.
    #[inline(always)]
    pub fn is_replaced_by(&self, version: &Version) -> bool {
        let Version { position, row: Some(row), link: None } = version else { return false };
        match &self.latest {
            None => true,
            Some(Version { position: own, row: Some(own_row), link: None }) => {
                own_row.gaps == row.gaps && position.is_after(own)
            }
            Some(_) => false,
        }
    }

    #[inline(always)]
    pub fn replace_latest(&mut self, mut version: Version) {
        match (&mut self.latest, &version.row) {
            (Some(Version { position, row: Some(own), .. }), Some(row)) => {
                version.position.follow(position);
                *position = version.position;
                own.overwrite(&row.json);
            }
            (latest, _) => *latest = Some(version),
        }
    }

    /// Whether an event at `position` is too old to matter, as in a replay.
    #[inline(always)]
    pub fn ignores(&self, position: &Position) -> bool {
        let is_later = |latest: &Version| !position.is_after(&latest.position);
        let has_a_row = |latest: &Version| latest.row.is_some();
        self.earlier.is_empty()
            && !self.has_gaps()
            && self.latest().is_some_and(|latest| has_a_row(latest) && is_later(latest))
    }

    /// Starts to fetch its earlier versions into the cache, and the row that an update overwrites.
    #[inline(always)]
    pub fn prefetch_heap(&self) {
        if let Some(row) = self.latest().and_then(|version| version.row.as_ref()) {
            prefetch_whole(&*row.json);
        }
        self.earlier.iter().take(2).for_each(prefetch_whole);
    }

    /// Puts `version` in its place. `is_claimed` tells whether an insert has come with a link.
    pub fn insert(&mut self, mut version: Version, is_claimed: impl Fn(Link) -> bool) {
        let later = self.versions().take_while(|own| !version.position.is_after(&own.position));
        let index = later.count();
        if let Some(earlier) = self.get(index) {
            version.position.follow(&earlier.position);
        }
        let mut versions = self.take_versions();
        place(&mut versions, index, version);
        prune(&mut versions, is_claimed);
        *self = Self::new(versions);
    }
}

fn place(versions: &mut Vec<Version>, index: usize, mut version: Version) {
    if let Some(link) = version.link_of_delete() {
        // A replay of a delete must not come between that delete and the row that it removed.
        let is_the_same = |own: &Version| own.link_of_delete() == Some(link);
        if let Some(same) = versions.get_mut(index).filter(|own| is_the_same(own)) {
            same.position = version.position;
            return;
        }
        if let Some(later) = versions[..index].last() {
            if is_the_same(later) {
                return;
            }
            // The row that a late delete removed may have been dropped, so none can be trusted.
            version.link = None;
        }
    }
    versions.insert(index, version);
}

/// Drops the versions that no longer matter.
fn prune(versions: &mut Vec<Version>, is_claimed: impl Fn(Link) -> bool) {
    let mut sought = Sought::Row;
    let mut has_passed_a_link = false;
    versions.retain_mut(|version| {
        let was_sought = std::mem::replace(&mut sought, Sought::Nothing);
        let Some(row) = &version.row else {
            version.link = version.link.filter(|link| !has_passed_a_link || is_claimed(*link));
            if version.link.is_some() {
                has_passed_a_link = true;
                sought = Sought::Row;
            }
            // No value is carried over a delete, so one that ends a search stays to end the next.
            return version.link.is_some() || !matches!(was_sought, Sought::Nothing);
        };
        let (missing, gives_a_value) = match (was_sought, &row.gaps) {
            (Sought::Nothing, _) => return false,
            (Sought::Row, gaps) => (gaps.clone(), true),
            (Sought::Values(_), None) => (None, true),
            (Sought::Values(columns), Some(gaps)) if columns.iter().all(|it| gaps.contains(it)) => {
                (Some(columns), false)
            }
            (Sought::Values(columns), Some(gaps)) => {
                let missing =
                    Vec::from_iter(columns.iter().filter(|it| gaps.contains(it)).cloned());
                ((!missing.is_empty()).then(|| missing.into()), true)
            }
        };
        // Behind a change of key, the search goes on under the old key.
        if let Some(columns) = missing.filter(|_| version.link.is_none()) {
            sought = Sought::Values(columns);
        }
        gives_a_value || version.link.is_some()
    });
}

/// Starts to fetch a `value` of up to two lines into the cache, or parts of a longer one.
#[inline(always)]
pub(super) fn prefetch_whole<T: ?Sized>(value: &T) {
    let start = std::ptr::from_ref(value).cast::<u8>();
    prefetch(start);
    prefetch(start.wrapping_add(size_of_val(value) / 2));
    prefetch(start.wrapping_add(size_of_val(value) - 1));
}
