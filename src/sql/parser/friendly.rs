//! DuckDB's shorter spellings within a query, respelled as the standard ones.

use sqlparser::keywords::Keyword::*;
use sqlparser::tokenizer::Token;

use super::tree::Tree;

/// `name: x` in a select list or a FROM clause becomes `x AS name`.
pub(super) fn prefix_aliases(trees: Vec<Tree>) -> Vec<Tree> {
    let is_comma = |tree: &Tree| *tree.token() == Token::Comma;
    let ends_an_item = |tree: &Tree, before: Option<&Tree>| {
        let compares =
            tree.keyword() == FROM && before.is_some_and(|before| before.keyword() == DISTINCT);
        let is_clause = matches!(
            tree.keyword(),
            SELECT | FROM | WHERE | GROUP | HAVING | WINDOW | QUALIFY | ORDER | LIMIT | OFFSET
        );
        let is_join = matches!(
            tree.keyword(),
            JOIN | INNER | CROSS | FULL | NATURAL | ON | USING | SEMI | ANTI | OUTER
        );
        is_comma(tree) || tree.is_set_operator() || is_clause && !compares || is_join
    };
    let (mut rewritten, mut pending) = (Vec::<Tree>::with_capacity(trees.len()), None);
    let (mut trees, mut is_in_query) = (trees.into_iter().peekable(), false);
    while let Some(tree) = trees.next() {
        let is_side = matches!(tree.keyword(), LEFT | RIGHT)
            && trees.peek().is_some_and(|next| matches!(next.keyword(), JOIN | OUTER));
        if is_side || ends_an_item(&tree, rewritten.last()) {
            rewritten.extend(pending.take().into_iter().flatten());
        }
        is_in_query |= matches!(tree.keyword(), SELECT | FROM);
        let starts_an_item = rewritten.last().is_some_and(|last| {
            is_comma(last) || matches!(last.keyword(), SELECT | DISTINCT | FROM | JOIN)
        });
        if is_in_query
            && starts_an_item
            && matches!(tree.token(), Token::Word(_))
            && trees.next_if(|next| *next.token() == Token::Colon).is_some()
        {
            pending = Some([Tree::word("AS", tree.span()), tree]);
        } else {
            rewritten.push(tree);
        }
    }
    rewritten.extend(pending.into_iter().flatten());
    rewritten
}

/// `*COLUMNS(…)` as an argument becomes `unpack(COLUMNS(…))`, and `FILTER (x)` gets its WHERE.
pub(super) fn calls(trees: &mut Vec<Tree>) {
    for index in (0..trees.len()).rev() {
        let starts_an_item = index == 0 || *trees[index - 1].token() == Token::Comma;
        let follows_a_call = index > 0 && *trees[index - 1].token() == Token::LParen;
        match &mut trees[index..] {
            [star, word, Tree::Group { .. }, ..]
                if starts_an_item && *star.token() == Token::Mul && word.keyword() == COLUMNS =>
            {
                let span = star.span();
                let columns = trees.drain(index..index + 3).skip(1).collect();
                trees.splice(
                    index..index,
                    [Tree::word("unpack", span), Tree::parenthesized(columns, span)],
                );
            }
            [word, Tree::Group { inside, .. }, ..]
                if follows_a_call
                    && word.keyword() == FILTER
                    && inside.first().is_some_and(|first| first.keyword() != WHERE) =>
            {
                inside.insert(0, Tree::word("WHERE", word.span()));
            }
            _ => {}
        }
    }
}
