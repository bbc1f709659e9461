//! sqlparser's DuckDB dialect, with DuckDB's own operator precedence and a few more forms.

use std::any::TypeId;

use sqlparser::ast::{BinaryOperator, CastKind, ColumnOption, Expr, UnaryOperator};
use sqlparser::dialect::{Dialect, DuckDbDialect, Precedence};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use super::keywords::{begins_a_clause, begins_a_join, is_column_next};
use super::lambda;
use crate::pipeline::cancel;

#[derive(Debug)]
pub(super) struct Sipql;

// Precedences on sqlparser's scale, where a higher one binds tighter.
/// For every symbol that has none of its own: `||`, `&`, `<<`, `~~` and so on.
const OTHER_OPERATOR: u8 = 25;
const POWER: u8 = 42;
const AT_TIME_ZONE: u8 = 44;
const SIGN: u8 = 46;

macro_rules! forward {
    ($($method:ident($($argument:ident: $ty:ty),*) -> $returns:ty;)*) => {$(
        fn $method(&self, $($argument: $ty),*) -> $returns {
            DuckDbDialect.$method($($argument),*)
        }
    )*};
}

macro_rules! supported {
    ($($method:ident),* $(,)?) => {$(
        fn $method(&self) -> bool {
            true
        }
    )*};
}

impl Dialect for Sipql {
    /// sqlparser asks this to decide on DuckDB's own syntax.
    fn dialect(&self) -> TypeId {
        TypeId::of::<DuckDbDialect>()
    }

    forward! {
        is_identifier_start(c: char) -> bool;
        is_identifier_part(c: char) -> bool;
        identifier_quote_style(identifier: &str) -> Option<char>;
        supports_string_literal_column_alias(explicit: bool) -> bool;
        supports_string_literal_table_alias(explicit: bool) -> bool;
    }

    // Left out on purpose: `name = value` as a named argument, which would misread
    // `f(a = 1 AND b)`, and `x -> y` as a lambda, which only its place tells from the JSON
    // operator.
    supported! {
        allow_extract_custom,
        allow_extract_single_quotes,
        support_map_literal_syntax,
        supports_aggregate_order_by_with_empty_args,
        supports_array_typedef_with_brackets,
        supports_bitwise_shift_operators,
        supports_comma_separated_trim,
        supports_comparison_in_between_low_bound,
        supports_cte_materialization,
        supports_dictionary_syntax,
        supports_explain_with_utility_options,
        supports_factorial_operator,
        supports_filter_during_aggregation,
        supports_group_by_expr,
        supports_in_empty_list,
        supports_map_typedef_with_parentheses,
        supports_named_fn_args_with_assignment_operator,
        supports_nested_comments,
        supports_notnull_operator,
        supports_numeric_literal_underscores,
        supports_order_by_all,
        supports_parens_around_table_factor,
        supports_select_wildcard_exclude,
        supports_select_wildcard_rename,
        supports_select_wildcard_replace,
        supports_string_escape_constant,
        supports_tilde_like_match_operator,
        supports_trailing_commas,
        supports_values_as_table_factor,
        supports_window_clause_named_window_reference,
        supports_window_function_null_treatment_arg,
    }

    /// So that `a JOIN b JOIN c ON x ON y` joins `b` and `c` first.
    fn supports_left_associative_joins_without_parens(&self) -> bool {
        false
    }

    /// Backticks are kept for the marks that `markers` writes.
    fn is_delimited_identifier_start(&self, c: char) -> bool {
        c == '"'
    }

    /// As in `UUID '…'` or `HUGEINT '1'`.
    fn is_custom_type_typed_string(&self, first_keyword: Keyword, is_qualified: bool) -> bool {
        first_keyword == Keyword::NoKeyword && !is_qualified
    }

    /// EXPORT_STATE is no keyword of sqlparser's, but it changes the call before it.
    fn is_column_alias(&self, keyword: &Keyword, parser: &mut Parser) -> bool {
        let is_export_state = matches!(&parser.get_current_token().token, Token::Word(word)
            if word.quote_style.is_none() && word.value.eq_ignore_ascii_case("export_state"));
        !begins_a_clause(*keyword) && !is_export_state
    }

    fn is_table_alias(&self, keyword: &Keyword, _: &mut Parser) -> bool {
        use Keyword::{LATERAL, PIVOT, SET, TABLESAMPLE, UNPIVOT};
        !begins_a_clause(*keyword)
            && !begins_a_join(*keyword)
            && !matches!(keyword, LATERAL | PIVOT | SET | TABLESAMPLE | UNPIVOT)
    }

    /// sqlparser tries any other word as a name when its form fails to parse, which would hide the
    /// true error and, in nested forms, take quadratic time.
    fn is_reserved_for_identifier(&self, keyword: Keyword) -> bool {
        use Keyword::{CASE, CAST, EXISTS, INTERVAL, NOT, STRUCT, TRIM};
        matches!(keyword, CASE | CAST | EXISTS | INTERVAL | NOT | STRUCT | TRIM)
    }

    fn prec_value(&self, precedence: Precedence) -> u8 {
        match precedence {
            Precedence::Between | Precedence::Like => 22,
            Precedence::AtTz => AT_TIME_ZONE,
            Precedence::Xor
            | Precedence::Ampersand
            | Precedence::Caret
            | Precedence::Pipe
            | Precedence::PgOther => OTHER_OPERATOR,
            // Ends a slice bound or a name; never an operator.
            Precedence::Colon => 0,
            other => DuckDbDialect.prec_value(other),
        }
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        match &parser.peek_token_ref().token {
            Token::Caret => Some(Ok(POWER)),
            Token::CustomBinaryOperator(symbol) if symbol == "**" => Some(Ok(POWER)),
            Token::StringConcat
            | Token::CaretAt
            | Token::ExclamationMark
            | Token::Tilde
            | Token::TildeAsterisk
            | Token::ExclamationMarkTilde
            | Token::ExclamationMarkTildeAsterisk
            | Token::TwoWayArrow
            | Token::DoubleTilde
            | Token::DoubleTildeAsterisk
            | Token::ExclamationMarkDoubleTilde
            | Token::ExclamationMarkDoubleTildeAsterisk => Some(Ok(OTHER_OPERATOR)),
            _ => None,
        }
    }

    /// sqlparser would take these words of other dialects, and drop them. The binder refuses them.
    fn parse_column_option(
        &self,
        parser: &mut Parser,
    ) -> Result<Option<Result<Option<ColumnOption>, ParserError>>, ParserError> {
        use Keyword::{ASC, AUTO_INCREMENT, AUTOINCREMENT, DESC, IDENTITY, SRID};
        let word = parser.peek_token().token;
        let dropped = [ASC, AUTO_INCREMENT, AUTOINCREMENT, DESC, IDENTITY, SRID];
        let found = parser.parse_one_of_keywords(&dropped);
        Ok(found.map(|_| Ok(Some(ColumnOption::DialectSpecific(vec![word])))))
    }

    fn parse_prefix(&self, parser: &mut Parser) -> Option<Result<Expr, ParserError>> {
        cancel::spend(1);
        if lambda::is_next(parser) {
            return Some(lambda::parse(parser));
        }
        if is_column_next(parser) {
            return Some(parser.parse_identifier().map(Expr::Identifier));
        }
        let (op, precedence) = match parser.peek_token_ref().token {
            Token::Minus => (UnaryOperator::Minus, SIGN),
            Token::Tilde => (UnaryOperator::BitwiseNot, OTHER_OPERATOR),
            Token::AtSign => (UnaryOperator::PGAbs, OTHER_OPERATOR),
            _ => return None,
        };
        parser.advance_token();
        let operand = parser.parse_subexpr(precedence);
        Some(operand.map(|operand| Expr::UnaryOp { op, expr: Box::new(operand) }))
    }

    fn parse_infix(
        &self,
        parser: &mut Parser,
        left: &Expr,
        precedence: u8,
    ) -> Option<Result<Expr, ParserError>> {
        if is_cast_then_dot(parser) {
            return Some(cast_and_accesses(parser, left));
        }
        // With no parentheses, IN looks inside a list, a map or text.
        let is_bare = |ahead| parser.peek_nth_token_ref(ahead).token != Token::LParen;
        let symbol = match &parser.peek_token_ref().token {
            Token::Word(word) if word.keyword == Keyword::GLOB => "~~~".to_owned(),
            Token::Word(word) if word.keyword == Keyword::IN && is_bare(1) => "IN".to_owned(),
            Token::Word(word)
                if word.keyword == Keyword::NOT
                    && is_bare(2)
                    && let Token::Word(next) = &parser.peek_nth_token_ref(1).token
                    && next.keyword == Keyword::IN =>
            {
                parser.advance_token();
                "NOT IN".to_owned()
            }
            token @ (Token::CaretAt
            | Token::Overlap
            | Token::TwoWayArrow
            | Token::CustomBinaryOperator(_)) => token.to_string(),
            _ => return None,
        };
        parser.advance_token();
        let left = Box::new(left.clone());
        let op = BinaryOperator::Custom(symbol);
        let right = parser.parse_subexpr(precedence);
        Some(right.map(|right| Expr::BinaryOp { left, op, right: Box::new(right) }))
    }
}

/// Whether `::type.` comes next, where the type is one word with or without a size or `[]`.
fn is_cast_then_dot(parser: &Parser) -> bool {
    use Token::*;
    parser.peek_token_ref().token == DoubleColon
        && matches!(
            std::array::from_fn::<_, 7, _>(|at| &parser.peek_nth_token_ref(at + 1).token),
            [Word(_), Period, ..]
                | [Word(_), LBracket, RBracket, Period, ..]
                | [Word(_), LParen, Number(..), RParen, Period, ..]
                | [Word(_), LParen, Number(..), Comma, Number(..), RParen, Period]
        )
}

/// `value::type.f()`
fn cast_and_accesses(parser: &mut Parser, value: &Expr) -> Result<Expr, ParserError> {
    parser.advance_token();
    let expr = Box::new(value.clone());
    let data_type = parser.parse_data_type()?;
    let cast = Expr::Cast { kind: CastKind::DoubleColon, expr, data_type, format: None };
    parser.parse_compound_expr(cast, Vec::new())
}
