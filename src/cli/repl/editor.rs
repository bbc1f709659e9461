//! Line editing: an entry runs on until its statement is complete, and is kept in the history.
//!
//! rustyline has one prompt for all the lines of a text, so each further line is read by itself.

use std::borrow::Cow;
use std::env;
use std::fs::DirBuilder;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use console::style;
use rustyline::completion::{Completer, Pair};
use rustyline::config::{Behavior, BellStyle, CompletionType, Config};
use rustyline::error::ReadlineError;
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::hint::Hinter;
use rustyline::history::FileHistory;
use rustyline::validate::Validator;
use rustyline::{
    Cmd, ConditionalEventHandler, Context, Event, EventContext, EventHandler, Helper, KeyCode,
    KeyEvent, Modifiers, RepeatCount, Result,
};
use sipql::Session;
use sipql::text::holds_secret;

use super::complete::complete;
use super::highlight::highlighted;
use super::names::Names;
use crate::cli::commands::meant_by;
use crate::cli::source::{Item, items};
use crate::process::tell;

const PROMPT: &str = "sipql> ";
const CONTINUATION_PROMPT: &str = "  ...> ";

const HISTORY_ENTRIES: usize = 10_000;

type Lines = rustyline::Editor<SqlHelper, FileHistory>;

pub struct Editor {
    lines: Lines,
    /// `None` if the history cannot be kept.
    history_file: Option<PathBuf>,
    reopening: Reopening,
}

impl Editor {
    pub fn open(session: &Session) -> Result<Self> {
        // The prompt stays out of results that are redirected.
        let behavior =
            if io::stdout().is_terminal() { Behavior::Stdio } else { Behavior::PreferTerm };
        let config = Config::builder()
            .max_history_size(HISTORY_ENTRIES)?
            .behavior(behavior)
            .completion_type(CompletionType::List)
            .completion_show_all_if_ambiguous(true)
            .bell_style(BellStyle::None);
        let mut editor = Self {
            lines: Lines::with_config(config.build())?,
            history_file: history_file(),
            reopening: Reopening::default(),
        };
        let helper = SqlHelper { names: Names::new(session.clone()), above: String::new() };
        editor.lines.set_helper(Some(helper));
        let reopening = EventHandler::Conditional(Box::new(editor.reopening.clone()));
        editor.lines.bind_sequence(KeyEvent(KeyCode::Up, Modifiers::NONE), reopening);
        editor.with_history_file(|lines, path| {
            if path.exists() { lines.load_history(path) } else { Ok(create_private_parent(path)?) }
        });
        Ok(editor)
    }

    /// Reads an entry, and saves it before it runs, so that it outlives a query that is killed.
    /// One that has a secret is not saved.
    pub fn read_entry(&mut self) -> Result<String> {
        let entry = self.read_until_finished()?;
        if !holds_secret(&entry) && self.lines.add_history_entry(entry.trim())? {
            self.with_history_file(|lines, path| lines.append_history(path));
        }
        Ok(entry)
    }

    fn read_until_finished(&mut self) -> Result<String> {
        let mut entry = self.read_line("", "")?;
        while is_unfinished(&entry) {
            entry.push('\n');
            entry += &match self.read_line(&entry, "") {
                // Ctrl-D leaves only when no statement would be lost unseen.
                Err(ReadlineError::Eof) => return Err(ReadlineError::Interrupted),
                line => line?,
            };
            if self.reopening.is_asked_for.swap(false, Relaxed) {
                entry = self.read_line("", entry.trim_end_matches('\n'))?;
            }
        }
        Ok(entry)
    }

    /// Reads what follows the lines `above`, starting with a `draft`.
    fn read_line(&mut self, above: &str, draft: &str) -> Result<String> {
        if let Some(helper) = self.lines.helper_mut() {
            above.clone_into(&mut helper.above);
        }
        self.reopening.is_possible.store(!above.is_empty(), Relaxed);
        let prompt = if above.is_empty() { PROMPT } else { CONTINUATION_PROMPT };
        self.lines.readline_with_initial(&(prompt, style(prompt).bold().to_string()), (draft, ""))
    }

    /// A history file that fails is given up, with one warning.
    fn with_history_file(&mut self, action: impl FnOnce(&mut Lines, &Path) -> Result<()>) {
        let Some(path) = &self.history_file else { return };
        if let Err(cause) = action(&mut self.lines, path) {
            tell(format_args!("warning: history is not kept: {}: {cause}", path.display()));
            self.history_file = None;
        }
    }
}

fn history_file() -> Option<PathBuf> {
    let variable = if cfg!(windows) { "LOCALAPPDATA" } else { "XDG_STATE_HOME" };
    let chosen = env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    let state = chosen.or_else(|| Some(env::home_dir()?.join(".local").join("state")))?;
    Some(state.join("sipql").join("history"))
}

/// Queries can hold secrets. The file itself is made private by rustyline.
fn create_private_parent(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    path.parent().map_or(Ok(()), |parent| builder.recursive(true).create(parent))
}

fn is_unfinished(entry: &str) -> bool {
    let has_no_end = matches!(items(entry).last(), Some(Item::Statement(last)) if !last.is_ended());
    has_no_end && meant_by(entry).is_none()
}

/// Makes Up, on a continuation line, end that line, so that the whole entry can be edited again.
#[derive(Clone, Default)]
struct Reopening {
    is_possible: Arc<AtomicBool>,
    is_asked_for: Arc<AtomicBool>,
}

impl ConditionalEventHandler for Reopening {
    fn handle(&self, _: &Event, _: RepeatCount, _: bool, context: &EventContext) -> Option<Cmd> {
        let is_on_first_line = !context.line()[..context.pos()].contains('\n');
        if !is_on_first_line || !self.is_possible.load(Relaxed) {
            return None;
        }
        self.is_asked_for.store(true, Relaxed);
        Some(Cmd::AcceptLine)
    }
}

/// What the line editor knows of SQL.
struct SqlHelper {
    names: Names,
    /// The lines of the entry above the one that is being edited, each with its line end.
    above: String,
}

impl Completer for SqlHelper {
    type Candidate = Pair;

    fn complete(&self, line: &str, cursor: usize, _: &Context<'_>) -> Result<(usize, Vec<Pair>)> {
        let line_start = self.above.len();
        let entry = format!("{}{line}", self.above);
        let (start, candidates) = complete(&entry, line_start + cursor, &self.names);
        // A line above cannot be changed.
        Ok(start.checked_sub(line_start).map_or((cursor, Vec::new()), |start| (start, candidates)))
    }
}

impl Highlighter for SqlHelper {
    fn highlight<'l>(&self, line: &'l str, _: usize) -> Cow<'l, str> {
        highlighted(&format!("{}{line}", self.above), self.above.len()).into()
    }

    /// Each key colours the whole entry, which would make a long paste crawl.
    fn highlight_char(&self, line: &str, _: usize, kind: CmdKind) -> bool {
        const LONGEST_REDRAWN: usize = 2000;
        match kind {
            CmdKind::MoveCursor => false,
            CmdKind::Other => self.above.len() + line.len() <= LONGEST_REDRAWN,
            CmdKind::ForcedRefresh => true,
        }
    }
}

impl Hinter for SqlHelper {
    type Hint = String;
}

impl Validator for SqlHelper {}

impl Helper for SqlHelper {}
