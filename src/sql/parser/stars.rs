//! The spellings of `*` that sqlparser lacks, as `COLUMNS(…)` or with the brackets that it wants.

use sqlparser::keywords::Keyword::*;
use sqlparser::tokenizer::Token;

use super::keywords::ends_an_item;
use super::tree::Tree;

/// How many of `trees` come before the next comma or clause.
fn item_length(trees: &[Tree]) -> usize {
    let ends = |pair: &[Tree]| *pair[1].token() == Token::Comma || ends_an_item(&pair[0], &pair[1]);
    trees.windows(2).position(ends).map_or(trees.len(), |at| at + 1)
}

/// `COLUMNS(selector)`
pub(super) fn columns(selector: Vec<Tree>) -> [Tree; 2] {
    let span = selector[0].span();
    [Tree::word("COLUMNS", span), Tree::parenthesized(selector, span)]
}

pub(super) fn respell(trees: &mut Vec<Tree>) {
    for index in (0..trees.len()).rev() {
        if *trees[index].token() != Token::Mul {
            continue;
        }
        let (span, before) = (trees[index].span(), index.checked_sub(1).map(|at| &trees[at]));
        let starts_an_item = before.is_none_or(|before| {
            *before.token() == Token::Comma || matches!(before.keyword(), SELECT | DISTINCT)
        });
        let is_key = index > 1 && trees[index - 2].keyword() == ORDER;
        if !starts_an_item && !is_key {
            continue;
        }
        let next = trees.get(index + 1).map_or(NoKeyword, Tree::keyword);
        let has_brackets = trees.get(index + 2).is_some_and(|tree| *tree.token() == Token::LParen);
        let end = index + item_length(&trees[index..]);
        match next {
            // `*COLUMNS(…)` is `unpack(COLUMNS(…))`.
            COLUMNS if has_brackets => {
                let call = trees.drain(index..index + 3).skip(1).collect();
                let unpack = [Tree::word("unpack", span), Tree::parenthesized(call, span)];
                trees.splice(index..index, unpack);
            }
            // `* LIKE 'a%'` is `COLUMNS(lambda c: c LIKE 'a%')`.
            LIKE | ILIKE | GLOB | SIMILAR | NOT => {
                let word = |text| Tree::word(text, span);
                let header = [word("lambda"), word("c"), Tree::made(Token::Colon, span), word("c")];
                let lambda = header.into_iter().chain(trees.drain(index..end).skip(1)).collect();
                trees.splice(index..index, columns(lambda));
            }
            REPLACE if !has_brackets => {
                let replacement = trees.drain(index + 2..end).collect();
                trees.insert(index + 2, Tree::parenthesized(replacement, span));
            }
            _ if is_key => {
                let length = if next == EXCLUDE { 3.min(end - index) } else { 1 };
                let star = trees.drain(index..index + length).collect();
                trees.splice(index..index, columns(star));
            }
            _ => {}
        }
    }
}
