//! The types whose first word means something else in a query: `ROW(a INT)` and `UNION(a INT)`.

use sqlparser::keywords::Keyword::{self, AS, NoKeyword, ROW, UNION};
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::tree::Tree;

const QUERY_STARTS: &[&str] = &[
    "desc",
    "describe",
    "from",
    "pivot",
    "pivot_longer",
    "pivot_wider",
    "select",
    "show",
    "summarize",
    "table",
    "unpivot",
    "values",
    "with",
];

/// ROW becomes STRUCT. UNION is no keyword until it is [restored](restore), so that no other
/// rewrite takes it for a set operation.
pub(super) fn rewrite(trees: &mut [Tree]) {
    for index in 0..trees.len() {
        let [word, Tree::Group { inside, open, .. }, ..] = &trees[index..] else { continue };
        let [name, ty, ..] = &inside[..] else { continue };
        let is_a_word = |tree: &Tree| matches!(tree.token(), Token::Word(_));
        if open.token != Token::LParen || !is_a_word(name) || !is_a_word(ty) {
            continue;
        }
        match word.keyword() {
            ROW if expects_a_type(&trees[..index]) => {
                trees[index] = Tree::word("STRUCT", word.span())
            }
            UNION if !QUERY_STARTS.iter().any(|start| name.is_word(start)) => {
                if let Tree::Leaf(token) = &mut trees[index] {
                    set_keyword(token, NoKeyword);
                }
            }
            _ => {}
        }
    }
}

/// After `::`, AS, or the name of a column or a field.
fn expects_a_type(before: &[Tree]) -> bool {
    let is_a_name =
        |tree: &Tree| matches!(tree.token(), Token::Word(it) if !is_an_operator(it.keyword));
    match before {
        [.., last] if *last.token() == Token::DoubleColon || last.keyword() == AS => true,
        [name] => is_a_name(name),
        [.., comma, name] => comma.is_comma() && is_a_name(name),
        [] => false,
    }
}

/// Whether a value follows it.
fn is_an_operator(keyword: Keyword) -> bool {
    use Keyword::{ALL, CASE, DISTINCT, NOT, SELECT, VALUES};
    matches!(keyword, ALL | CASE | DISTINCT | NOT | SELECT | VALUES)
}

pub(super) fn restore(tokens: &mut [TokenWithSpan]) {
    for index in 1..tokens.len() {
        let is_union = matches!(&tokens[index - 1].token, Token::Word(word)
            if word.quote_style.is_none() && word.value.eq_ignore_ascii_case("union"));
        if is_union && tokens[index].token == Token::LParen {
            set_keyword(&mut tokens[index - 1], UNION);
        }
    }
}

fn set_keyword(token: &mut TokenWithSpan, keyword: Keyword) {
    if let Token::Word(word) = &mut token.token {
        word.keyword = keyword;
    }
}
