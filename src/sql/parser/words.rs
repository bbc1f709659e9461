//! Steps for the statements that are parsed here and not by sqlparser, some of whose words are no
//! keywords of its own.

use sqlparser::ast::ObjectName;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

pub(super) type Parsed<T> = Result<T, ParserError>;

/// `words` have one space between them, and match in any case.
pub(super) trait Words {
    fn sees(&self, words: &str) -> bool;

    /// Goes past `words` if they come next.
    fn takes(&mut self, words: &str) -> bool;

    fn needs(&mut self, words: &str) -> Parsed<()>;

    /// What `read` makes of what follows `words`, if those come next.
    fn after<T>(
        &mut self,
        words: &str,
        read: impl FnOnce(&mut Self) -> Parsed<T>,
    ) -> Parsed<Option<T>> {
        if self.takes(words) { read(self).map(Some) } else { Ok(None) }
    }

    fn dotted_name(&mut self) -> Parsed<ObjectName>;

    fn fail<T>(&self, expected: &str) -> Parsed<T>;
}

impl Words for Parser<'_> {
    fn sees(&self, words: &str) -> bool {
        words.split(' ').enumerate().all(|(ahead, wanted)| {
            let Token::Word(word) = &self.peek_nth_token_ref(ahead).token else { return false };
            word.quote_style.is_none() && word.value.eq_ignore_ascii_case(wanted)
        })
    }

    fn takes(&mut self, words: &str) -> bool {
        let is_next = self.sees(words);
        if is_next {
            words.split(' ').for_each(|_| self.advance_token());
        }
        is_next
    }

    fn needs(&mut self, words: &str) -> Parsed<()> {
        if self.takes(words) { Ok(()) } else { self.fail(words) }
    }

    fn dotted_name(&mut self) -> Parsed<ObjectName> {
        self.parse_object_name(false)
    }

    fn fail<T>(&self, expected: &str) -> Parsed<T> {
        self.expected_ref(expected, self.peek_token_ref())
    }
}
