#![cfg(unix)]

use std::os::unix::fs::symlink;

use sipql::{ErrorKind, Policy, Session};

use super::{csv, outcome};
use crate::folder::Folder;

/// `root` may be read, and `private` may not.
fn guest() -> (Session, Folder) {
    let folder = Folder::of(&[
        ("k=v/root/a.csv", "n\n1\n"),
        ("k=v/root/sub/b.csv", "n\n2\n"),
        ("k=v/root/linked/keep.txt", ""),
        ("k=v/root-too/c.csv", "n\n666\n"),
        ("k=v/private/secret.csv", "n\n666\n"),
    ]);
    let at = |path: &str| folder.path().join("k=v").join(path);
    for (link, target) in [
        ("root/linked/file.csv", "private/secret.csv"),
        ("root/linked/folder", "private"),
        ("root/linked/nowhere.csv", "private/missing.csv"),
        ("root/sub/near.csv", "root/a.csv"),
    ] {
        symlink(at(target), at(link)).unwrap();
    }
    let session = Session::builder().once(true).build();
    session.register_file("chosen", at("private/secret.csv")).unwrap();
    (session.restricted(Policy::files_under(at("root")).unwrap()), folder)
}

#[test]
fn paths_start_at_the_root_and_keep_their_spelling() {
    let (guest, folder) = guest();
    let whole = folder.path().canonicalize().unwrap().join("k=v/root/a.csv");
    for (sql, expected) in [
        ("FROM 'a.csv'", "1"),
        ("FROM 'sub/../a.csv'", "1"),
        ("FROM read_csv('sub/*.csv', filename => true)", "2,sub/b.csv\n1,sub/near.csv"),
        ("FROM 'sub'", "2\n1"),
        ("FROM follow('s*/b.csv')", "2"),
        (&format!("SELECT n FROM '{}'", whole.display()), "1"),
        ("FROM glob('sub/b*')", "sub/b.csv"),
        (
            "FROM glob('../private/none.csv')",
            "../private/none.csv: it is outside the folder that may be read",
        ),
        ("FROM 'sub/c.csv'", "sub/c.csv: no such file"),
        ("FROM '~/a.csv'", "~/a.csv: no such file"),
        ("SELECT n FROM chosen", "666"),
    ] {
        assert_eq!(outcome(guest.sql(sql)), expected, "{sql}");
    }
}

#[test]
fn nothing_leads_outside_or_tells_what_is_there() {
    let (guest, folder) = guest();
    let secret = folder.path().join("k=v/private/secret.csv").display().to_string();
    for path in [
        "../private/secret.csv",
        "../private/missing.csv",
        "../private/*.csv",
        "../root-too/c.csv",
        "..",
        "sub/../../private/secret.csv",
        "linked/file.csv",
        "linked/nowhere.csv",
        "linked/f*.csv",
        "linked/folder",
        "linked/folder/secret.csv",
        "linked/folder/secre.csv",
        "linked/folder/*",
        "linked/fo*/missing.csv",
        "**/missing.csv",
        ".",
        "/*/missing",
        "/dev/stdin",
        &secret,
    ] {
        for reader in ["read_csv", "read_lines", "read_debezium", "follow", "sniff"] {
            let key = if reader == "read_debezium" { ", key => ['n']" } else { "" };
            let sql = format!("FROM chosen, {reader}('{path}'{key})");
            let error = csv(guest.sql(&sql)).expect_err(&sql);
            assert_eq!((error.kind(), error.hint()), (ErrorKind::Denied, None), "{sql}: {error}");
            assert!(path.contains("secret") || !error.message().contains("secret"), "{error}");
        }
    }
}

#[test]
fn a_link_that_appears_while_a_pattern_is_followed_is_refused() {
    let (_, folder) = guest();
    let root = folder.path().join("k=v/root");
    let guest = Session::new().restricted(Policy::files_under(&root).unwrap());
    let mut changes = guest.sql("FROM follow('*.csv')").unwrap().run();
    assert_eq!(changes.next().unwrap().unwrap().num_rows(), 1);
    symlink(root.join("../private/secret.csv"), root.join("new.csv")).unwrap();
    assert_eq!(changes.next().unwrap().unwrap_err().kind(), ErrorKind::Denied);
}

#[test]
fn a_damaged_file_that_is_followed_under_a_root_is_reported() {
    let folder = Folder::of(&[("1.csv", b"n\n1\n".as_slice()), ("2.csv.gz", b"\x1f\x8b\x08 cut")]);
    let old = std::time::SystemTime::UNIX_EPOCH;
    std::fs::File::open(folder.path().join("2.csv.gz")).unwrap().set_modified(old).unwrap();
    let guest = Session::new().restricted(Policy::files_under(folder.path()).unwrap());
    assert!(outcome(guest.sql("FROM follow('*.csv*')")).starts_with("2.csv.gz: "));
}

#[test]
fn a_named_pipe_is_refused_without_waiting_for_it() {
    let (guest, folder) = guest();
    let made =
        std::process::Command::new("mkfifo").arg(folder.path().join("k=v/root/pipe")).status();
    assert!(made.unwrap().success());
    for sql in ["FROM 'pipe'", "FROM follow('pipe')", "FROM 'pi*'", "FROM follow('pi*')"] {
        assert_eq!(outcome(guest.sql(sql)), "pipe: a pipe or a device may not be read", "{sql}");
    }
}

#[test]
fn only_queries_run() {
    let (guest, folder) = guest();
    let out = folder.path().join("out.csv");
    for sql in [
        &format!("COPY chosen TO '{}'", out.display()),
        &format!("COPY (FROM follow('a.csv')) TO '{}'", out.display()),
        "CREATE TABLE t AS SELECT 1",
        "CREATE VIEW v AS SELECT 1",
        "CREATE MACRO m() AS 1",
        "INSERT INTO chosen VALUES (1)",
        "DROP TABLE chosen",
        "DELETE FROM missing",
        "SET memory_limit = '1TB'",
        "SET VARIABLE x = 1",
    ] {
        assert_eq!(outcome(guest.sql(sql)), "only a query may be run here", "{sql}");
    }
    assert!(!out.exists());
    assert_eq!(outcome(guest.sql("SHOW TABLES")), "chosen");
    let closed = guest.restricted(Policy::no_files());
    assert_eq!(outcome(closed.sql("FROM 'a.csv'")), "a.csv: no file may be read");
}

#[test]
fn a_guest_is_not_told_where_a_stored_view_was_created() {
    let folder = crate::folder::Folder::of(&[("titled.csv", "A title\n\nid,n\n1,2\n3,4\n")]);
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_sipql"));
    command
        .args(["work.sipql", "-c", "CREATE VIEW v AS FROM 'titled.csv'"])
        .current_dir(folder.path());
    assert!(command.output().unwrap().status.success());
    let owner = Session::builder().open(folder.path().join("work.sipql")).unwrap();
    let mut batches =
        owner.restricted(Policy::files_under(folder.path()).unwrap()).sql("FROM v").unwrap().run();
    assert_eq!(batches.by_ref().count(), 1);
    assert!(batches.notes()[0].starts_with("titled.csv: "), "{:?}", batches.notes());
    let refusal = owner.restricted(Policy::no_files()).sql("FROM v").unwrap_err();
    assert_eq!(refusal.message(), "titled.csv: no file may be read");
}
