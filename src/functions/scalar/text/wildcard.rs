//! Matching text against a pattern of wildcards, as LIKE and GLOB have, without backtracking.
//!
//! The wildcards for any text split a pattern into segments of fixed length. The first is matched
//! at the start and the last at the end. Each other one takes its leftmost place, which is never a
//! worse choice than a later one.

use crate::pipeline::cancel;
use std::ops::RangeInclusive;

use memchr::memmem::Finder;

/// Up to this length, a segment with wildcards is simply tried at each position.
const SHORT_SEGMENT: usize = 32;

/// What matches one character.
pub(super) enum Atom {
    Char(char),
    Any,
    Class { ranges: Vec<RangeInclusive<char>>, is_negated: bool },
}

impl Atom {
    fn matches(&self, c: char) -> bool {
        match self {
            Self::Char(own) => *own == c,
            Self::Any => true,
            Self::Class { ranges, is_negated } => {
                cancel::spend(ranges.len());
                ranges.iter().any(|range| range.contains(&c)) != *is_negated
            }
        }
    }
}

#[expect(clippy::large_enum_variant, reason = "the large one is the common one")]
enum Segment {
    Literal(Finder<'static>),
    Atoms(Vec<Atom>),
}

impl Segment {
    fn new(atoms: Vec<Atom>) -> Self {
        let letter = |atom: &Atom| if let Atom::Char(c) = atom { Some(*c) } else { None };
        match atoms.iter().map(letter).collect::<Option<String>>() {
            Some(literal) if !literal.is_empty() => {
                Self::Literal(Finder::new(&literal).into_owned())
            }
            _ => Self::Atoms(atoms),
        }
    }

    #[inline]
    fn strip_prefix<'a>(&self, text: &'a str) -> Option<&'a str> {
        match self {
            Self::Literal(literal) => {
                let prefix = literal.needle();
                text.as_bytes().starts_with(prefix).then(|| &text[prefix.len()..])
            }
            Self::Atoms(atoms) => {
                let mut chars = text.chars();
                let mut takes = |atom: &Atom| chars.next().is_some_and(|c| atom.matches(c));
                atoms.iter().all(&mut takes).then_some(chars.as_str())
            }
        }
    }

    #[inline]
    fn strip_suffix<'a>(&self, text: &'a str) -> Option<&'a str> {
        match self {
            Self::Literal(literal) => {
                let suffix = literal.needle();
                text.as_bytes().ends_with(suffix).then(|| &text[..text.len() - suffix.len()])
            }
            Self::Atoms(atoms) => {
                let mut chars = text.chars();
                let mut takes = |atom: &Atom| chars.next_back().is_some_and(|c| atom.matches(c));
                atoms.iter().rev().all(&mut takes).then_some(chars.as_str())
            }
        }
    }

    /// The text after the leftmost match.
    #[inline]
    fn skip_past<'a>(&self, text: &'a str) -> Option<&'a str> {
        match self {
            Self::Literal(literal) => {
                Some(&text[literal.find(text.as_bytes())? + literal.needle().len()..])
            }
            Self::Atoms(atoms) if atoms.len() <= SHORT_SEGMENT => {
                text.char_indices().find_map(|(offset, _)| self.strip_prefix(&text[offset..]))
            }
            Self::Atoms(atoms) => shift_and(atoms, text),
        }
    }
}

/// The text after the leftmost match of `atoms`, found 64 atoms at a time: bit `i` of the state
/// says whether the first `i + 1` atoms match up to here.
fn shift_and<'a>(atoms: &[Atom], text: &'a str) -> Option<&'a str> {
    // Bit `i` of the mask for `c` says whether atom `i` matches `c`.
    let accepting = |c: char| -> Vec<u64> {
        let bit = |word: u64, atom: &Atom| word << 1 | u64::from(atom.matches(c));
        atoms.chunks(64).map(|atoms| atoms.iter().rfold(0, bit)).collect()
    };
    let mut masks = foldhash::HashMap::default();
    let mut state = vec![0_u64; atoms.len().div_ceil(64)];
    let last = atoms.len() - 1;
    for (offset, c) in text.char_indices() {
        cancel::spend(atoms.len());
        let mut carry = 1;
        let mask_words = masks.entry(c).or_insert_with(|| accepting(c));
        for (word, mask) in state.iter_mut().zip(&*mask_words) {
            let top_bit = *word >> 63;
            *word = (*word << 1 | carry) & mask;
            carry = top_bit;
        }
        if state[last / 64] >> (last % 64) & 1 == 1 {
            return Some(&text[offset + c.len_utf8()..]);
        }
    }
    None
}

pub(super) struct Pattern {
    first: Segment,
    middle: Vec<Segment>,
    /// `None` if the first segment is the whole pattern.
    last: Option<Segment>,
}

impl Pattern {
    /// The pattern in which any text may stand between `segments`.
    pub fn new(segments: Vec<Vec<Atom>>) -> Self {
        let mut segments = segments.into_iter();
        let first = Segment::new(segments.next().unwrap_or_default());
        let last = segments.next_back().map(Segment::new);
        let middle = segments.filter(|atoms| !atoms.is_empty()).map(Segment::new).collect();
        Self { first, middle, last }
    }

    /// The most that the pattern written as `text` takes, where `any` stands for any text.
    pub fn most_bytes(text: &str, any: char) -> usize {
        text.len() * size_of::<Atom>() + text.matches(any).count() * size_of::<Segment>()
    }

    /// The longest plain text that a match must have somewhere between its ends.
    pub fn needle(&self) -> Option<&Finder<'static>> {
        let literals = self.middle.iter().filter_map(|segment| match segment {
            Segment::Literal(literal) => Some(literal),
            Segment::Atoms(_) => None,
        });
        literals.max_by_key(|literal| literal.needle().len())
    }

    #[inline]
    pub fn matches(&self, text: &str) -> bool {
        let Some(rest) = self.first.strip_prefix(text) else { return false };
        let Some(last) = &self.last else { return rest.is_empty() };
        let Some(rest) = last.strip_suffix(rest) else { return false };
        self.middle.iter().try_fold(rest, |rest, segment| segment.skip_past(rest)).is_some()
    }
}
