//! The real binary with `--checkpoint`: killed, run again, and given checkpoints that it must refuse.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use super::{Tally, append};
use crate::cli::Folder;

fn once(folder: &Folder, sql: &str) -> Command {
    folder.command(&["--once", "--checkpoint", "state", "-c", sql])
}

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn assert_refused(folder: &Folder, command: &mut Command, cause: &str) {
    let checkpoint = || fs::read(folder.0.path().join("state/checkpoint")).ok();
    let (before, output) = (checkpoint(), command.output().unwrap());
    let error = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(1) && output.stdout.is_empty() && error.contains(cause),
        "{error}"
    );
    assert!(before == checkpoint());
}

#[test]
fn a_copy_that_is_killed_at_random_holds_every_change_exactly_once() {
    let mut rng = fastrand::Rng::with_seed(8);
    for (query, target) in [
        ("SELECT n FROM $ WHERE n % 3 > 0", "out.jsonl"),
        ("SELECT n % 17, count(*), median(n) FROM $ GROUP BY 1", "out.csv"),
    ] {
        let folder = Folder::new();
        let (log, copy) = (
            folder.0.path().join("log.csv"),
            format!("COPY ({}) TO '{target}'", query.replace('$', "follow('log.csv')")),
        );
        append(&log, "n\n");
        for round in 0..10 {
            append(&log, String::from_iter((0..300).map(|n| format!("{}\n", 300 * round + n))));
            let mut run = folder
                .command(&["--checkpoint", "state", "--batch-rows", "2", "-c", &copy])
                .spawn()
                .unwrap();
            std::thread::sleep(Duration::from_millis(rng.u64(..200)));
            run.kill().and_then(|()| run.wait()).unwrap();
        }
        output(&mut once(&folder, &copy));
        let [written, expected] = [format!("FROM '{target}'"), query.replace('$', "'log.csv'")]
            .map(|sql| output(&mut folder.command(&["-c", &sql])));
        assert_eq!(Tally::of(&written), Tally::of(&expected), "{query}");
    }
}

#[test]
fn each_run_prints_what_is_new_and_open_windows_stay_open() {
    let sql = "SELECT second(window_start) AS s, count(*) AS n FROM tumble((SELECT epoch_ms(t * 1000) AS ts FROM follow('log.csv')), ts, '10 s', lateness => '0 s') GROUP BY window_start";
    let folder = Folder::new();
    for (added, printed) in [("t\n1\n2\n11\n1", "0,2\n"), ("", ""), ("2\n", ""), ("25\n", "10,2\n")]
    {
        append(folder.0.path().join("log.csv"), added);
        assert_eq!(output(&mut once(&folder, sql)), format!("s,n\n{printed}"));
    }
}

#[test]
fn a_checkpoint_that_is_damaged_in_use_or_of_another_query_is_refused_and_untouched() {
    let (folder, sql) =
        (Folder::new(), "SELECT sum(fare) FROM follow('trips.csv') WHERE fare > $least");
    let run = |sql: &str, least: &str| {
        let mut command = once(&folder, sql);
        command.arg(format!("-pleast={least}"));
        command
    };
    output(&mut run(sql, "0"));
    assert_refused(&folder, &mut run(&sql.replace("sum", "max"), "0"), "another query");
    assert_refused(&folder, &mut run(sql, "1"), "parameters");
    output(&mut run(&sql.to_lowercase().replace(" from", "\n  from"), "0"));

    let mut holder = folder
        .command(&["--checkpoint", "state", "-pleast=0", "-c", sql])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    BufReader::new(holder.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    let second = run(sql, "0").output().unwrap();
    assert!(second.stdout.is_empty() && String::from_utf8_lossy(&second.stderr).contains("in use"));
    holder.kill().and_then(|()| holder.wait()).unwrap();

    let path = folder.0.path().join("state/checkpoint");
    let whole = fs::read(&path).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() / 2] ^= 1;
    for damaged in [&flipped[..], &whole[..whole.len() - 1], &[]] {
        fs::write(&path, damaged).unwrap();
        assert_refused(&folder, &mut run(sql, "0"), "damaged");
    }
}

#[test]
fn a_file_that_is_rotated_between_runs_is_read_to_its_end() {
    let (folder, sql) = (Folder::new(), "FROM follow('log.csv')");
    let [log, old] = ["log.csv", "log.csv.1"].map(|name| folder.0.path().join(name));
    append(&log, "n\n1\n");
    assert_eq!(output(&mut once(&folder, sql)), "n\n1\n");
    append(&log, "2\n3");
    fs::rename(&log, &old).unwrap();
    append(&log, "n\n");
    assert_eq!(output(&mut once(&folder, sql)), "n\n2\n");
    append(&old, "3\n");
    append(&log, "4\n");
    assert_eq!(output(&mut once(&folder, sql)), "n\n33\n4\n");
    fs::remove_file(&log).unwrap();
    assert_eq!(output(&mut once(&folder, sql)), "n\n");
}

#[test]
fn a_copy_leaves_alone_a_file_that_someone_else_has_replaced() {
    let (folder, sql) = (Folder::new(), "COPY (SELECT fare FROM follow('trips.csv')) TO 'out.csv'");
    output(&mut once(&folder, sql));
    let (out, precious) = (folder.0.path().join("out.csv"), "something else, and rather longer\n");
    fs::write(&out, precious).unwrap();
    assert_refused(&folder, &mut once(&folder, sql), "no longer starts with");
    assert_eq!(fs::read_to_string(out).unwrap(), precious);
}

#[test]
fn the_endless_outputs_of_a_script_run_side_by_side() {
    let folder = Folder::new();
    let path = |name: &str| folder.0.path().join(name);
    let script = "COPY (FROM follow('log.csv') WHERE n % 2 = 0) TO 'even.csv';
                  COPY (FROM follow('log.csv') WHERE n % 2 = 1) TO 'odd.csv'";
    append(path("log.csv"), "n\n1\n2\n");
    let mut run = folder.command(&["--checkpoint", "state", "-c", script]).spawn().unwrap();
    append(path("log.csv"), "3\n4\n");
    let outputs = || ["even.csv", "odd.csv"].map(|name| fs::read_to_string(path(name)).ok());
    while outputs() != ["n\n2\n4\n", "n\n1\n3\n"].map(|text| Some(text.to_owned())) {
        assert!(run.try_wait().unwrap().is_none(), "it has ended, with {:?}", outputs());
        std::thread::sleep(Duration::from_millis(10));
    }
    run.kill().and_then(|()| run.wait()).unwrap();
    append(path("log.csv"), "5\n6\n");
    output(&mut once(&folder, script));
    assert_eq!(outputs(), ["n\n2\n4\n6\n", "n\n1\n3\n5\n"].map(|text| Some(text.to_owned())));
}

#[test]
fn a_pipe_ends_its_query_and_cannot_be_checkpointed() {
    let (folder, sql) = (Folder::new(), "SELECT sum(n) FROM follow(stdin)");
    let mut run = folder
        .command(&["--batch-rows", "1", "-c", sql])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    run.stdin.take().unwrap().write_all(b"n\n1\n2").unwrap();
    assert_eq!(run.wait_with_output().unwrap().stdout, b"_diff,sum(n)\n1,1\n-1,1\n1,3\n");
    assert_refused(&folder, &mut once(&folder, sql), "pipe");
}

/// A folder for each format version, as a run of its `query.sql` left it. They are never rewritten.
#[test]
fn the_checkpoints_of_every_format_go_on_as_a_new_run_would() {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/checkpoints");
    for fixture in fs::read_dir(fixtures).unwrap().map(|entry| entry.unwrap().path()) {
        let [resumed, fresh] = [true, false].map(|resumes| {
            let folder = Folder::new();
            let path = |name: &str| folder.0.path().join(name);
            for entry in fs::read_dir(&fixture).unwrap() {
                let name = entry.unwrap().file_name().into_string().unwrap();
                if resumes || !name.starts_with("checkpoint") && name != "out.csv" {
                    fs::copy(fixture.join(&name), path(&name)).unwrap();
                }
            }
            // Format 1 goes on with a lateness of zero, which a new run must be told.
            if !resumes && fixture.ends_with("1") {
                let query = fs::read_to_string(path("query.sql")).unwrap();
                let query = query.replace("ts, '10 s')", "ts, '10 s', lateness => '0 s')");
                fs::write(path("query.sql"), query.replace("[k])", "[k], lateness => '0 s')"))
                    .unwrap();
            }
            let run = || output(&mut folder.command(&["--once", "--checkpoint", ".", "query.sql"]));
            // The second run goes on from what the first has migrated.
            for name in ["log.csv", "changes.jsonl"] {
                append(path(name), fs::read(path(&format!("later-{name}"))).unwrap());
                resumes.then(run);
            }
            run();
            fs::read_to_string(path("out.csv")).unwrap()
        });
        assert!(
            resumed.starts_with(&fs::read_to_string(fixture.join("out.csv")).unwrap())
                && resumed != fresh
        );
        assert_eq!(Tally::of(&resumed), Tally::of(&fresh), "{}", fixture.display());
    }
}
