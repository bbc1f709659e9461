//! A search for a regular expression that can be stopped.
//!
//! One search may take as many steps as the expression has states times the text has bytes, and the
//! `regex` crate cannot be interrupted. Where that product is large, its automata are stepped from
//! here instead: a lazy DFA finds the end of the match, a reversed one its start, and a Pike VM its
//! groups.

use std::ops::Range;

use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::nfa::thompson::{Config, NFA, State, WhichCaptures};
use regex_automata::util::primitives::StateID;
use regex_automata::util::syntax;
use regex_automata::{Anchored, Input, MatchKind};

use crate::pipeline::cancel;

/// The start and the end of each group, in turn.
pub(super) type Slots = Vec<Option<usize>>;

pub(super) struct LongSearch {
    forward: Automaton,
    reverse: Automaton,
}

impl LongSearch {
    pub fn new(nfa: NFA, source: &str, syntax: syntax::Config) -> Option<Self> {
        let backwards = Config::new().reverse(true).which_captures(WhichCaptures::None);
        let reversed = NFA::compiler().syntax(syntax).configure(backwards).build(source).ok()?;
        Some(Self {
            forward: Automaton::new(nfa, MatchKind::LeftmostFirst)?,
            reverse: Automaton::new(reversed, MatchKind::All)?,
        })
    }

    /// The first match at or after `from`.
    pub fn find(&mut self, text: &str, mut from: usize) -> Option<Range<usize>> {
        loop {
            let end = self.forward.last_match(Input::new(text).range(from..))?;
            let before = Input::new(text).range(from..end).anchored(Anchored::Yes);
            let start = self.reverse.last_match(before)?;
            // `\B` holds between the bytes of one character too.
            if text.is_char_boundary(start) {
                return Some(start..end);
            }
            from = start + 1;
        }
    }

    /// The groups of a match that was `found`.
    pub fn groups(&self, text: &str, found: Range<usize>) -> Slots {
        let nfa = self.forward.dfa.get_nfa();
        let text = text.as_bytes();
        let mut machine = PikeVm { nfa, text, visited_at: vec![None; nfa.states().len()] };
        let no_groups = vec![None; nfa.group_info().slot_len()];
        let mut threads = Vec::new();
        machine.add(
            Thread { state: nfa.start_anchored(), slots: no_groups },
            found.start,
            &mut threads,
        );
        for at in found {
            for Thread { state, slots } in std::mem::take(&mut threads) {
                let next = match nfa.state(state) {
                    State::ByteRange { trans } => trans.matches(text, at).then_some(trans.next),
                    State::Sparse(transitions) => transitions.matches(text, at),
                    State::Dense(transitions) => transitions.matches(text, at),
                    // A match ends the threads of lower priority.
                    _ => break,
                };
                if let Some(state) = next {
                    machine.add(Thread { state, slots }, at + 1, &mut threads);
                }
            }
        }
        let has_matched = |thread: &Thread| matches!(nfa.state(thread.state), State::Match { .. });
        threads.into_iter().find(has_matched).map(|thread| thread.slots).unwrap_or_default()
    }
}

struct Automaton {
    dfa: DFA,
    cache: Cache,
}

impl Automaton {
    fn new(nfa: NFA, kind: MatchKind) -> Option<Self> {
        let config = DFA::config().match_kind(kind).skip_cache_capacity_check(true);
        let dfa = DFA::builder().configure(config).build_from_nfa(nfa).ok()?;
        Some(Self { cache: dfa.create_cache(), dfa })
    }

    /// Where it was last in a matching state, on its way through `input`. It has no reason to give
    /// up, so none of its steps fails.
    fn last_match(&mut self, input: Input) -> Option<usize> {
        let Self { dfa, cache } = self;
        let text = input.haystack();
        let is_reverse = dfa.get_nfa().is_reverse();
        let worst_step = dfa.get_nfa().states().len();
        let mut state = match is_reverse {
            true => dfa.start_state_reverse(cache, &input).ok()?,
            false => dfa.start_state_forward(cache, &input).ok()?,
        };
        let mut found = None;
        // A match shows one byte late, so it goes one past the end.
        for passed in 0..=input.get_span().len() {
            cancel::spend(worst_step);
            let at = if is_reverse { input.end() - passed } else { input.start() + passed };
            let next_byte = if is_reverse { text[..at].last() } else { text.get(at) };
            state = match next_byte {
                Some(byte) => dfa.next_state(cache, state, *byte).ok()?,
                None => dfa.next_eoi_state(cache, state).ok()?,
            };
            if state.is_match() {
                found = Some(at);
            } else if state.is_dead() {
                break;
            }
        }
        found
    }
}

/// One way to have matched the text so far.
struct Thread {
    state: StateID,
    slots: Slots,
}

struct PikeVm<'a> {
    nfa: &'a NFA,
    text: &'a [u8],
    /// For each state, the last offset at which a thread reached it.
    visited_at: Vec<Option<usize>>,
}

impl PikeVm<'_> {
    /// Follows `thread` to each state that takes a byte or matches, in the order of their priority.
    fn add(&mut self, thread: Thread, at: usize, threads: &mut Vec<Thread>) {
        let mut waiting = vec![thread];
        while let Some(Thread { state, mut slots }) = waiting.pop() {
            cancel::spend(slots.len());
            if self.visited_at[state].replace(at) == Some(at) {
                continue;
            }
            let mut go_on = |states: &[StateID], slots: &Slots| {
                let fork = |&state: &StateID| Thread { state, slots: slots.clone() };
                waiting.extend(states.iter().rev().map(fork));
            };
            match self.nfa.state(state) {
                State::Look { look, next } => {
                    if self.nfa.look_matcher().matches(*look, self.text, at) {
                        go_on(&[*next], &slots);
                    }
                }
                State::Union { alternates } => go_on(alternates, &slots),
                State::BinaryUnion { alt1, alt2 } => go_on(&[*alt1, *alt2], &slots),
                State::Capture { next, slot, .. } => {
                    slots[slot.as_usize()] = Some(at);
                    go_on(&[*next], &slots);
                }
                State::Fail => {}
                _ => threads.push(Thread { state, slots }),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_what_the_regex_crate_finds() {
        const PARTS: &[&str] = &[
            "a",
            "b",
            "é",
            ".",
            "(a|ab)",
            "(b*)",
            "(a+?)",
            "(?:(é)|b)*",
            "|",
            "^",
            "$",
            "(a*)*",
            r"(?-u:\b)",
            r"(?-u:\B)",
            "[^a]{1,2}",
            "(.*)",
        ];
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..400 {
            let source: String =
                (0..rng.usize(1..5)).map(|_| *rng.choice(PARTS).unwrap()).collect();
            let regex = regex::Regex::new(&source).unwrap();
            let nfa = NFA::new(&source).unwrap();
            let mut search = LongSearch::new(nfa, &source, syntax::Config::new()).unwrap();
            for _ in 0..10 {
                let letters = ['a', 'b', 'é', ' '];
                let text: String =
                    (0..rng.usize(..7)).map(|_| rng.choice(letters).unwrap()).collect();
                let from = text.floor_char_boundary(rng.usize(..3));
                let expected = regex.captures_at(&text, from).map(|groups| {
                    let bounds = |group: Option<regex::Match>| {
                        [group.map(|it| it.start()), group.map(|it| it.end())]
                    };
                    groups.iter().flat_map(bounds).collect()
                });
                let found = search.find(&text, from).map(|found| search.groups(&text, found));
                assert_eq!(found, expected, "{source} in {text:?} from {from}");
            }
        }
    }
}
