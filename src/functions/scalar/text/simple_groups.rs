//! Finds the groups of a match, for the usual kind of regular expression and ASCII text.
//!
//! The library finds a match quickly, but then takes a step of an automaton for each byte to find
//! its groups. Where only classes of characters repeat, as in `^https?://([^/]+)/.*$`, a tight loop
//! takes each run, and backtracking is rare. If it is not, the search gives up.

use regex_syntax::hir::{Class, Hir, HirKind, Look};

/// The steps after which a search is left to the library, for each byte of its text.
const PATIENCE_PER_BYTE: usize = 8;

/// The search recurses for each instruction.
const MOST_INSTRUCTIONS: usize = 200;

enum Instruction {
    Literal(Box<[u8]>),
    /// As many bytes of a class as there are, and then fewer.
    Run {
        is_member: Box<[bool; 128]>,
        least: usize,
        most: usize,
    },
    Start,
    End,
    /// Notes the offset in a slot. A group has two, for its start and its end.
    Save(usize),
    /// Goes on, and if that fails, goes on from this instruction instead.
    OrElse(usize),
    Jump(usize),
}

pub(super) struct SimpleGroups {
    program: Vec<Instruction>,
    slot_count: usize,
    /// Whether a match can start only where the text does.
    pub is_anchored: bool,
}

pub(super) struct GaveUp;

impl SimpleGroups {
    /// `None` if the expression is of another kind.
    pub fn new(expression: &Hir) -> Option<Self> {
        let properties = expression.properties();
        let mut simple = Self {
            program: Vec::new(),
            slot_count: 2 * (properties.explicit_captures_len() + 1),
            is_anchored: properties.look_set_prefix().contains(Look::Start),
        };
        simple.group(0, expression)?;
        (simple.program.len() <= MOST_INSTRUCTIONS).then_some(simple)
    }

    fn group(&mut self, number: usize, inside: &Hir) -> Option<()> {
        self.program.push(Instruction::Save(2 * number));
        self.add(inside)?;
        self.program.push(Instruction::Save(2 * number + 1));
        self.slot_count = self.slot_count.max(2 * number + 2);
        Some(())
    }

    fn add(&mut self, part: &Hir) -> Option<()> {
        let instruction = match part.kind() {
            HirKind::Empty => return Some(()),
            HirKind::Literal(literal) => Instruction::Literal(literal.0.clone()),
            HirKind::Class(_) => Instruction::Run { is_member: members(part)?, least: 1, most: 1 },
            HirKind::Look(Look::Start) => Instruction::Start,
            HirKind::Look(Look::End) => Instruction::End,
            HirKind::Capture(group) => return self.group(group.index as usize, &group.sub),
            HirKind::Concat(parts) => return parts.iter().try_for_each(|part| self.add(part)),
            HirKind::Alternation(choices) => return self.either(choices),
            HirKind::Repetition(repeated) if repeated.greedy => match members(&repeated.sub) {
                Some(is_member) => {
                    let most = repeated.max.map_or(usize::MAX, |most| most as usize);
                    Instruction::Run { is_member, least: repeated.min as usize, most }
                }
                None if repeated.min == 0 && repeated.max == Some(1) => {
                    return self.either(&[Hir::clone(&repeated.sub), Hir::empty()]);
                }
                None => return None,
            },
            HirKind::Look(_) | HirKind::Repetition(_) => return None,
        };
        self.program.push(instruction);
        Some(())
    }

    fn either(&mut self, choices: &[Hir]) -> Option<()> {
        let (last, earlier) = choices.split_last()?;
        let mut jumps = Vec::new();
        for choice in earlier {
            // Both are given their targets once those are known.
            let fork = self.program.len();
            self.program.push(Instruction::OrElse(0));
            self.add(choice)?;
            jumps.push(self.program.len());
            self.program.push(Instruction::Jump(0));
            self.program[fork] = Instruction::OrElse(self.program.len());
        }
        self.add(last)?;
        let end = self.program.len();
        jumps.into_iter().for_each(|jump| self.program[jump] = Instruction::Jump(end));
        Some(())
    }

    /// Whether a match starts at `start` of `text`, which is ASCII. If so, `slots` has its groups.
    pub fn matches_at(
        &self,
        text: &[u8],
        start: usize,
        slots: &mut Vec<Option<usize>>,
    ) -> Result<bool, GaveUp> {
        slots.clear();
        slots.resize(self.slot_count, None);
        let patience = PATIENCE_PER_BYTE * (text.len() - start) + self.program.len();
        Search { program: &self.program, text, slots, patience }.from(0, start)
    }
}

/// The ASCII characters that `part` matches, if it matches one character.
fn members(part: &Hir) -> Option<Box<[bool; 128]>> {
    let has = |byte: u8| match part.kind() {
        HirKind::Class(Class::Unicode(class)) => Some(
            class.iter().any(|range| (range.start()..=range.end()).contains(&char::from(byte))),
        ),
        HirKind::Literal(literal) if literal.0.len() == 1 => Some(literal.0[0] == byte),
        _ => None,
    };
    (0..128).map(has).collect::<Option<Vec<_>>>()?.try_into().ok()
}

struct Search<'a> {
    program: &'a [Instruction],
    text: &'a [u8],
    slots: &'a mut [Option<usize>],
    patience: usize,
}

impl Search<'_> {
    fn spend(&mut self, steps: usize) -> Result<(), GaveUp> {
        self.patience = self.patience.checked_sub(steps).ok_or(GaveUp)?;
        Ok(())
    }

    /// Whether the instructions from the one with this `number` on match at the offset `at`.
    fn from(&mut self, number: usize, at: usize) -> Result<bool, GaveUp> {
        self.spend(1)?;
        let rest = &self.text[at..];
        let next = number + 1;
        let Some(instruction) = self.program.get(number) else { return Ok(true) };
        Ok(match *instruction {
            Instruction::Literal(ref own) => {
                rest.starts_with(own) && self.from(next, at + own.len())?
            }
            Instruction::Start => at == 0 && self.from(next, at)?,
            Instruction::End => rest.is_empty() && self.from(next, at)?,
            Instruction::Jump(target) => self.from(target, at)?,
            Instruction::OrElse(other) => self.from(next, at)? || self.from(other, at)?,
            Instruction::Save(slot) => {
                let before = self.slots[slot].replace(at);
                let matches = self.from(next, at)?;
                if !matches {
                    self.slots[slot] = before;
                }
                matches
            }
            Instruction::Run { ref is_member, least, most } => {
                let is_in_class = |byte: &&u8| is_member[usize::from(**byte & 0x7f)];
                let longest = rest.iter().take(most).take_while(is_in_class).count();
                self.spend(longest)?;
                for length in (least..=longest).rev() {
                    if self.from(next, at + length)? {
                        return Ok(true);
                    }
                }
                false
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn random_pattern(rng: &mut fastrand::Rng, depth: usize) -> String {
        let part = |rng: &mut fastrand::Rng| match rng.u8(..if depth == 0 { 4 } else { 7 }) {
            0 => ["a", "ab", "/", "^", "$", "(?i:A)"][rng.usize(..6)].to_owned(),
            1..=3 => {
                let class = ["a", ".", "[^/]", "[bc]"][rng.usize(..4)];
                format!("{class}{}", ["", "*", "+", "?", "{2,3}"][rng.usize(..5)])
            }
            4 => format!("({})", random_pattern(rng, depth - 1)),
            5 => format!("({})?", random_pattern(rng, depth - 1)),
            _ => format!("({}|{})", random_pattern(rng, depth - 1), random_pattern(rng, depth - 1)),
        };
        (0..rng.usize(1..4)).map(|_| part(rng)).collect()
    }

    #[test]
    fn it_finds_the_groups_that_the_library_does() {
        let mut compared = 0;
        for seed in 0..400 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let pattern = random_pattern(&mut rng, 2);
            let regex = regex::Regex::new(&pattern).unwrap();
            let Some(simple) = SimpleGroups::new(&regex_syntax::parse(&pattern).unwrap()) else {
                continue;
            };
            for _ in 0..20 {
                let text = String::from_iter(
                    (0..rng.usize(..10)).flat_map(|_| rng.choice(['a', 'b', 'c', '/'])),
                );
                let expected = regex.captures(&text);
                let start = expected.as_ref().map_or(0, |groups| groups.get_match().start());
                let mut slots = Vec::new();
                let Ok(matches) = simple.matches_at(text.as_bytes(), start, &mut slots) else {
                    continue;
                };
                assert_eq!(matches, expected.is_some(), "{pattern} in {text}");
                for (group, ends) in expected.iter().flat_map(|all| all.iter()).zip(slots.chunks(2))
                {
                    assert_eq!(
                        group.map(|it| (it.start(), it.end())),
                        ends[0].zip(ends[1]),
                        "{pattern} in {text}"
                    );
                    compared += 1;
                }
            }
        }
        assert!(compared > 3000, "{compared}");
    }
}
