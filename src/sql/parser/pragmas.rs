//! PRAGMA and CALL, rewritten as the queries and the settings that they stand for.

use sqlparser::keywords::Keyword::{CALL, PRAGMA};
use sqlparser::tokenizer::Token;

use super::span_of;
use super::tree::Tree;
use crate::{Error, Result};

/// Each is the table function whose name has `pragma_` before it.
const QUERIES: &[&str] = &["database_list", "show", "table_info", "version"];

/// Those that take no value, and the words of the statement that each stands for.
const STATEMENTS: &[(&str, &str)] = &[
    ("show_tables", "SHOW TABLES"),
    ("show_tables_expanded", "SHOW ALL TABLES"),
    ("show_databases", "SHOW DATABASES"),
    ("enable_optimizer", "SET optimizer TO true"),
    ("disable_optimizer", "SET optimizer TO false"),
    ("enable_progress_bar", "SET enable_progress_bar TO true"),
    ("disable_progress_bar", "SET enable_progress_bar TO false"),
    ("enable_print_progress_bar", "SET enable_progress_bar_print TO true"),
    ("disable_print_progress_bar", "SET enable_progress_bar_print TO false"),
    ("enable_object_cache", "SET enable_object_cache TO true"),
    ("disable_object_cache", "SET enable_object_cache TO false"),
    ("enable_profiling", "SET enable_profiling TO query_tree"),
    ("enable_profile", "SET enable_profiling TO query_tree"),
    ("disable_profiling", "RESET enable_profiling"),
    ("disable_profile", "RESET enable_profiling"),
    ("enable_verification", "SET enable_verification TO true"),
    ("disable_verification", "SET enable_verification TO false"),
    ("enable_checkpoint_on_shutdown", "SET checkpoint_on_shutdown TO true"),
    ("disable_checkpoint_on_shutdown", "SET checkpoint_on_shutdown TO false"),
    ("force_checkpoint", "CHECKPOINT"),
];

pub(super) fn rewrite(trees: &mut Vec<Tree>) -> Result<()> {
    let [verb, name, rest @ ..] = &trees[..] else { return Ok(()) };
    let Token::Word(word) = name.token() else { return Ok(()) };
    let span = name.span();
    let words = |text: &str| Vec::from_iter(text.split(' ').map(|word| Tree::word(word, span)));
    let lower_case = word.value.to_ascii_lowercase();
    *trees = match (verb.keyword(), rest) {
        // COPY is carried in a call, under a mark.
        (CALL, _) if word.quote_style == Some('`') => return Ok(()),
        (CALL, [_]) if matches!(&*lower_case, "checkpoint" | "force_checkpoint") => {
            words("CHECKPOINT")
        }
        (CALL, _) => [&words("FROM"), &trees[1..]].concat(),
        (PRAGMA, [] | [Tree::Group { .. }]) if QUERIES.contains(&&*lower_case) => {
            let args = rest.first().cloned().unwrap_or(Tree::parenthesized(Vec::new(), span));
            [words(&format!("FROM pragma_{lower_case}")), vec![args]].concat()
        }
        (PRAGMA, []) => match STATEMENTS.iter().find(|(known, _)| *known == lower_case) {
            Some((_, statement)) => words(statement),
            None => {
                return Err(Error::unsupported(format!("PRAGMA {lower_case}")).at(span_of(span)));
            }
        },
        (PRAGMA, [Tree::Group { inside, .. }]) => {
            [&words("SET"), &trees[1..2], &words("TO"), &inside[..]].concat()
        }
        (PRAGMA, _) => [&words("SET"), &trees[1..]].concat(),
        _ => return Ok(()),
    };
    Ok(())
}
