//! The real binary on a pseudo-terminal: editing, history, Ctrl-C, and tables that fit.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Child;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use nix::libc;
use nix::pty::{Winsize, openpty};

use crate::cli::{ENDLESS_QUERY, Folder};

const WIDTH: u16 = 60;
const PROMPT: &str = "sipql> ";
const CTRL_C: &str = "\x03";
const CTRL_D: &str = "\x04";
const UP: &str = "\x1b[A";

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

struct Terminal {
    sipql: Child,
    keyboard: File,
    screen: Receiver<Vec<u8>>,
    unread: Vec<u8>,
}

impl Terminal {
    fn open(folder: &Folder, arguments: &[&str]) -> Self {
        let size = Winsize { ws_row: 24, ws_col: WIDTH, ws_xpixel: 0, ws_ypixel: 0 };
        let pty = openpty(&size, None).unwrap();
        let end = || pty.slave.try_clone().unwrap();
        let mut command = folder.command(arguments);
        command.stdin(end()).stdout(end()).stderr(end()).env("TERM", "xterm").env("NO_COLOR", "1");
        // Ctrl-C becomes a signal only for a process that the terminal controls.
        // SAFETY: both calls are safe between fork and exec, and neither takes a pointer.
        unsafe {
            command.pre_exec(|| {
                libc::setsid();
                libc::ioctl(libc::STDIN_FILENO, libc::TIOCSCTTY as _, 0);
                Ok(())
            });
        }
        let keyboard = File::from(pty.master);
        let (mut display, (sender, screen)) = (keyboard.try_clone().unwrap(), channel());
        std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(count @ 1..) = display.read(&mut bytes) {
                _ = sender.send(bytes[..count].to_vec());
            }
        });
        Self { sipql: command.spawn().unwrap(), keyboard, screen, unread: Vec::new() }
    }

    fn at_prompt(folder: &Folder, arguments: &[&str]) -> Self {
        let mut terminal = Self::open(folder, arguments);
        terminal.read_through(PROMPT);
        terminal
    }

    fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// Waits for `text`, and gives all that was shown up to its end.
    #[track_caller]
    fn read_through(&mut self, text: &str) -> String {
        loop {
            if let Some(at) = memchr::memmem::find(&self.unread, text.as_bytes()) {
                return String::from_utf8(self.unread.drain(..at + text.len()).collect()).unwrap();
            }
            let Ok(bytes) = self.screen.recv_timeout(PATIENCE) else {
                panic!("no {text:?} in {:?}", String::from_utf8_lossy(&self.unread));
            };
            self.unread.extend(bytes);
        }
    }

    /// Presses `keys`, then waits for `answer` and for the prompt after it.
    #[track_caller]
    fn exchange(&mut self, keys: &str, answer: &str) {
        self.press(keys);
        self.read_through(answer);
        self.read_through(PROMPT);
    }

    fn status(mut self) -> Option<i32> {
        self.sipql.wait().unwrap().code()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        _ = self.sipql.kill();
        _ = self.sipql.wait();
    }
}

#[test]
fn a_statement_spans_lines_until_its_semicolon() {
    let folder = Folder::new();
    let mut terminal = Terminal::at_prompt(&folder, &[]);
    terminal.exchange("SELECT 'a;\rb' ||\r'c' AS t;\r", r"│ a;\nbc ");
    terminal.press(CTRL_D);
    assert_eq!(terminal.status(), Some(0));
}

#[test]
fn errors_and_commands_keep_the_session() {
    let folder = Folder::new();
    let mut terminal = Terminal::at_prompt(&folder, &["trips.csv"]);
    terminal.exchange("SELECT citty FROM trips;\r", "did you mean `city`?");
    terminal.exchange(".nonsense\r", "error: no command");
    terminal.exchange(".help\r", "Ctrl-D");
    terminal.exchange("SELECT sum(fare) FROM trips;\r", " 19 │");
    terminal.press(".quit\r");
    assert_eq!(terminal.status(), Some(0));
}

#[test]
fn history_lasts_and_keeps_a_statement_whole() {
    let folder = Folder::new();
    Terminal::at_prompt(&folder, &[]).exchange("SELECT 6\r* 7;\r", " 42 │");
    Terminal::at_prompt(&folder, &[]).exchange(&format!("{UP}\r"), " 42 │");
    let history = fs::metadata(folder.0.path().join("sipql/history")).unwrap();
    assert_eq!(history.permissions().mode() & 0o077, 0);
}

#[test]
fn ctrl_c_clears_the_entry_or_cancels_the_query() {
    let folder = Folder::new();
    let mut terminal = Terminal::at_prompt(&folder, &[]);
    terminal.press("SELECT 'unfinished");
    terminal.read_through("unfinished");
    terminal.exchange(CTRL_C, "\n");
    terminal.press(&format!("CREATE TABLE t AS SELECT 6 * 7; SELECT 1; {ENDLESS_QUERY}\r"));
    terminal.read_through("1 row");
    terminal.exchange(CTRL_C, "cancelled");
    terminal.exchange("FROM t;\r", " 42 │");
}

#[test]
fn a_large_result_shows_its_ends_within_the_width() {
    let (folder, text) = (Folder::new(), "repeat('x', 100)");
    let sql = format!("SELECT range AS n, {text}, {text}, {text}, {text} FROM range(100000)");
    let mut terminal = Terminal::open(&folder, &["-c", &sql]);
    let table = terminal.read_through("100000 rows (40 shown), 5 columns (3 shown)");
    assert_eq!(table.lines().count(), 40 + 7, "{table}");
    assert!(table.lines().all(|line| line.chars().count() <= WIDTH.into()), "{table}");
    assert!([" 0 │", " 19 │", " 99980 │", " 99999 │"].iter().all(|cell| table.contains(cell)));
    assert_eq!(terminal.status(), Some(0));
}
