//! What a job writes: several outputs, old ones, shipped ones, folders and rejects.

use std::fs;
use std::time::Duration;

use sipql::Session;

use super::append;
use super::job::Job;

const COPY: &str = "COPY (FROM follow('~/in/*')) TO '~/out.csv'";

#[test]
fn an_edit_that_changes_no_meaning_keeps_the_checkpoint_and_any_other_is_refused() {
    let mut job = Job::new();
    job.deliver("in/1.csv", "k,v\na,1\n");
    job.run("SELECT k, sum(v) FROM follow('~/in/*') WHERE v > 0 GROUP BY k");
    job.remove("in/1.csv");
    job.deliver("in/2.csv", "k,v\na,2\n");
    for other in [
        "SELECT k, max(v) FROM follow('~/in/*') WHERE v > 0 GROUP BY k",
        "SELECT k, sum(v) FROM follow('~/in/*') WHERE v > 1 GROUP BY k",
        "SELECT sum(v), k FROM follow('~/in/*') WHERE v > 0 GROUP BY k",
        "SELECT k, sum(v) FROM follow('~/in/*.csv') WHERE v > 0 GROUP BY k",
    ] {
        job.assert_refused(other, &["another query"]);
    }
    let edited = "WITH sales AS (FROM read_csv('~/in/*', follow => true, nullstr => 'x', types => {'v': 'DOUBLE'})) \
                  SELECT s.k AS shop, sum(s.v) AS total FROM sales s WHERE s.v > 0 GROUP BY ALL ORDER BY 2";
    assert_eq!(job.run(edited), "a,3");
}

#[test]
fn a_new_checkpoint_leaves_an_old_output_alone() {
    for (output, options) in [("out.csv", ""), ("lake", "(FORMAT parquet, OVERWRITE)")] {
        let sql = format!("COPY (FROM follow('~/in/*')) TO '~/{output}' {options}");
        let mut job = Job::new();
        job.deliver("in/1.csv", "n\n1\n");
        job.run(&sql);
        fs::remove_dir_all(job.path("state")).unwrap();
        job.assert_refused(&sql, &[output, "new checkpoint"]);
        job.assert_refused(&sql, &[output, "new checkpoint"]);
        assert_eq!(job.ask(&format!("FROM '~/{output}'")), "1");
    }
}

#[test]
fn an_output_that_is_moved_or_emptied_starts_anew() {
    let mut job = Job::new();
    job.deliver("in/1.csv", "n\n1\n");
    job.run(COPY);
    job.rename("out.csv", "shipped.csv");
    job.deliver("in/2.csv", "n\n2\n");
    job.run(COPY);
    assert_eq!(job.read("out.csv"), "n\n2\n");
    job.write("out.csv", "");
    job.deliver("in/3.csv", "n\n3\n");
    job.run(COPY);
    assert_eq!(job.read("out.csv"), "n\n3\n");
    append(job.path("out.csv"), "someone else's\n");
    job.assert_refused(COPY, &["out.csv", "move it away"]);
}

#[test]
fn a_run_that_fails_leaves_only_rows_that_will_not_come_again() {
    let mut job = Job::new();
    job.deliver("in/1.csv", "n,m\n1,1\n");
    job.run(COPY);
    job.deliver("in/2.csv", "n,m\n2,2\n3,3\n4,4\n");
    job.deliver("in/3.csv", "n,m\n5,5,5\n");
    job.builder().micro_batch_rows(1).build().execute(&job.sql(COPY)).unwrap_err();
    job.rename("out.csv", "shipped.csv");
    job.remove("in/3.csv");
    job.run(COPY);
    assert_eq!(job.ask("SELECT n FROM '~/*.csv'"), "1 2 3 4");
}

#[test]
fn an_output_that_is_shipped_with_rows_past_its_checkpoint_is_refused() {
    let mut job = Job::new();
    job.deliver("in/1.csv", "n\n1\n");
    job.run(COPY);
    job.deliver("in/2.csv", "n\n2\n");
    // As a crash would, this stops after the rows are written and before they are covered.
    job.builder().build().sql(&job.sql(COPY)).unwrap().run().next().unwrap().unwrap();
    job.rename("out.csv", "shipped.csv");
    job.assert_refused(COPY, &["out.csv", "put it back"]);
    job.rename("shipped.csv", "out.csv");
    job.run(COPY);
    assert_eq!(job.read("out.csv"), "n\n1\n2\n");
}

#[test]
fn two_queries_cannot_write_one_output() {
    for output in ["out.csv", "out.parquet"] {
        let job = Job::new();
        job.deliver("in/1.csv", "n\n1\n");
        let sql = job.sql(&COPY.replace("out.csv", output));
        let mut first = Session::new().sql(&sql).unwrap().run();
        first.next().unwrap().unwrap();
        let second =
            Session::new().with_timeout(Duration::from_secs(30)).execute(&sql).unwrap_err();
        assert!(second.message().contains("a continuous query is writing"), "{second}");
    }
}

#[test]
fn each_output_of_a_script_has_its_own_checkpoint_and_an_edited_path_is_refused() {
    let script = format!(
        "{COPY}; {}; SELECT sum(n) FROM follow('~/in/*')",
        COPY.replace("out.csv", "out.jsonl")
    );
    let mut job = Job::new();
    for (name, total) in [("1", "1"), ("2", "3")] {
        job.deliver(&format!("in/{name}.csv"), &format!("n\n{name}\n"));
        assert_eq!(job.run(&script), total);
    }
    assert_eq!([job.ask("FROM '~/out.csv'"), job.ask("FROM '~/out.jsonl'")], ["1 2", "1 2"]);
    job.assert_refused(&COPY.replace("out.csv", "new.csv"), &["has this query write to"]);
}

#[test]
fn a_folder_gains_each_row_once() {
    for options in [
        "(FORMAT parquet, PARTITION_BY k)",
        "(PARTITION_BY k)",
        "(FORMAT parquet)",
        "(FORMAT arrow)",
    ] {
        let sql = format!("COPY (FROM follow('~/in/*')) TO '~/lake' {options}");
        let mut job = Job::new();
        job.deliver("in/1.csv", "k,v\na,1\nb,2\n");
        job.run(&sql);
        job.deliver("in/2.csv", "k,v\na,0.5\n");
        // It is dropped before its rows are published.
        job.builder().build().sql(&job.sql(&sql)).unwrap().run().next().unwrap().unwrap();
        job.run(&sql);
        job.run(&sql);
        assert_eq!(job.ask("SELECT k, v FROM '~/lake'"), "a,0.5 a,1 b,2", "{options}");
    }
}

#[test]
fn skipped_rows_go_to_the_rejects_file_once() {
    let sql = "SELECT sum(v) FROM follow('~/in/*', ignore_errors => true, rejects => '~/bad.csv')";
    let mut job = Job::new();
    job.deliver("in/1.csv", "k,v\na,1\nb,2,3\n\nSource: tills\n");
    job.run(sql);
    job.deliver("in/1.csv", "k,v\na,1\nb,2,3\n\nSource: tills\n");
    job.deliver("in/2.csv", "k,v\n\"c\nd\",4\ne,tbd\n");
    job.deliver("in/3.jsonl", "{\"k\":\"f\",\"v\":8}\n{\"k\":\n");
    assert_eq!(job.run(sql), "13");
    assert_eq!(
        job.ask("SELECT file, line, reason[:18], record FROM '~/bad.csv'"),
        "~/in/1.csv,3,the row has 3 fiel,\"b,2,3\" ~/in/1.csv,5,\"it is a title, a h\",Source: tills \
         ~/in/2.csv,4,column `v`: 'tbd' ,\"e,tbd\" ~/in/3.jsonl,2,broken JSON: expec,\"{\"\"k\"\":\""
    );
}

#[cfg(unix)]
#[test]
fn only_its_owner_can_read_a_checkpoint() {
    use std::os::unix::fs::PermissionsExt;
    let mut job = Job::new();
    job.deliver("in/1.csv", "n\n1\n");
    job.run(COPY);
    let files = fs::read_dir(job.path("state")).unwrap().map(|entry| entry.unwrap().path());
    for path in files.chain([job.path("state")]) {
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
}

#[test]
fn the_outputs_that_read_one_view_share_its_rejects_file() {
    let script =
        "CREATE VIEW s AS FROM follow('~/in/*', ignore_errors => true, rejects => '~/bad.csv');
                  COPY s TO '~/all.csv'; COPY (SELECT sum(v) FROM s) TO '~/sum.csv'";
    let mut job = Job::new();
    for name in ["in/1.csv", "in/2.csv"] {
        job.deliver(name, "k,v\n1,1\n2,2\n3,3,3\n4,4\n");
        job.run(script);
    }
    assert_eq!(job.ask("SELECT line FROM '~/bad.csv'"), "4 4");
    assert_eq!(job.ask("SELECT count(*) FROM '~/all.csv'"), "6");
}

#[test]
fn a_plain_copy_leaves_the_output_of_a_running_query_alone() {
    let job = Job::new();
    job.deliver("in/1.csv", "k,v\n1,1\n");
    for (path, options) in [("out.csv", ""), ("lake", "(PARTITION_BY k, OVERWRITE)")] {
        let copy = |query: &str| job.sql(&format!("COPY ({query}) TO '~/{path}' {options}"));
        let mut running = sipql::Session::new().sql(&copy("FROM follow('~/in/*')")).unwrap().run();
        running.next().unwrap().unwrap();
        let error = sipql::Session::new().execute(&copy("SELECT 2 k, 2 v")).unwrap_err();
        assert!(error.message().contains("continuous query is writing"), "{error}");
    }
}

#[test]
fn a_deferred_checkpoint_covers_no_rows_until_it_is_asked_to() {
    let mut job = Job::new();
    job.deliver("in/1.csv", "n\n1\n2\n");
    let drain = || {
        let query =
            job.builder().micro_batch_rows(1).build().sql(&job.sql("FROM follow('~/in/*')"));
        let mut batches = query.unwrap().defer_checkpoint().run();
        let rows: usize = batches.by_ref().map(|batch| batch.unwrap().num_rows()).sum();
        (batches, rows)
    };
    assert_eq!(drain().1, 2);
    let (mut batches, rows) = drain();
    assert_eq!(rows, 2);
    batches.checkpoint().unwrap();
    drop(batches);
    assert_eq!(job.run("FROM follow('~/in/*')"), "");
}
