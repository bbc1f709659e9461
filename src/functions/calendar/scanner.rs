//! A cursor over the text of a date, a time or an interval.

use std::ops::RangeInclusive;

/// A method that returns `None` may have consumed some of the text.
#[derive(Clone, Copy)]
pub(super) struct Scanner<'a> {
    pub rest: &'a str,
}

impl<'a> Scanner<'a> {
    /// What `read` makes of `text`, provided that it leaves nothing but white space.
    #[inline]
    pub fn whole<T>(text: &'a str, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut scanner = Self { rest: text.trim_ascii() };
        read(&mut scanner).filter(|_| scanner.is_done())
    }

    pub fn is_done(&self) -> bool {
        self.rest.is_empty()
    }

    /// Consumes `expected`, in any case, if it comes next.
    #[inline]
    pub fn eat(&mut self, expected: &str) -> bool {
        match self.rest.split_at_checked(expected.len()) {
            Some((head, rest)) if head.eq_ignore_ascii_case(expected) => {
                self.rest = rest;
                true
            }
            _ => false,
        }
    }

    #[inline]
    pub fn expect(&mut self, expected: &str) -> Option<()> {
        self.eat(expected).then_some(())
    }

    /// Consumes up to `limit` ASCII characters that pass `test`.
    #[inline]
    pub fn take(&mut self, limit: usize, test: impl Fn(&u8) -> bool) -> &'a str {
        let length = self.rest.bytes().take(limit).take_while(|b| b.is_ascii() && test(b)).count();
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    pub fn skip_spaces(&mut self) {
        self.rest = self.rest.trim_ascii_start();
    }

    /// An unsigned number with as many digits as `widths` allows.
    #[inline]
    pub fn number(&mut self, widths: RangeInclusive<usize>) -> Option<i64> {
        let digits = self.take(*widths.end(), u8::is_ascii_digit);
        digits.parse().ok().filter(|_| widths.contains(&digits.len()))
    }

    /// The digits after a decimal point, as microseconds. Finer ones are dropped.
    pub fn fraction(&mut self) -> i64 {
        let digits = self.take(usize::MAX, u8::is_ascii_digit).bytes().chain([b'0'; 6]);
        digits.take(6).fold(0, |micros, digit| micros * 10 + i64::from(digit - b'0'))
    }

    /// `Z`, or `+HH[[:]MM[[:]SS]]` with either sign, as seconds east of UTC.
    pub fn utc_offset(&mut self) -> Option<i32> {
        let sign = match self.take(1, u8::is_ascii) {
            "Z" => return Some(0),
            "+" => 1,
            "-" => -1,
            _ => return None,
        };
        let mut seconds = self.number(2..=2)? * 3_600;
        for unit in [60, 1] {
            let mut ahead = *self;
            ahead.eat(":");
            let Some(count) = ahead.number(2..=2) else { break };
            seconds += count * unit;
            *self = ahead;
        }
        Some(sign * seconds as i32)
    }
}
