//! Lambdas. `x -> body` and list comprehensions are rewritten with `lambda x: body`, and that one
//! form is parsed. An arrow is a lambda only where a function expects one; elsewhere it reads JSON.

use sqlparser::ast::{
    Expr, LambdaFunction, LambdaFunctionParameter, LambdaSyntax, OneOrManyWithParens,
};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Span, Token, TokenWithSpan};

use super::tree::Tree;
use crate::data::same_name;
use crate::plan::LambdaKind;

const FUNCTIONS: [(&[&str], LambdaKind); 3] = [
    (
        &["list_transform", "array_transform", "list_apply", "array_apply", "apply"],
        LambdaKind::Transform,
    ),
    (&["list_filter", "array_filter", "filter"], LambdaKind::Filter),
    (&["list_reduce", "array_reduce", "reduce"], LambdaKind::Reduce),
];

/// What the function `name` does with its lambda, if it takes one.
pub(crate) fn lambda_kind(name: &str) -> Option<LambdaKind> {
    let found =
        FUNCTIONS.iter().find(|(names, _)| names.iter().any(|known| same_name(known, name)));
    found.map(|(_, kind)| *kind)
}

/// Whether `lambda a, b:` comes next. Without its colon, `lambda` is the name of a column.
pub(super) fn is_next(parser: &Parser) -> bool {
    let token = |ahead| &parser.peek_nth_token_ref(ahead).token;
    let is_name = |ahead| matches!(token(ahead), Token::Word(_));
    if !matches!(token(0), Token::Word(word) if word.keyword == Keyword::LAMBDA) {
        return false;
    }
    let names = (1..).step_by(2).take_while(|&at| is_name(at));
    let after_last_name = names.map(|at| token(at + 1)).find(|next| **next != Token::Comma);
    after_last_name == Some(&Token::Colon)
}

pub(super) fn parse(parser: &mut Parser) -> Result<Expr, ParserError> {
    parser.advance_token();
    let names = parser.parse_comma_separated(Parser::parse_identifier)?;
    parser.expect_token(&Token::Colon)?;
    let parameters =
        names.into_iter().map(|name| LambdaFunctionParameter { name, data_type: None });
    Ok(Expr::Lambda(LambdaFunction {
        params: OneOrManyWithParens::Many(parameters.collect()),
        body: Box::new(parser.parse_expr()?),
        syntax: LambdaSyntax::LambdaKeyword,
    }))
}

pub(super) fn rewrite(trees: Vec<Tree>) -> Vec<Tree> {
    let mut rewritten: Vec<Tree> = Vec::with_capacity(trees.len());
    for mut tree in trees {
        if let Tree::Group { open, inside, .. } = &mut tree {
            if open.token == Token::LBracket
                && let Some(call) = comprehension(inside, open.span)
            {
                rewritten.extend(call);
                continue;
            }
            if let [before @ .., callee] = &rewritten[..]
                && matches!(callee.token(), Token::Word(name) if lambda_kind(&name.value).is_some())
            {
                let is_chained = before.last().is_some_and(|tree| *tree.token() == Token::Period);
                rewrite_arrow(inside, is_chained);
            } else if rewritten.last().is_some_and(|callee| callee.keyword() == Keyword::COLUMNS) {
                rewrite_arrow(inside, true);
            }
        }
        rewritten.push(tree);
    }
    rewritten
}

/// `lambda parameters:`
fn header(parameters: Vec<Tree>, span: Span) -> Vec<Tree> {
    [vec![Tree::word("lambda", span)], parameters, vec![Tree::made(Token::Colon, span)]].concat()
}

/// The lambda is the second of the `arguments`, or the first in `list.f(…)` and `COLUMNS(…)`.
fn rewrite_arrow(arguments: &mut Vec<Tree>, is_first: bool) {
    let second = arguments.iter().position(Tree::is_comma).map(|at| at + 1);
    let Some(start) = (if is_first { Some(0) } else { second }) else { return };
    let [names, arrow, ..] = &arguments[start..] else { return };
    let parameters = match (names, arrow.token()) {
        (Tree::Group { inside, .. }, Token::Arrow) => inside.clone(),
        (name, Token::Arrow) => vec![name.clone()],
        _ => return,
    };
    let header = header(parameters, names.span());
    arguments.splice(start..start + 2, header);
}

/// `[e FOR x IN l]` becomes `list_apply(l, lambda x: e)`. With `IF c`, the body is
/// `CASE WHEN c THEN [e] END` and the result is flattened, so positions count every element.
fn comprehension(inside: &mut Vec<Tree>, span: Span) -> Option<[Tree; 2]> {
    let find =
        |keyword, start: usize| (start..inside.len()).find(|&at| inside[at].keyword() == keyword);
    let for_at = find(Keyword::FOR, 1)?;
    let in_at = find(Keyword::IN, for_at + 2)?;
    let if_at = find(Keyword::IF, in_at + 2);
    let mut after = |at: usize| inside.drain(at..).skip(1).collect::<Vec<_>>();
    let test = if_at.map(&mut after);
    let mut arguments = after(in_at);
    let parameters = after(for_at);
    let value = std::mem::take(inside);
    let word = |text| Tree::word(text, span);
    let call = |name, arguments| [word(name), Tree::parenthesized(arguments, span)];
    arguments.push(Tree::made(Token::Comma, span));
    arguments.extend(header(parameters, span));
    let Some(test) = test else {
        arguments.extend(value);
        return Some(call("list_apply", arguments));
    };
    let open = TokenWithSpan::new(Token::LBracket, span);
    let close = TokenWithSpan::new(Token::RBracket, span);
    let kept = Tree::Group { open, inside: value, close };
    arguments.extend([
        word("CASE"),
        word("WHEN"),
        Tree::parenthesized(test, span),
        word("THEN"),
        kept,
        word("END"),
    ]);
    Some(call("flatten", call("list_transform", arguments).into()))
}
