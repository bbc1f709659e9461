//! Measures of likeness for ASCII texts of up to 64 characters, such as names and codes. A word has
//! a bit for each position of one text, so a pass over the other is all that it takes.

/// The positions of each character in one text. It is kept from row to row, since a join compares
/// one text with many.
pub(super) struct Positions<'a> {
    text: &'a [u8],
    of_character: [u64; 128],
}

pub(super) fn is_short(text: &str) -> bool {
    (1..=64).contains(&text.len()) && text.is_ascii()
}

/// A word whose lowest `count` bits are set.
fn low_bits(count: usize) -> u64 {
    !u64::MAX.unbounded_shl(count as u32)
}

impl<'a> Positions<'a> {
    pub fn new() -> Self {
        Self { text: &[], of_character: [0; 128] }
    }

    fn of(&self, character: u8) -> u64 {
        self.of_character[usize::from(character & 0x7f)]
    }

    /// Makes them those of `text`, which [`is_short`].
    pub fn set(&mut self, text: &'a str) -> &Self {
        if self.text != text.as_bytes() {
            self.text.iter().for_each(|&old| self.of_character[usize::from(old)] = 0);
            self.text = text.as_bytes();
            for (position, &new) in self.text.iter().enumerate() {
                self.of_character[usize::from(new)] |= 1 << position;
            }
        }
        self
    }

    /// Myers's algorithm. It keeps one column of the table of distances, as the positions where a
    /// cell is one more than the cell above it, and those where it is one less.
    pub fn levenshtein(&self, other: &str) -> i64 {
        let last = 1 << (self.text.len() - 1);
        let mut distance = self.text.len() as i64;
        let mut rises = u64::MAX;
        let mut falls = 0;
        for character in other.bytes() {
            let equal = self.of(character);
            let same_diagonal = ((equal & rises).wrapping_add(rises) ^ rises) | equal | falls;
            let gains = falls | !(same_diagonal | rises);
            let losses = rises & same_diagonal;
            distance += i64::from(gains & last != 0) - i64::from(losses & last != 0);
            let gains = gains << 1 | 1;
            rises = losses << 1 | !(same_diagonal | gains);
            falls = gains & same_diagonal;
        }
        distance
    }

    /// `other` is short too. A similarity that is below `least` may be given as 0.
    pub fn jaro(&self, other: &str, least: f64) -> f64 {
        let other = other.as_bytes();
        let reach = (self.text.len().max(other.len()) / 2).saturating_sub(1);
        // Each character of `other` takes the first free one like it that is within reach.
        let mut window = low_bits(reach + 1);
        let mut taken = 0_u64;
        let mut matched = 0_u64;
        for (position, &character) in other.iter().enumerate() {
            let free = self.of(character) & window & !taken;
            taken |= free & free.wrapping_neg();
            matched |= u64::from(free != 0) << position;
            window = window << 1 | u64::from(position < reach);
        }
        let matches = f64::from(taken.count_ones());
        // The best case has no match out of order. It is multiplied out, since to divide is slow.
        let lengths = (self.text.len() + other.len()) as f64;
        let product = (self.text.len() * other.len()) as f64;
        if taken == 0 || matches * lengths < (3.0 * least - 1.001) * product {
            return 0.0;
        }
        let mut out_of_order = 0;
        while taken != 0 {
            let own = self.text[taken.trailing_zeros() as usize];
            out_of_order += u32::from(own != other[matched.trailing_zeros() as usize]);
            taken &= taken - 1;
            matched &= matched - 1;
        }
        let in_order = matches - f64::from(out_of_order / 2);
        (matches / self.text.len() as f64 + matches / other.len() as f64 + in_order / matches) / 3.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_measures_are_those_of_the_general_algorithms() {
        let mut rng = fastrand::Rng::with_seed(1);
        let texts = Vec::from_iter((0..120).map(|number| {
            let length = rng.usize(1..=if number % 2 == 0 { 8 } else { 64 });
            String::from_iter((0..length).map(|_| rng.char('a'..='e')))
        }));
        let mut positions = Positions::new();
        for a in &texts {
            for b in &texts {
                assert_eq!(positions.set(a).levenshtein(b), strsim::levenshtein(a, b) as i64);
                let similarity = strsim::jaro(a, b);
                assert_eq!(positions.set(a).jaro(b, 0.0), similarity, "{a} {b}");
                assert_eq!(positions.set(a).jaro(b, similarity), similarity, "{a} {b}");
            }
        }
    }
}
