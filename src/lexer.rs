//! Cuts SQL that is still being typed into tokens. Unlike the parser's tokenizer, it never fails: a
//! string or a comment that is not closed runs to the end. Also quotes names and text as SQL.

/// The words that cannot be a name without quotes.
pub const RESERVED: &str = "\
    ALL AND ANTI ANY AS ASC ASOF BETWEEN BY CASE CAST CREATE CROSS DEFAULT DESC DESCRIBE DISTINCT \
    ELSE END EXCEPT FALSE FETCH FOR FROM FULL GLOB GROUP HAVING ILIKE IN INNER INTERSECT INTO IS \
    JOIN LAMBDA LATERAL LEFT LIKE LIMIT NATURAL NOT NULL OFFSET ON OR ORDER OUTER PIVOT POSITIONAL \
    QUALIFY RIGHT SELECT SEMI SHOW SIMILAR SUMMARIZE TABLE TABLESAMPLE THEN TO TRUE TRY_CAST UNION \
    UNPIVOT USING WHEN WHERE WINDOW WITH";

/// The keywords that can be a name without quotes.
pub const UNRESERVED: &str = "\
    ALTER ANALYZE ATTACH BEGIN COLUMNS COMMIT CONFLICT COPY CUBE CURRENT DELETE DETACH DROP ESCAPE \
    EXCLUDE EXISTS EXPLAIN FILTER FIRST FOLLOWING GROUPING GROUPS IF IGNORE INSERT INTERVAL LAST \
    MACRO MATCHED MATERIALIZED MERGE NULLS ORDINALITY OVER PARTITION PRECEDING RANGE RECURSIVE \
    REFRESH RENAME REPLACE ROLLBACK ROLLUP ROW ROWS SAMPLE SCHEMA SEQUENCE SET SETS TABLES \
    TRUNCATE UNBOUNDED UPDATE USE VALUES VARIABLE VIEW";

pub const TYPES: &str = "\
    BIGINT BLOB BOOLEAN DATE DECIMAL DOUBLE FLOAT HUGEINT INTEGER INTERVAL JSON SMALLINT TIME \
    TIMESTAMP TIMESTAMPTZ TINYINT VARCHAR";

/// `name` as it is written in SQL: in double quotes unless it is a plain word.
pub fn as_name(name: &str) -> String {
    let is_plain = |only: Token| only.kind == Kind::Word && only.text == name && !only.is(RESERVED);
    match tokens(name).next().is_some_and(is_plain) {
        true => name.to_owned(),
        false => format!("\"{}\"", name.replace('"', "\"\"")),
    }
}

pub fn as_text(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Word,
    QuotedName,
    Text,
    Number,
    Parameter,
    Comment,
    Symbol,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub start: usize,
}

impl Token<'_> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// Whether the token is one of these words or symbols, which are separated by spaces.
    pub fn is(&self, any_of: &str) -> bool {
        any_of.split_ascii_whitespace().any(|word| word.eq_ignore_ascii_case(self.text))
    }

    /// Whether the token is a string or a quoted name with no closing quote yet.
    pub fn is_open(&self) -> bool {
        matches!(self.kind, Kind::Text | Kind::QuotedName)
            && self.text.matches(&self.text[..1]).count() % 2 == 1
    }

    /// What stands between the quotes, with doubled quotes made single.
    pub fn unquoted(&self) -> String {
        let (quote, inside) = self.text.split_at(1);
        let inside = if self.is_open() { inside } else { &inside[..inside.len() - 1] };
        inside.replace(&quote.repeat(2), quote)
    }

    pub fn name(&self) -> Option<String> {
        match self.kind {
            Kind::Word => Some(self.text.to_owned()),
            Kind::QuotedName => Some(self.unquoted()),
            _ => None,
        }
    }
}

pub fn tokens(sql: &str) -> impl Iterator<Item = Token<'_>> {
    let mut rest = sql;
    std::iter::from_fn(move || {
        rest = rest.trim_start();
        let (kind, length) = first_token(rest)?;
        let token = Token { kind, text: &rest[..length], start: sql.len() - rest.len() };
        rest = &rest[length..];
        Some(token)
    })
}

/// The kind of the token that `sql` starts with, and its length.
fn first_token(sql: &str) -> Option<(Kind, usize)> {
    let first = sql.chars().next()?;
    let until = |is_past: fn(char) -> bool| {
        sql.char_indices().skip(1).find(|(_, c)| is_past(*c)).map_or(sql.len(), |(at, _)| at)
    };
    let word = || until(|c| !c.is_alphanumeric() && c != '_');
    Some(match first {
        '\'' => (Kind::Text, quoted_length(sql, first)),
        '"' => (Kind::QuotedName, quoted_length(sql, first)),
        '-' if sql.starts_with("--") => (Kind::Comment, until(|c| c == '\n')),
        '/' if sql.starts_with("/*") => {
            (Kind::Comment, sql[2..].find("*/").map_or(sql.len(), |at| at + 4))
        }
        '$' => (Kind::Parameter, word()),
        '0'..='9' => (Kind::Number, until(|c| !c.is_alphanumeric() && c != '_' && c != '.')),
        _ if first.is_alphabetic() || first == '_' => (Kind::Word, word()),
        _ => (Kind::Symbol, first.len_utf8()),
    })
}

fn quoted_length(sql: &str, quote: char) -> usize {
    let mut quotes = sql.match_indices(quote).skip(1).map(|(at, _)| at + 1);
    while let Some(end) = quotes.next() {
        if !sql[end..].starts_with(quote) {
            return end;
        }
        quotes.next();
    }
    sql.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_and_comments_hide_what_is_in_them() {
        let texts = |sql| tokens(sql).map(|token| token.text).collect::<Vec<_>>();
        let sql = "é.1.5 'it''s' \"a -- b\"-- 'c\n/*;*/$p>'open ";
        let expected =
            ["é", ".", "1.5", "'it''s'", "\"a -- b\"", "-- 'c", "/*;*/", "$p", ">", "'open "];
        assert_eq!(texts(sql), expected);
        let inside = |sql| tokens(sql).next().unwrap().unquoted();
        assert_eq!(["'it''s'", "'it''", "'", "''"].map(inside), ["it's", "it'", "", ""]);
    }
}
