//! Which words are names. sqlparser reserves the words of many dialects; here only DuckDB's count,
//! so that a column can be called `top`, `view` or `interval`.

use sqlparser::keywords::Keyword::{self, *};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::tree::Tree;

/// The words that end a select list, and so are no alias unless AS comes first.
pub(super) fn begins_a_clause(keyword: Keyword) -> bool {
    const WORDS: &[Keyword] = &[
        END, EXCEPT, FETCH, FOR, FROM, GROUP, HAVING, INTERSECT, INTO, LIMIT, OFFSET, ON, ORDER,
        QUALIFY, RETURNING, SELECT, UNION, USING, WHERE, WINDOW, WITH,
    ];
    WORDS.contains(&keyword)
}

/// Whether `tree` is the first word of a clause. The GROUP of WITHIN GROUP is not, nor is the FROM
/// of IS DISTINCT FROM, nor the ON of DISTINCT ON.
pub(super) fn ends_an_item(before: &Tree, tree: &Tree) -> bool {
    let continues_the_item = matches!(
        (before.keyword(), tree.keyword()),
        (WITHIN, GROUP) | (DISTINCT, FROM | ON) | (_, END | WITH)
    );
    begins_a_clause(tree.keyword()) && !continues_the_item
}

/// Whether the token at `index` begins a FROM clause, unlike the FROM of `IS DISTINCT FROM`.
pub(super) fn is_from_clause(trees: &[Tree], index: usize) -> bool {
    let before =
        |steps: usize| index.checked_sub(steps).map_or(NoKeyword, |at| trees[at].keyword());
    let is_comparison = before(1) == DISTINCT && matches!(before(2), IS | NOT);
    trees[index].keyword() == FROM && !is_comparison
}

pub(super) fn begins_a_join(keyword: Keyword) -> bool {
    const WORDS: &[Keyword] =
        &[ANTI, ASOF, CROSS, FULL, INNER, JOIN, LEFT, NATURAL, OUTER, RIGHT, SEMI];
    WORDS.contains(&keyword)
}

/// Whether the next word, which could begin a form of its own, is the name of a column.
pub(super) fn is_column_next(parser: &Parser) -> bool {
    let token = |ahead| &parser.peek_nth_token_ref(ahead).token;
    let Token::Word(word) = token(0) else { return false };
    match (word.keyword, token(1)) {
        (_, Token::LParen) => false,
        (INTERVAL, Token::Number(..) | Token::SingleQuotedString(_) | Token::Placeholder(_)) => {
            false
        }
        // `INTERVAL n DAY` and `INTERVAL -1 DAY`.
        (INTERVAL, Token::Word(count)) => count.keyword != NoKeyword || !is_unit(token(2)),
        (INTERVAL, Token::Minus) => !is_unit(token(3)),
        (INTERVAL | EXISTS | TRIM, _) => true,
        // The binder makes a call of these, unless a column has the name.
        (CURRENT_DATE | CURRENT_TIME | CURRENT_TIMESTAMP | LOCALTIME | LOCALTIMESTAMP, _) => true,
        _ => false,
    }
}

fn is_unit(token: &Token) -> bool {
    const UNITS: [&str; 7] = ["year", "month", "week", "day", "hour", "minute", "second"];
    let Token::Word(word) = token else { return false };
    UNITS.contains(&word.value.to_ascii_lowercase().trim_end_matches('s'))
}

/// Makes a plain name of each keyword that can mean nothing else where it stands.
pub(super) fn unreserve(trees: &mut [Tree]) {
    for index in 0..trees.len() {
        let next = trees.get(index + 1).map(Tree::token);
        let is_name = match trees[index].keyword() {
            NoKeyword => false,
            _ if index > 0 && *trees[index - 1].token() == Token::Period => true,
            DIV | MATCH | MEMBER | MINUS | OPERATOR | REGEXP | RLIKE | XOR => true,
            TABLESAMPLE => index > 0 && trees[index - 1].keyword() == AS,
            CUBE | ROLLUP => next != Some(&Token::LParen),
            TOP => !matches!(next, Some(Token::Number(..))),
            _ => false,
        };
        if is_name
            && let Tree::Leaf(leaf) = &mut trees[index]
            && let Token::Word(word) = &mut leaf.token
        {
            word.keyword = NoKeyword;
        }
    }
}
