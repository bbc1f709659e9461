//! Rewrites the forms that sqlparser does not know as ones that it does. Tokens are moved, never
//! text, so each keeps its place for errors.

use sqlparser::ast::DollarQuotedString;
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::Token;

use super::keywords::{ends_an_item, is_from_clause, unreserve};
use super::tree::{Tree, position};
use super::{
    change, clauses, friendly, lambda, macros, pivot, sample, stars, statements, type_names,
};
use crate::Result;

/// The table function that reads a file of any format.
pub(crate) const READ_FILE: &str = "read_file";

pub(super) fn rewrite(trees: Vec<Tree>) -> Result<Vec<Tree>> {
    rewrite_group(trees, true)
}

/// `from_is_a_clause` is false in the arguments of `extract(… FROM …)` and its like.
fn rewrite_group(mut trees: Vec<Tree>, from_is_a_clause: bool) -> Result<Vec<Tree>> {
    unreserve(&mut trees);
    type_names::rewrite(&mut trees);
    let mut callee = Keyword::NoKeyword;
    for tree in &mut trees {
        if let Tree::Group { open, inside, .. } = tree {
            if open.token == Token::LBracket {
                friendly::slice_steps(inside);
            }
            let takes_from = matches!(
                callee,
                Keyword::EXTRACT
                    | Keyword::SUBSTRING
                    | Keyword::SUBSTR
                    | Keyword::TRIM
                    | Keyword::OVERLAY
            );
            *inside = rewrite_group(std::mem::take(inside), !takes_from)?;
        }
        callee = tree.keyword();
    }
    let trees = plain_tokens(array_subqueries(lambda::rewrite(trees)));
    if from_is_a_clause { rewrite_level(trees) } else { Ok(trees) }
}

/// Rewrites the trees between one pair of brackets. The groups among them are done already.
fn rewrite_level(mut trees: Vec<Tree>) -> Result<Vec<Tree>> {
    macros::bracket_queries(&mut trees, rewrite_level)?;
    statements::definitions(&mut trees, rewrite_level)?;
    statements::rewrite(&mut trees, rewrite_level)?;
    pivot::rewrite(&mut trees, rewrite_level)?;
    clauses::positional_joins(&mut trees);
    clauses::asof_joins(&mut trees)?;
    clauses::recursion_keys(&mut trees)?;
    clauses::frame_exclusion(&mut trees);
    sample::table_samples(&mut trees)?;
    sample::percent_limit(&mut trees);
    let mut trees = friendly::prefix_aliases(trees);
    friendly::filters(&mut trees);
    friendly::quantified_values(&mut trees);
    friendly::nested_sets(&mut trees);
    friendly::nulls_before_order(&mut trees);
    stars::rewrite(&mut trees);
    Ok(select_first(parameter_paths(trees)))
}

/// `**`, `<->` and `#1` become one token each, `ISNULL` becomes `IS NULL`, and all text is quoted
/// alike.
fn plain_tokens(trees: Vec<Tree>) -> Vec<Tree> {
    let mut rewritten: Vec<Tree> = Vec::with_capacity(trees.len());
    for tree in trees {
        let span = tree.span();
        match (rewritten.last_mut(), tree.token()) {
            (Some(last), Token::Mul)
                if *last.token() == Token::Mul && last.span().end == span.start =>
            {
                let power = Token::CustomBinaryOperator("**".to_owned());
                *last = Tree::made(power, last.span().union(&span));
            }
            (Some(last), Token::Number(digits, _)) if *last.token() == Token::Sharp => {
                let position = Token::Placeholder(format!("#{digits}"));
                *last = Tree::made(position, last.span().union(&span));
            }
            (Some(last), Token::Arrow) if *last.token() == Token::Lt => {
                *last = Tree::made(Token::TwoWayArrow, last.span().union(&span));
            }
            (
                _,
                Token::EscapedStringLiteral(text)
                | Token::NationalStringLiteral(text)
                | Token::DollarQuotedString(DollarQuotedString { value: text, .. }),
            ) => rewritten.push(Tree::made(Token::SingleQuotedString(text.clone()), span)),
            (Some(_), _) if tree.is_word("isnull") => {
                rewritten.extend([Tree::word("IS", span), Tree::word("NULL", span)]);
            }
            _ => rewritten.push(tree),
        }
    }
    rewritten
}

/// `ARRAY(query)` becomes `coalesce((SELECT list(COLUMNS(*)) FROM (query)), list_value())`.
fn array_subqueries(mut trees: Vec<Tree>) -> Vec<Tree> {
    for index in 1..trees.len() {
        let callee = trees[index - 1].keyword();
        let span = trees[index - 1].span();
        if callee != Keyword::ARRAY || *trees[index].token() != Token::LParen {
            continue;
        }
        let word = |text| Tree::word(text, span);
        let group = |inside| Tree::parenthesized(inside, span);
        let query = std::mem::replace(&mut trees[index], word("NULL"));
        let column = group(vec![word("COLUMNS"), group(vec![Tree::made(Token::Mul, span)])]);
        let list = group(vec![word("SELECT"), word("list"), column, word("FROM"), query]);
        trees[index - 1] = word("coalesce");
        trees[index] = group(vec![
            list,
            Tree::made(Token::Comma, span),
            word("list_value"),
            group(Vec::new()),
        ]);
    }
    trees
}

/// `FROM $path` becomes `FROM read_file($path)`, and likewise `FROM ['a.csv', 'b.csv']`.
fn parameter_paths(mut trees: Vec<Tree>) -> Vec<Tree> {
    let verb = change::verb(&trees);
    let mut is_in_from = false;
    let mut precedes_a_table = |index: usize| {
        use Keyword::*;
        let keyword = trees[index].keyword();
        is_in_from &= !matches!(
            keyword,
            SELECT | WHERE | GROUP | ORDER | ON | USING | INTO | WINDOW | VALUES | RETURNING
        );
        let opens_a_table = keyword == JOIN || is_from_clause(&trees, index);
        is_in_from |= opens_a_table;
        // The source of a MERGE or a DELETE.
        let opens_a_source = keyword == USING && matches!(verb, MERGE | DELETE);
        opens_a_table || opens_a_source || is_in_from && trees[index].is_comma()
    };
    let tables: Vec<usize> = (1..trees.len()).filter(|index| precedes_a_table(index - 1)).collect();
    for index in tables.into_iter().rev() {
        if matches!(trees[index].token(), Token::Placeholder(_) | Token::LBracket) {
            let span = trees[index].span();
            let path = std::mem::replace(&mut trees[index], Tree::word(READ_FILE, span));
            trees.insert(index + 1, Tree::parenthesized(vec![path], span));
        }
    }
    trees
}

/// `FROM t SELECT a WHERE …` becomes `SELECT a FROM t WHERE …`, and with no SELECT, `SELECT *`.
fn select_first(mut trees: Vec<Tree>) -> Vec<Tree> {
    use Keyword::*;
    if matches!(change::verb(&trees), DELETE | UPDATE | MERGE | COPY | SHOW) {
        return trees;
    }
    let mut rewritten = Vec::with_capacity(trees.len() + 2);
    let mut rest = trees.as_mut_slice();
    while !rest.is_empty() {
        let length = rest.iter().position(Tree::is_set_operator).map_or(rest.len(), |at| at + 1);
        let (block, after) = rest.split_at_mut(length);
        rest = after;
        let from = (0..block.len()).find(|&at| is_from_clause(block, at));
        let select = position(block, &[SELECT]);
        let mut star_at = None;
        match (from, select) {
            (Some(from), None) => star_at = Some(from),
            (Some(from), Some(select)) if from < select => {
                let end = (select + 1..block.len())
                    .find(|&at| ends_an_item(&block[at - 1], &block[at]))
                    .unwrap_or(block.len());
                block[from..end].rotate_left(select - from);
            }
            _ => {}
        }
        for (index, tree) in block.iter_mut().enumerate() {
            let span = tree.span();
            if star_at == Some(index) {
                rewritten.extend([Tree::word("SELECT", span), Tree::made(Token::Mul, span)]);
            }
            rewritten.push(std::mem::replace(tree, Tree::made(Token::EOF, span)));
        }
    }
    rewritten
}
