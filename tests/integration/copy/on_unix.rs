//! COPY where Unix has more to it: links, permissions, pipes, and the command in a shell.

use std::io::Write;
use std::os::unix::fs::{FileTypeExt, PermissionsExt, symlink};
use std::process::{Command, Output, Stdio};

use super::*;

/// Runs `script` in a shell in the folder, where `$0` is the binary and `$1` is `sql`.
fn shell(desk: &Desk, script: &str, sql: &str) -> Output {
    let args = ["-c", script, env!("CARGO_BIN_EXE_sipql"), sql];
    Command::new("sh").args(args).current_dir(&desk.folder).output().unwrap()
}

#[test]
fn a_link_is_followed_and_permissions_are_kept() {
    let desk = Desk::new();
    symlink("real.csv", desk.path("link.csv")).unwrap();
    desk.written("SELECT 1 a", "link.csv", "");
    fs::set_permissions(desk.path("real.csv"), fs::Permissions::from_mode(0o640)).unwrap();
    desk.written("SELECT 2 a", "link.csv", "");
    assert!(desk.path("link.csv").is_symlink());
    assert_eq!(desk.text("real.csv"), "a\n2\n");
    assert_eq!(desk.path("real.csv").metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn pipes_and_standard_output_are_written_in_place_and_once() {
    let (desk, text) = (Desk::new(), with_a_late_word());
    fs::write(desk.path("in.csv"), &text).unwrap();
    shell(
        &desk,
        r#"(echo first; "$0" -c "$1"; echo last) > out"#,
        "COPY 'in.csv' TO '/dev/stdout'",
    );
    assert!(desk.text("out") == format!("first\n{text}last\n"));
    let script = r#"mkfifo pipe; "$0" -c "$1" & cat pipe"#;
    assert_eq!(shell(&desk, script, "COPY (SELECT 1 a) TO 'pipe'").stdout, b"a\n1\n");
    assert!(desk.path("pipe").metadata().unwrap().file_type().is_fifo());
    let endless = "COPY (FROM range(1000000000000000)) TO STDOUT";
    let Output { stdout, stderr, .. } = shell(&desk, r#""$0" -c "$1" | head -n 2"#, endless);
    assert_eq!((&*stdout, &*stderr), (&b"range\n0\n"[..], &b""[..]));
}

#[test]
fn a_write_that_finds_no_room_leaves_the_old_file() {
    let desk = Desk::new();
    fs::write(desk.path("x.csv"), "old").unwrap();
    let script = r#"trap '' XFSZ; ulimit -f 16; "$0" -c "$1""#;
    let output = shell(&desk, script, "COPY (FROM range(100000)) TO 'x.csv'");
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("x.csv: cannot be written"));
    assert_eq!((desk.text("x.csv"), desk.files().len()), ("old".to_owned(), 1));
}

#[test]
fn a_kill_leaves_the_old_file() {
    let desk = Desk::new();
    fs::write(desk.path("x.csv"), "old").unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_sipql"));
    command.args(["-c", &desk.placed("COPY (FROM '/dev/stdin') TO '@/x.csv'")]);
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    // Far more than planning reads, so the writing has begun.
    let rows = format!("{},b\n", "a".repeat(200)).repeat(60_000);
    child.stdin.as_mut().unwrap().write_all(rows.as_bytes()).unwrap();
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(desk.text("x.csv"), "old");
}

#[test]
fn what_a_kill_leaves_of_partitions_is_never_read_and_goes_with_the_next_write() {
    let desk = Desk::new();
    let copy =
        |rows: &str| format!("COPY ({rows}) TO '@/out' (PARTITION_BY k, OVERWRITE_OR_IGNORE)");
    let has_hidden = |end| desk.files().iter().any(|f| f.contains(".sipql-") && f.ends_with(end));
    desk.run(&copy("SELECT 1 k, 1 n"));
    let endless = desk.placed(&copy("SELECT 2 k, range n FROM range(1000000000000)"));
    let mut command = Command::new(env!("CARGO_BIN_EXE_sipql"));
    let mut child = command.args(["--memory-limit", "8MB", "-c", &endless]).spawn().unwrap();
    while !has_hidden(".csv") && child.try_wait().unwrap().is_none() {
        std::thread::yield_now();
    }
    let beside = desk.session.execute(&desk.placed(&copy("SELECT 1 k, 1 n")));
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(beside.is_ok() && has_hidden(".csv"), "a running write must be left alone");
    for path in ["@/out", "@/out/**/*.csv", "@/out/*/*"] {
        assert_eq!(desk.rows(&format!("FROM '{path}'")), "n,k\n1,1\n");
    }
    desk.run(&copy("SELECT 1 k, 1 n"));
    assert_eq!(desk.files(), ["out/k=1/data_0.csv"]);
}

#[test]
fn many_partitions_need_few_descriptors() {
    let desk = Desk::new();
    let sql = "COPY (SELECT range % 300 k, range FROM range(900)) TO 'out' (FORMAT parquet, PARTITION_BY k)";
    assert!(shell(&desk, r#"ulimit -n 24; "$0" -c "$1""#, sql).status.success());
    assert_eq!(desk.files().len(), 300);
}

#[test]
fn overwrite_spares_the_working_folder() {
    let desk = Desk::new();
    fs::create_dir(desk.path("home")).unwrap();
    fs::write(desk.path("home/notes"), "mine").unwrap();
    let sql = "COPY (SELECT 1 k, 2) TO '.' (PARTITION_BY k, OVERWRITE)";
    assert_eq!(shell(&desk, r#"cd home && "$0" -c "$1""#, sql).status.code(), Some(1));
    assert_eq!(desk.files(), ["home/notes"]);
}
