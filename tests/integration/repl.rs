//! The real binary on a pseudo-terminal: editing, completion, commands, Ctrl-C, and tables that
//! fit.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use nix::libc;
use nix::pty::{Winsize, openpty};

use crate::cli::{ENDLESS_QUERY, Folder};

const WIDTH: u16 = 60;
const PROMPT: &str = "sipql> ";
const CONTINUATION: &str = "  ...> ";
const CTRL_C: &str = "\x03";
const CTRL_D: &str = "\x04";
const CTRL_R: &str = "\x12";
const UP: &str = "\x1b[A";
const LEFT: &str = "\x1b[D";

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
        let mut command = folder.command(arguments);
        command.env("NO_COLOR", "1").env("PAGER", "cat");
        Self::running(command)
    }

    fn running(mut command: Command) -> Self {
        let size = Winsize { ws_row: 24, ws_col: WIDTH, ws_xpixel: 0, ws_ypixel: 0 };
        let pty = openpty(&size, None).unwrap();
        let end = || pty.slave.try_clone().unwrap();
        command.stdin(end()).stdout(end()).stderr(end()).env("TERM", "xterm");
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
        let deadline = Instant::now() + PATIENCE;
        loop {
            if let Some(at) = memchr::memmem::find(&self.unread, text.as_bytes()) {
                return String::from_utf8(self.unread.drain(..at + text.len()).collect()).unwrap();
            }
            let Ok(bytes) = self.screen.recv_timeout(deadline - Instant::now()) else {
                panic!("no {text:?} in {:?}", String::from_utf8_lossy(&self.unread));
            };
            self.unread.extend(bytes);
        }
    }

    /// Presses `keys`, then waits for `answer` and for the prompt after it. Gives all that was shown.
    #[track_caller]
    fn exchange(&mut self, keys: &str, answer: &str) -> String {
        self.press(keys);
        self.read_through(answer) + &self.read_through(PROMPT)
    }

    fn resize(&self, width: u16) {
        let size = Winsize { ws_row: 24, ws_col: width, ws_xpixel: 0, ws_ypixel: 0 };
        // SAFETY: the descriptor is open, and this request reads one `Winsize`.
        let status = unsafe { libc::ioctl(self.keyboard.as_raw_fd(), libc::TIOCSWINSZ, &size) };
        assert_eq!(status, 0);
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

#[cfg(feature = "urls")]
#[test]
fn history_keeps_no_secret() {
    let folder = Folder::new();
    let mut terminal = Terminal::at_prompt(&folder, &[]);
    terminal.exchange("CREATE SECRET (TYPE http, BEARER_TOKEN 'hush'); SELECT 6 * 7;\r", " 42 │");
    terminal.exchange("SELECT length('https://127.0.0.1/a?sig=hush');\r", " 28 │");
    terminal.exchange("SELECT 6 * 8;\r", " 48 │");
    let history = fs::read_to_string(folder.0.path().join("sipql/history")).unwrap();
    assert!(history.contains("6 * 8") && !history.contains("hush"), "{history}");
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
    let table = terminal.read_through("100000 rows (99986 hidden), 5 columns (2 hidden)");
    assert_eq!(table.lines().count(), 14 + 7, "{table}");
    assert!(table.lines().all(|line| line.chars().count() <= WIDTH.into()), "{table}");
    assert!([" 0 │", " 6 │", " 99993 │", " 99999 │"].iter().all(|cell| table.contains(cell)));
    assert_eq!(terminal.status(), Some(0));
}

#[test]
fn ctrl_c_gives_the_prompt_back_from_a_statement_that_cannot_hear_it() {
    let folder = Folder::new();
    let pipe = folder.0.path().join("silent.csv");
    assert!(Command::new("mkfifo").arg(pipe).status().unwrap().success());
    let mut terminal = Terminal::at_prompt(&folder, &[]);
    terminal.press("CREATE TABLE t AS FROM 'silent.csv';\r");
    terminal.read_through("planning, ");
    terminal.exchange(CTRL_C, "cancelled");
    terminal.exchange(".tables\r", "There are no tables");
}

#[test]
fn a_long_query_shows_its_rate_and_the_time_left() {
    let folder = Folder::new();
    let mut terminal = Terminal::at_prompt(&folder, &[]);
    terminal.press(&format!("{ENDLESS_QUERY}\r"));
    terminal.read_through("rows/s, ");
    terminal.read_through(" left");
    terminal.exchange(CTRL_C, "cancelled");
}

#[test]
fn a_line_can_be_edited_and_found_again() {
    let folder = Folder::new();
    let mut terminal = Terminal::at_prompt(&folder, &[]);
    terminal.exchange(&format!("SELECT 6 * 9 AS n;{}\x7f7\r", LEFT.repeat(6)), " 42 │");
    terminal.exchange("SELECT 11 + 22;\r", " 33 │");
    terminal.exchange(&format!("{CTRL_R}6 *\r"), " 42 │");
}

#[test]
fn tab_completes_a_path_and_then_the_columns_of_its_file() {
    let folder = Folder::new();
    let mut terminal = Terminal::at_prompt(&folder, &[]);
    terminal.exchange("FROM 'tr\t sel\t sum(fa\t) WHER\t ci\t = 'Oslo';\r", " 12 │");
    let back = LEFT.repeat(") FROM 'trips.csv';".len());
    terminal.exchange(&format!("SELECT max() FROM 'trips.csv';{back}c\t\r"), "│ Oslo ");
    terminal.press("FROM 'trips.csv' WHERE \t");
    terminal.read_through("city  fare");
}

#[test]
fn a_pasted_block_runs_whole_with_or_without_brackets() {
    let block =
        "CREATE TABLE t AS\r\tSELECT 6 AS n;\r.mode csv\r-- ;\rSELECT n * 7 AS a\rFROM t;\r";
    for keys in [block.to_owned(), format!("\x1b[200~{block}\x1b[201~\r")] {
        Terminal::at_prompt(&Folder::new(), &[]).exchange(&keys, "a\r\n42\r\n");
    }
}

#[test]
fn sql_is_coloured_unless_that_is_refused() {
    let (folder, sql) = (Folder::new(), "SELECT 'a', NULL;\r");
    let mut command = folder.command(&[]);
    command.env_remove("NO_COLOR");
    let mut coloured = Terminal::running(command);
    coloured.read_through(PROMPT);
    assert!(coloured.exchange(sql, "1 row").contains("\x1b[36mSELECT\x1b[0m \x1b[32m'a'"));
    let plain = Terminal::at_prompt(&folder, &[]).exchange(&format!("{sql}selct;\r"), "hint");
    assert!(!regex::Regex::new("\x1b\\[[0-9;]*m").unwrap().is_match(&plain), "{plain:?}");
}

#[test]
fn files_on_the_command_line_are_announced_and_described() {
    let folder = Folder::new();
    let mut terminal = Terminal::open(&folder, &["trips.csv", "-t", "my data=trips.csv"]);
    let greeting = terminal.read_through(PROMPT);
    assert!(greeting.contains("trips is trips.csv") && greeting.contains("\"my data\" is"));
    terminal.exchange(".tables\r", "\"my data\"\r\ntrips\r\n");
    terminal.exchange(".schema my data\r", "  city  VARCHAR\r\n  fare  BIGINT\r\n");
    terminal.exchange(".help ucase\r", "upper(VARCHAR) -> VARCHAR");
    terminal.exchange(".help mediam\r", "did you mean `median`?");
}

#[test]
fn the_previous_result_is_a_table_and_can_be_paged() {
    let folder = Folder::new();
    let mut terminal = Terminal::at_prompt(&folder, &[]);
    terminal.exchange("FROM _;\r", "there is no result yet");
    terminal.exchange("SELECT range AS n FROM range(100);\r", "(86 hidden)");
    terminal.exchange(".last\r", " 50 │");
    terminal.exchange("SELECT 'x'::INT;\r", "error");
    terminal.exchange("SELECT sum(n) AS total FROM _;\r", " 4950 │");
    terminal.exchange(
        ".mode record\rSELECT total + 1 AS more, 2 AS b FROM _;\r",
        "more │ 4951\r\nb    │ 2",
    );
}

#[test]
fn a_result_past_the_cap_is_never_taken_for_the_whole() {
    let folder = Folder::new();
    let mut terminal = Terminal::at_prompt(&folder, &[]);
    terminal.exchange("SELECT range, range, range, range FROM range(9000000);\r", "9000000 rows");
    terminal.exchange("SELECT count(*) FROM _;\r", "not kept whole: it is larger than 256 MB");
}

#[test]
fn a_plot_suits_the_columns_and_fits_the_width() {
    let folder = Folder::new();
    let mut terminal = Terminal::at_prompt(&folder, &[]);
    for (sql, title, mark) in [
        ("SELECT city, sum(fare) AS f FROM 'trips.csv' GROUP BY ALL", "f by city", "Oslo  12 │███"),
        ("SELECT range / 10 AS x FROM range(1000)", "rows by x", "[ 90, 100)  100 │███"),
        (
            "SELECT '2024-01-01'::DATE + range::INT AS d, range AS y FROM range(366)",
            "y over d",
            "2024-12-31",
        ),
    ] {
        terminal.exchange(&format!("{sql};\r"), " rows");
        terminal.press(".plot\r");
        terminal.read_through(title);
        let plot = terminal.read_through("\x1b[?2004h");
        assert!(plot.contains(mark), "{plot}");
        assert!(plot.lines().all(|line| line.chars().count() <= WIDTH.into()), "{plot}");
    }
}

#[test]
fn a_continuous_table_is_redrawn_in_place_until_ctrl_c() {
    let folder = Folder::new();
    let mut terminal = Terminal::at_prompt(&folder, &[]);
    terminal.press("SELECT sum(fare) FROM follow('trips.csv');\r");
    assert!(!terminal.read_through(" 19 │").contains("_diff"));
    let mut trips = File::options().append(true).open(folder.0.path().join("trips.csv")).unwrap();
    trips.write_all(b"Rome,100\n").unwrap();
    assert!(terminal.read_through(" 119 │").contains("\x1b[7A\x1b[J"));
    terminal.exchange(CTRL_C, "cancelled");
    terminal.exchange("SELECT 6 * 7;\r", " 42 │");
}

#[test]
fn data_cannot_drive_the_terminal_in_any_format() {
    let query = "SELECT chr(27) || '[2J' || chr(155) || chr(13) || 'end' AS a";
    let copy = format!("COPY ({query}) TO STDOUT");
    for (format, sql) in
        [("csv", query), ("tsv", query), ("json", query), ("jsonl", query), ("csv", &copy)]
    {
        let folder = Folder::new();
        let arguments = ["--format", format, "-c", sql];
        let shown = Terminal::open(&folder, &arguments).read_through("end");
        assert!(shown.contains("\\u001b[2J\\u009b\\"), "{shown:?}");
        let piped = folder.command(&arguments).output().unwrap().stdout;
        assert!(String::from_utf8(piped).unwrap().contains('\u{9b}'));
    }
}

#[test]
fn an_unfinished_statement_gets_a_continuation_prompt() {
    let folder = Folder::new();
    let mut terminal = Terminal::at_prompt(&folder, &[]);
    terminal.press("FROM 'trips.csv'\r");
    terminal.read_through(CONTINUATION);
    // Completion knows the lines above.
    terminal.exchange("SELECT sum(fa\t);\r", " 19 │");
    for key in [CTRL_C, CTRL_D] {
        terminal.press("SELECT 'dropped\r");
        terminal.read_through(CONTINUATION);
        terminal.exchange(key, "\n");
        terminal.exchange("SELECT 6 * 7;\r", " 42 │");
    }
}

#[test]
fn up_on_a_continuation_line_reopens_the_whole_statement() {
    let folder = Folder::new();
    let mut terminal = Terminal::at_prompt(&folder, &[]);
    terminal.press("SELECT 6 * 9\r");
    terminal.read_through(CONTINUATION);
    terminal.exchange(&format!("{UP}\x7f7;\r"), " 42 │");
    let history = fs::read_to_string(folder.0.path().join("sipql/history")).unwrap();
    assert!(history.contains("6 * 7") && !history.contains("6 * 9"), "{history}");
}

#[test]
fn a_string_keeps_its_colour_on_the_next_line() {
    let folder = Folder::new();
    let mut command = folder.command(&[]);
    command.env_remove("NO_COLOR");
    let mut terminal = Terminal::running(command);
    terminal.read_through(PROMPT);
    assert!(terminal.exchange("SELECT 'a\rFROM';\r", "1 row").contains("\x1b[32mFROM'\x1b[0m"));
}

#[test]
fn tab_completes_the_columns_of_a_with_query() {
    let folder = Folder::new();
    let mut terminal = Terminal::at_prompt(&folder, &[]);
    let with = "WITH t AS (SELECT fare * 2 AS doubled FROM 'trips.csv')";
    terminal.exchange(&format!("{with} FROM t SELECT sum(dou\t);\r"), " 38 │");
}

#[test]
fn maxrows_sets_how_many_rows_are_shown() {
    let folder = Folder::new();
    let mut terminal = Terminal::at_prompt(&folder, &[]);
    terminal.exchange(".maxrows 4\rFROM range(100);\r", "100 rows (96 hidden)");
    let table = terminal.exchange(".maxrows -1\rFROM range(100);\r", "100 rows");
    assert!(table.contains(" 50 │") && !table.contains("hidden"), "{table}");
    terminal.exchange(".maxrows\rFROM range(100);\r", "100 rows (86 hidden)");
    terminal.exchange(".maxrows many\r", "takes a number");
}

/// The width of the last table in `shown`.
fn table_width(shown: &str) -> usize {
    let (_, from_corner) = shown.rsplit_once('┌').unwrap();
    from_corner.lines().next().unwrap().chars().count() + 1
}

#[test]
fn maxwidth_takes_the_place_of_the_width_of_the_terminal() {
    let folder = Folder::new();
    let mut terminal = Terminal::at_prompt(&folder, &[]);
    for (setting, width) in [(30, 30), (90, 90), (0, usize::from(WIDTH))] {
        let keys = format!(".maxwidth {setting}\rSELECT repeat('x', 200) AS t;\r");
        assert_eq!(table_width(&terminal.exchange(&keys, "1 row")), width);
    }
}

#[test]
fn a_continuous_table_follows_a_resize() {
    let folder = Folder::new();
    let mut terminal = Terminal::at_prompt(&folder, &[]);
    terminal.press("SELECT repeat('x', 200) AS t, count(*) FROM follow('trips.csv');\r");
    assert_eq!(table_width(&terminal.read_through("1 row")), usize::from(WIDTH));
    terminal.resize(100);
    terminal.read_through("\x1b[2J");
    assert_eq!(table_width(&terminal.read_through("1 row")), 100);
}

#[test]
fn edit_runs_the_last_statement_only_if_the_editor_saves_it() {
    let editor = "[ -e quit ] || { sed s/7/8/ \"$1\" > saved && cat saved > \"$1\"; }";
    let folder = Folder::new().with("editor.sh", editor);
    let mut command = folder.command(&[]);
    command.env("NO_COLOR", "1").env("VISUAL", "sh editor.sh");
    let mut terminal = Terminal::running(command);
    terminal.read_through(PROMPT);
    terminal.exchange("SELECT 6\r* 7;\r", " 42 │");
    terminal.exchange(".edit\r", " 48 │");
    fs::write(folder.0.path().join("quit"), "").unwrap();
    assert!(!terminal.exchange(".edit\r", "nothing was saved").contains("48"));
}

#[test]
fn the_start_up_file_runs_before_the_repl_and_before_no_script() {
    let folder = Folder::new().with(".sipqlrc", "CREATE MACRO answer() AS 6 * 7;\n.mode csv\n");
    let sql = "SELECT answer() AS a;\r";
    Terminal::at_prompt(&folder, &[]).exchange(sql, "a\r\n42\r\n");
    Terminal::at_prompt(&folder, &["--no-init"]).exchange(sql, "no function named");
    Terminal::open(&folder, &["-c", sql]).read_through("no function named");
}
