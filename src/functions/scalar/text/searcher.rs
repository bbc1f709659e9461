//! A compiled regular expression, and the choice of how to search with it.

use std::cell::{OnceCell, RefCell};
use std::ops::Range;

use regex::{CaptureLocations, Regex};
use regex_automata::nfa::thompson::NFA;
use regex_automata::util::syntax;

use super::long_search::{LongSearch, Slots};
use super::simple_groups::{GaveUp, SimpleGroups};
use crate::pipeline::cancel;

/// No expression that compiles takes long on a text of up to this many bytes.
const SHORT_TEXT: usize = 128;

/// A search that may take more steps than this must be one that can be stopped.
const MOST_UNWATCHED_STEPS: usize = if cfg!(debug_assertions) { 1 << 20 } else { 1 << 26 };

/// Each match of a longer text would look through all of it for bytes beyond ASCII.
const LONGEST_SIMPLE_TEXT: usize = 1 << 12;

pub(super) struct Searcher {
    regex: Regex,
    syntax: syntax::Config,
    /// These are made when a text first calls for them.
    nfa: OnceCell<Option<NFA>>,
    long: OnceCell<Option<RefCell<LongSearch>>>,
    simple: OnceCell<Option<SimpleGroups>>,
}

/// Room for the groups of one match.
pub(super) struct Groups {
    locations: CaptureLocations,
    /// Those of a long or a simple search, which stand in for the `locations`.
    slots: Option<Slots>,
}

impl Groups {
    pub fn get(&self, number: usize) -> Option<Range<usize>> {
        let (start, end) = match &self.slots {
            Some(slots) => (*slots.get(2 * number)?).zip(slots[2 * number + 1])?,
            None => self.locations.get(number)?,
        };
        Some(start..end)
    }
}

impl Searcher {
    /// `syntax` is what `regex` was compiled with.
    pub fn new(regex: Regex, syntax: syntax::Config) -> Self {
        Self { regex, syntax, nfa: OnceCell::new(), long: OnceCell::new(), simple: OnceCell::new() }
    }

    pub fn group_count(&self) -> usize {
        self.regex.captures_len() - 1
    }

    pub fn room_for_groups(&self) -> Groups {
        Groups { locations: self.regex.capture_locations(), slots: None }
    }

    #[inline]
    pub fn is_match(&self, text: &str) -> bool {
        match self.long_search(text.len()) {
            Some(long) => long.borrow_mut().find(text, 0).is_some(),
            None => self.regex.is_match(text),
        }
    }

    /// The first match at or after `from`. Its `groups` cost more, so are found only if asked for.
    #[inline]
    pub fn find(
        &self,
        text: &str,
        from: usize,
        groups: Option<&mut Groups>,
    ) -> Option<Range<usize>> {
        if let Some(long) = self.long_search(text.len() - from) {
            let found = long.borrow_mut().find(text, from)?;
            if let Some(groups) = groups {
                groups.slots = Some(long.borrow().groups(text, found.clone()));
            }
            return Some(found);
        }
        let found = match groups {
            Some(Groups { locations, slots }) => {
                if let Ok(found) = self.find_simply(text, from, slots.get_or_insert_default()) {
                    return found;
                }
                *slots = None;
                self.regex.captures_read_at(locations, text, from)
            }
            None => self.regex.find_at(text, from),
        };
        found.map(|found| found.range())
    }

    fn find_simply(
        &self,
        text: &str,
        from: usize,
        slots: &mut Slots,
    ) -> Result<Option<Range<usize>>, GaveUp> {
        let parse =
            || SimpleGroups::new(&syntax::parse_with(self.regex.as_str(), &self.syntax).ok()?);
        let is_suited = text.len() <= LONGEST_SIMPLE_TEXT && text.is_ascii();
        let simple = self.simple.get_or_init(parse).as_ref().filter(|_| is_suited).ok_or(GaveUp)?;
        let start = match simple.is_anchored {
            true => Some(from),
            false => self.regex.find_at(text, from).map(|found| found.start()),
        };
        let Some(start) = start else { return Ok(None) };
        let matches = simple.matches_at(text.as_bytes(), start, slots)?;
        Ok(slots[1].filter(|_| matches).map(|end| start..end))
    }

    /// The search for a text of this `length`, if that may be a long one.
    #[inline]
    fn long_search(&self, length: usize) -> Option<&RefCell<LongSearch>> {
        cancel::spend(length);
        if length <= SHORT_TEXT {
            return None;
        }
        let source = self.regex.as_str();
        let nfa = self.nfa.get_or_init(|| NFA::compiler().syntax(self.syntax).build(source).ok());
        let nfa = nfa.as_ref()?;
        let steps = nfa.states().len().saturating_mul(length);
        cancel::spend(steps);
        if steps <= MOST_UNWATCHED_STEPS {
            return None;
        }
        let build = || LongSearch::new(nfa.clone(), source, self.syntax).map(RefCell::new);
        self.long.get_or_init(build).as_ref()
    }
}
