//! What the terminal can show, and the messages that go to it.

use std::env;
use std::fmt::Display;
use std::io::{self, IsTerminal};

use console::{Term, style};

use crate::process::tell;

/// A size on the screen, in character cells.
#[derive(Clone, Copy, PartialEq)]
pub struct Size {
    pub width: usize,
    pub height: usize,
}

/// The size of the terminal, or the usual one if there is none.
pub fn size() -> Size {
    let (height, width) = Term::stdout().size();
    Size { width: width.into(), height: height.into() }
}

/// Whether the terminal knows no escape codes.
pub fn is_dumb() -> bool {
    env::var_os("TERM").is_some_and(|name| name == "dumb")
}

/// Only a terminal gets colour, whatever else the environment asks for.
pub fn choose_colours() {
    let is_wanted = env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()) && !is_dumb();
    console::set_colors_enabled(is_wanted && io::stdout().is_terminal());
    console::set_colors_enabled_stderr(is_wanted && io::stderr().is_terminal());
}

pub fn note(message: impl Display) {
    tell(format_args!("{} {message}", style("note:").for_stderr().yellow()));
}

pub fn report(error: impl Display) {
    tell(format_args!("{} {error}", style("error:").for_stderr().red().bold()));
}

/// Such as `1 row` or `2 rows`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
