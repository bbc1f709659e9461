//! Colours an entry as it is typed.

use console::Style;

use crate::cli::source::COMMAND_MARK;
use crate::lexer::{Kind, RESERVED, Token, UNRESERVED, tokens};

/// The part of `entry` from `start` on, which may be in the middle of a string or a comment.
pub fn highlighted(entry: &str, start: usize) -> String {
    if entry.trim_start().starts_with(COMMAND_MARK) {
        return entry[start..].to_owned();
    }
    let mut shown = String::new();
    let mut end = start;
    let mut follows_a_dot = false;
    for token in tokens(entry) {
        let style = if follows_a_dot { Style::new() } else { style_of(&token) };
        follows_a_dot = token.is(".");
        if token.end() <= start {
            continue;
        }
        let token_start = token.start.max(start);
        let text = style.apply_to(&entry[token_start..token.end()]);
        shown += &format!("{}{text}", &entry[end..token_start]);
        end = token.end();
    }
    shown + &entry[end..]
}

fn style_of(token: &Token) -> Style {
    let plain = Style::new();
    match token.kind {
        Kind::Word if token.is(RESERVED) || token.is(UNRESERVED) => plain.cyan(),
        Kind::Text => plain.green(),
        Kind::Number => plain.yellow(),
        Kind::Parameter => plain.magenta(),
        Kind::Comment => plain.dim(),
        Kind::Word | Kind::QuotedName | Kind::Symbol => plain,
    }
}
