//! The marks by which the binder knows a rewritten statement or clause for what was written.
//!
//! A mark is a word in backticks, which this dialect does not let a user write.

use sqlparser::ast::{Expr, Ident, ObjectName};
use sqlparser::tokenizer::{Span, Token};

use super::tree::Tree;

/// A table function of a query: `DESCRIBE q` is `FROM describe((q))`.
pub(crate) const DESCRIBE_MARK: &str = "describe";
pub(crate) const SUMMARIZE_MARK: &str = "summarize";
/// The table functions, with no arguments, that stand for the forms of SHOW.
pub(crate) const TABLES_MARK: &str = "tables";
pub(crate) const ALL_TABLES_MARK: &str = "all tables";
pub(crate) const DATABASES_MARK: &str = "databases";
/// Stands for a select list that has no item, or for the missing end of a slice.
pub(super) const NOTHING_MARK: &str = "nothing";
/// An extra first table, whose TABLESAMPLE is that of the whole FROM clause.
pub(crate) const SAMPLE_MARK: &str = "sample";
/// The first conjunct in the condition of an ASOF join, or the first of its USING names.
pub(crate) const ASOF_MARK: &str = "asof";
/// The whole condition of the FULL join that stands for a POSITIONAL one.
pub(crate) const POSITIONAL_MARK: &str = "positional";
/// `RENAME (t.a AS b)` is `RENAME (mark AS t, a AS b)`.
pub(crate) const QUALIFIER_MARK: &str = "qualifier";
/// A function around the number in `LIMIT n%`.
pub(crate) const PERCENT_MARK: &str = "percent";
/// Among the column names of a WITH query, it comes before those of its USING KEY.
pub(crate) const KEY_MARK: &str = "key";
/// The type of a generated column that gives none.
pub(crate) const ANY_TYPE_MARK: &str = "any type";
/// Each stands first in the PARTITION BY of a window whose frame ends with these words.
pub(crate) const EXCLUSION_MARKS: [&str; 4] =
    ["exclude no others", "exclude current row", "exclude group", "exclude ties"];
/// Qualifies the name in SET VARIABLE.
pub(crate) const VARIABLE_MARK: &str = "variable";

pub(crate) fn is_mark(name: &Ident, mark: &str) -> bool {
    name.quote_style == Some('`') && name.value == mark
}

pub(crate) fn is_nothing(expr: &Expr) -> bool {
    matches!(expr, Expr::Identifier(name) if is_mark(name, NOTHING_MARK))
}

pub(crate) fn is_marked(name: &ObjectName, mark: &str) -> bool {
    name.0.first().and_then(|part| part.as_ident()).is_some_and(|first| is_mark(first, mark))
}

pub(super) fn mark(name: &str, span: Span) -> Tree {
    Tree::made(Token::make_word(name, Some('`')), span)
}
