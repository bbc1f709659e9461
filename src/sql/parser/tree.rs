//! Tokens nested by their brackets. The limits on a statement's shape are checked here, before the
//! parser builds anything deep.

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Span, Token, TokenWithSpan};

use super::span_of;
use crate::pipeline::cancel;
use crate::{Error, Result};

pub(crate) const MAX_NESTING: usize = 1_000;

/// The most terms in a row of one operator, such as OR, `+` or UNION ALL.
const MAX_CHAIN: usize = 10_000;

/// Chains inside chains add up to the depth of the syntax tree, which must fit on the stack.
const MAX_STACKED_CHAINS: usize = 3 * MAX_CHAIN;

#[derive(Clone, Debug)]
pub(super) enum Tree {
    Leaf(TokenWithSpan),
    Group { open: TokenWithSpan, inside: Vec<Tree>, close: TokenWithSpan },
}

/// Applies the rewrites of one level to a query that a rewrite is putting in brackets of its own.
pub(super) type RewriteQuery = fn(Vec<Tree>) -> Result<Vec<Tree>>;

impl Tree {
    /// A token that the user did not write, placed at `span` for the sake of errors.
    pub fn made(token: Token, span: Span) -> Self {
        Self::Leaf(TokenWithSpan::new(token, span))
    }

    pub fn word(text: &str, span: Span) -> Self {
        Self::made(Token::make_word(text, None), span)
    }

    pub fn parenthesized(inside: Vec<Tree>, span: Span) -> Self {
        Self::Group {
            open: TokenWithSpan::new(Token::LParen, span),
            inside,
            close: TokenWithSpan::new(Token::RParen, span),
        }
    }

    /// The token itself, or the opening bracket.
    pub fn token(&self) -> &Token {
        let (Self::Leaf(token) | Self::Group { open: token, .. }) = self;
        &token.token
    }

    pub fn span(&self) -> Span {
        let (Self::Leaf(token) | Self::Group { open: token, .. }) = self;
        token.span
    }

    pub fn keyword(&self) -> Keyword {
        if let Token::Word(word) = self.token() { word.keyword } else { Keyword::NoKeyword }
    }

    pub fn is_comma(&self) -> bool {
        *self.token() == Token::Comma
    }

    /// Whether this is the unquoted word `text`, which need not be a keyword of sqlparser's.
    pub fn is_word(&self, text: &str) -> bool {
        let Token::Word(word) = self.token() else { return false };
        word.quote_style.is_none() && word.value.eq_ignore_ascii_case(text)
    }

    pub fn is_set_operator(&self) -> bool {
        matches!(self.keyword(), Keyword::UNION | Keyword::INTERSECT | Keyword::EXCEPT)
    }
}

/// Where the first of `trees` is that is any of `keywords`.
pub(super) fn position(trees: &[Tree], keywords: &[Keyword]) -> Option<usize> {
    trees.iter().position(|tree| keywords.contains(&tree.keyword()))
}

/// Where `first` is directly followed by `second`.
pub(super) fn position_of_pair(trees: &[Tree], first: Keyword, second: Keyword) -> Option<usize> {
    trees.windows(2).position(|pair| starts_with(pair, &[first, second]))
}

pub(super) fn starts_with(trees: &[Tree], keywords: &[Keyword]) -> bool {
    trees.iter().map(Tree::keyword).take(keywords.len()).eq(keywords.iter().copied())
}

pub(super) fn comma_separated(trees: &[Tree]) -> impl Iterator<Item = &[Tree]> {
    trees.split(Tree::is_comma).filter(|item| !item.is_empty())
}

pub(crate) fn too_deep() -> Error {
    Error::limit("a statement can be nested at most 1,000 levels deep")
}

fn closer(open: &Token) -> Option<Token> {
    match open {
        Token::LParen => Some(Token::RParen),
        Token::LBracket => Some(Token::RBracket),
        Token::LBrace => Some(Token::RBrace),
        _ => None,
    }
}

pub(super) fn nest(tokens: Vec<TokenWithSpan>) -> Result<Vec<Tree>> {
    let mut current = Vec::new();
    // Each bracket that is open, with the trees that came before it.
    let mut enclosing = Vec::<(TokenWithSpan, Vec<Tree>)>::new();
    // CASE and a run of prefix operators nest without brackets.
    let mut open_cases = 0_usize;
    let mut prefixes = 0;
    for token in tokens {
        cancel::spend(1);
        let keyword =
            if let Token::Word(word) = &token.token { word.keyword } else { Keyword::NoKeyword };
        match keyword {
            Keyword::CASE => open_cases += 1,
            Keyword::END => open_cases = open_cases.saturating_sub(1),
            _ => {}
        }
        let is_prefix = keyword == Keyword::NOT
            || matches!(token.token, Token::Minus | Token::Plus | Token::Tilde);
        prefixes = if is_prefix { prefixes + 1 } else { 0 };
        let opens = closer(&token.token).is_some();
        let open_brackets = enclosing.len() + usize::from(opens);
        if open_brackets.max(open_cases).max(prefixes) > MAX_NESTING {
            return Err(too_deep().at(span_of(token.span)));
        }
        if opens {
            enclosing.push((token, std::mem::take(&mut current)));
        } else if matches!(token.token, Token::RParen | Token::RBracket | Token::RBrace) {
            let Some((open, outside)) =
                enclosing.pop_if(|(open, _)| closer(&open.token).as_ref() == Some(&token.token))
            else {
                return Err(Error::syntax(format!("this `{}` closes nothing", token.token))
                    .at(span_of(token.span)));
            };
            let inside = std::mem::replace(&mut current, outside);
            current.push(Tree::Group { open, inside, close: token });
        } else {
            current.push(Tree::Leaf(token));
        }
    }
    if let Some((open, _)) = enclosing.pop() {
        return Err(
            Error::syntax(format!("this `{}` is never closed", open.token)).at(span_of(open.span))
        );
    }
    chain_depth(&current)?;
    check_nested_joins(&current, 0)?;
    Ok(current)
}

/// A join that still awaits its ON or USING encloses those that follow it, with no brackets.
fn check_nested_joins(trees: &[Tree], enclosing: usize) -> Result<()> {
    let mut open = 0_usize;
    let mut takes_a_condition = true;
    for tree in trees {
        match (tree, tree.keyword()) {
            (Tree::Group { inside, .. }, _) => check_nested_joins(inside, enclosing + open)?,
            (_, Keyword::CROSS | Keyword::NATURAL) => takes_a_condition = false,
            _ if tree.is_word("positional") => takes_a_condition = false,
            (_, Keyword::JOIN) => {
                open += usize::from(takes_a_condition);
                takes_a_condition = true;
            }
            (_, Keyword::ON | Keyword::USING) => open = open.saturating_sub(1),
            _ => {}
        }
        if enclosing + open > MAX_NESTING {
            return Err(too_deep().at(span_of(tree.span())));
        }
    }
    Ok(())
}

/// A token that stands between terms. It ends the chains of all that bind tighter.
struct Connective {
    /// How loosely it binds, from 0 to one less than [`LEVELS`].
    level: usize,
    /// Whether each one makes the syntax tree deeper, as `+` does and a comma does not.
    is_nesting: bool,
}

const LEVELS: usize = 7;

fn connective(tree: &Tree) -> Option<Connective> {
    use Keyword::*;
    let chaining = |level| Some(Connective { level, is_nesting: true });
    match (tree.token(), tree.keyword()) {
        _ if tree.is_set_operator() => chaining(6),
        (_, JOIN) => chaining(5),
        (Token::Comma, _) | (_, WHEN | THEN | ELSE | WHERE | HAVING) => {
            Some(Connective { level: 4, is_nesting: false })
        }
        (_, OR) => chaining(3),
        (_, AND) => chaining(2),
        (Token::Plus | Token::Minus | Token::StringConcat | Token::Eq, _) => chaining(1),
        (_, IS | IN | LIKE | ILIKE | GLOB | SIMILAR | AT | NOTNULL | NOT | XOR) => chaining(0),
        (Token::Word(_) | Token::Number(..) | Token::SingleQuotedString(_) | Token::LParen, _) => {
            None
        }
        _ => chaining(0),
    }
}

/// A bound on the depth that the chains in `trees` give to the syntax tree.
fn chain_depth(trees: &[Tree]) -> Result<usize> {
    // For each level, the length of the current chain and of the longest so far.
    let mut current = [0; LEVELS];
    let mut longest = [0; LEVELS];
    let mut deepest_group = 0;
    for tree in trees {
        if let Tree::Group { inside, .. } = tree {
            deepest_group = deepest_group.max(chain_depth(inside)?);
        }
        let Some(Connective { level, is_nesting }) = connective(tree) else { continue };
        current[..level].fill(0);
        current[level] += usize::from(is_nesting);
        longest[level] = longest[level].max(current[level]);
        let depth = deepest_group + longest.iter().sum::<usize>();
        if current[level] >= MAX_CHAIN || depth > MAX_STACKED_CHAINS {
            let message = format!("a chain of `{}` can have at most 10,000 terms", tree.token());
            return Err(Error::limit(message).at(span_of(tree.span())));
        }
    }
    Ok(deepest_group + longest.iter().sum::<usize>())
}

pub(super) fn flatten(trees: Vec<Tree>) -> Vec<TokenWithSpan> {
    fn append(trees: Vec<Tree>, tokens: &mut Vec<TokenWithSpan>) {
        for tree in trees {
            match tree {
                Tree::Leaf(token) => tokens.push(token),
                Tree::Group { open, inside, close } => {
                    tokens.push(open);
                    append(inside, tokens);
                    tokens.push(close);
                }
            }
        }
    }
    let mut tokens = Vec::new();
    append(trees, &mut tokens);
    tokens
}
