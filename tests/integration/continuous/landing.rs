//! Which file is this? Each record counts once, however its file is delivered, rotated or cleared out.

use std::fs;

use super::append;
use super::job::{Job, suggested_calls};

const ALL: &str = "FROM follow('~/in/*')";
const LOG: &str = "FROM follow('~/in/app.csv')";

#[test]
fn a_copy_that_is_delivered_again_adds_only_its_new_rows() {
    let mut job = Job::new();
    job.deliver("in/a.csv", "n\n1\n2\n");
    assert_eq!(job.run(ALL), "1 2");
    job.deliver("in/a.csv", "n\n1\n2\n");
    assert_eq!(job.run(ALL), "1 2");
    job.write("in/a.csv", "n\n1\n2\n3\n");
    assert_eq!(job.run(ALL), "1 2 3");
    job.rename("in/a.csv", "in/other.csv");
    assert_eq!(job.run(ALL), "1 2 3");
    job.remove("in/other.csv");
    assert_eq!(job.run(ALL), "1 2 3");
    job.deliver("in/other.csv.gz", "n\n1\n2\n3\n4\n");
    assert_eq!(job.run(ALL), "1 2 3 4");
}

#[test]
fn a_compressed_copy_beside_its_original_adds_nothing() {
    let mut job = Job::new();
    job.deliver("in/a.csv", "n\n1\n");
    job.deliver("in/a.csv.gz", "n\n1\n");
    assert_eq!(job.run(ALL), "1");
    job.deliver("in/a.csv.1", "n\n1\n2\n");
    assert_eq!(job.run(ALL), "1 2");
    job.remove("in/a.csv.1");
    job.remove("in/a.csv");
    assert_eq!(job.run(ALL), "1 2");
}

#[test]
fn files_with_unrelated_names_count_each_however_alike() {
    let mut job = Job::new();
    job.deliver("in/day-1.csv", "n\n1\n");
    job.deliver("in/day-2.csv", "n\n1\n");
    assert_eq!(job.run(ALL), "1 1");
    job.remove("in/day-1.csv");
    job.deliver("in/day-3.csv", "n\n1\n2\n");
    assert_eq!(job.run(ALL), "1 1 1 2");
}

#[test]
fn a_log_is_read_to_its_end_however_it_is_rotated() {
    let rotations: [fn(&Job); 4] = [
        |job| job.rename("in/app.csv", "in/app.csv.1"),
        |job| job.write("in/app.csv.1", job.read("in/app.csv")),
        |job| job.write("in/app-2024-01-31.csv", job.read("in/app.csv")),
        |job| {
            job.deliver("in/app.csv.1.gz", &job.read("in/app.csv"));
            job.remove("in/app.csv");
        },
    ];
    for rotate in rotations {
        for sql in [ALL, LOG] {
            let mut job = Job::new();
            job.deliver("in/app.csv", "n\n1\n");
            assert_eq!(job.run(sql), "1");
            append(job.path("in/app.csv"), "2\n");
            rotate(&job);
            job.write("in/app.csv", "n\n3\n");
            assert_eq!(job.run(sql), "1 2 3");
            assert_eq!(job.run(sql), "1 2 3");
        }
    }
}

#[test]
fn a_mirror_of_rotated_logs_has_new_files_under_old_names() {
    let mut job = Job::new();
    job.deliver("in/app.csv.1", "n\n1\n");
    job.deliver("in/app.csv", "n\n2\n");
    assert_eq!(job.run(ALL), "1 2");
    job.deliver("in/app.csv.2.gz", "n\n1\n");
    job.deliver("in/app.csv.1", "n\n2\n3\n");
    job.deliver("in/app.csv", "n\n4\n");
    assert_eq!(job.run(ALL), "1 2 3 4");
}

#[test]
fn a_log_that_is_copied_and_only_later_truncated_loses_nothing() {
    let mut job = Job::new();
    job.deliver("in/app.csv", "n\n1\n");
    job.deliver("in/app.csv.1", "n\n1\n");
    append(job.path("in/app.csv"), "2\n");
    assert_eq!(job.run(ALL), "1 2");
    job.write("in/app.csv", "3\n4\n");
    assert_eq!(job.run(ALL), "1 2 3 4");
}

#[test]
fn a_change_to_counted_rows_is_refused_and_each_hint_works() {
    let rows = |middle: &str| format!("n\n{}{middle}\n{}", "1\n".repeat(5000), "1\n".repeat(5000));
    let sum = |table: &str| format!("SELECT sum(n) FROM {table}");
    for (choice, total) in [(0, "10007"), (1, "20010")] {
        let mut job = Job::new();
        job.write("in/a.csv", rows("2"));
        assert_eq!(job.run(&sum("follow('~/in/*')")), "10002");
        job.write("in/a.csv", rows("3") + "5\n");
        let error = job.assert_refused(&sum("follow('~/in/*')"), &["a.csv", "changed"]);
        assert_eq!(job.run(&sum(&suggested_calls(&error)[choice])), total);
        assert_eq!(job.run(&sum("follow('~/in/*')")), total);
    }
}

#[test]
fn an_edit_that_keeps_the_length_and_the_time_is_seen() {
    let mut job = Job::new();
    job.write("in/a.csv", "n\n1\n2\n");
    job.run(ALL);
    let time = fs::metadata(job.path("in/a.csv")).unwrap().modified().unwrap();
    job.write("in/a.csv", "n\n1\n3\n");
    fs::File::options().write(true).open(job.path("in/a.csv")).unwrap().set_modified(time).unwrap();
    job.assert_refused(ALL, &["a.csv", "changed"]);
    job.write("in/a.csv", "n\n1\n2\n4\n");
    assert_eq!(job.run(ALL), "1 2 4");
}

#[test]
fn a_name_that_was_free_for_a_run_may_be_used_again_but_not_for_a_correction() {
    let mut job = Job::new();
    job.deliver("in/a.csv", "n\n1\n2\n");
    job.run(ALL);
    job.remove("in/a.csv");
    job.run(ALL);
    job.deliver("in/a.csv", "n\n1\n9\n");
    job.assert_refused(ALL, &["a.csv", "changed"]);
    job.deliver("in/a.csv", "n\n3\n");
    assert_eq!(job.run(ALL), "1 2 3");
}

#[test]
fn a_last_line_with_no_end_counts_once_its_file_is_finished_or_gone() {
    let mut job = Job::new();
    fs::write(job.path("in/a.csv"), "n,t\n1,a\n2,b").unwrap();
    fs::write(job.path("in/b.csv"), "n,t\n3,c").unwrap();
    assert_eq!(job.run(ALL), "1,a");
    job.age("in/a.csv");
    assert_eq!(job.run(ALL), "1,a 2,b");
    job.remove("in/b.csv");
    assert_eq!(job.run(ALL), "1,a 2,b 3,c");
    job.deliver("in/a.csv", "n,t\n1,a\n2,b\r\n4,d");
    assert_eq!(job.run(ALL), "1,a 2,b 3,c 4,d");
    append(job.path("in/a.csv"), "one\n");
    job.assert_refused(ALL, &["a.csv", "changed"]);
}

#[test]
fn a_half_line_is_completed_by_a_longer_copy() {
    for start in ["n\n1\n2", "n\n1"] {
        let mut job = Job::new();
        job.deliver("in/0.csv", "n\n0\n");
        fs::write(job.path("in/a.csv"), start).unwrap();
        job.run(ALL);
        job.deliver("in/a.csv", &format!("{start}5\n"));
        assert_eq!(job.run(ALL), job.ask("FROM '~/in/*'"));
    }
}

#[test]
fn a_longer_report_has_more_rows_in_the_place_of_its_total_and_its_footnotes() {
    let report =
        |rows: &str, total: u32| format!("Sales\n\nshop,n\n{rows}Total,{total}\n\nSource: tills\n");
    let mut job = Job::new();
    job.deliver("in/a.csv", &report("a,1\nb,2\n", 3));
    assert_eq!(job.run(ALL), "a,1 b,2");
    job.deliver("in/a.csv", &report("a,1\nb,2\nc,4\n", 7));
    assert_eq!(job.run(ALL), "a,1 b,2 c,4");
}

#[test]
fn a_total_below_many_pieces_of_rows_is_left_out() {
    let mut job = Job::new();
    job.deliver("in/a.csv", &format!("shop,n\n{}Total,120000\n", "abcdefgh,2\n".repeat(60_000)));
    assert_eq!(job.run("SELECT sum(n) FROM follow('~/in/*')"), "120000");
}

#[test]
fn a_parquet_file_counts_once_and_may_not_change() {
    let mut job = Job::new();
    let write =
        |job: &Job, rows: u32| job.ask(&format!("COPY (FROM range({rows})) TO '~/in/a.parquet'"));
    write(&job, 2);
    assert_eq!(job.run(ALL), "0 1");
    write(&job, 2);
    assert_eq!(job.run(ALL), "0 1");
    write(&job, 3);
    job.age("in/a.parquet");
    job.assert_refused(ALL, &["a.parquet", "changed"]);
}

#[test]
fn the_checkpoint_stops_growing_as_old_files_are_cleared_out() {
    let mut job = Job::new();
    let mut sizes = Vec::new();
    for round in 0..5 {
        fs::remove_dir_all(job.path("in")).unwrap();
        (0..260).for_each(|file| job.deliver(&format!("in/{round}x{file}.csv"), "n\n1\n"));
        assert_eq!(job.run("SELECT sum(n) FROM follow('~/in/*')"), (260 * (round + 1)).to_string());
        sizes.push(fs::metadata(job.path("state/checkpoint")).unwrap().len());
    }
    assert!(sizes[4] < sizes[1] + sizes[1] / 10, "{sizes:?}");
}

#[test]
fn a_query_that_runs_on_knows_files_as_one_that_is_run_again_does() {
    let job = Job::new();
    job.deliver("in/app.csv", "n\n1\n");
    let mut live = job.watch(ALL);
    live.reaches("1");
    job.deliver("in/app.csv", "n\n1\n2\n");
    live.reaches("1 2");
    append(job.path("in/app.csv"), "3\n");
    job.write("in/app.csv.1", job.read("in/app.csv"));
    job.write("in/app.csv", "n\n4\n");
    live.reaches("1 2 3 4");
    job.deliver("in/app.csv.2.gz", &job.read("in/app.csv.1"));
    job.remove("in/app.csv.1");
    append(job.path("in/app.csv"), "5\n");
    job.remove("in/app.csv");
    job.deliver("in/b.csv", "n\n6\n");
    live.reaches("1 2 3 4 5 6");
}

#[test]
fn a_checkpoint_lists_what_it_has_consumed() {
    let mut job = Job::new();
    job.deliver("in/a.csv", "n\n1\n2\n");
    job.deliver("in/a.csv.gz", "n\n1\n2\n");
    job.deliver("in/b.csv", "n\n3\n");
    fs::write(job.path("in/c.csv"), "n\n4\n5").unwrap();
    job.run("COPY (FROM follow('~/in/*')) TO '~/out.csv'");
    job.remove("in/b.csv");
    job.run("COPY (FROM follow('~/in/*')) TO '~/out.csv'");
    assert_eq!(
        job.ask("SELECT file, status, rows, lines, bytes FROM checkpoint_files('~/state')"),
        "~/in/a.csv,read,2,3,6 ~/in/a.csv.gz,copy,0,0,6 ~/in/b.csv,gone,1,2,4 ~/in/c.csv,partly read,1,2,4"
    );
    assert_eq!(job.ask("SELECT DISTINCT output FROM checkpoint_files('~/state')"), "~/out.csv");
}

#[test]
fn a_view_can_be_defined_after_its_files_have_been_cleared_out() {
    let script = "CREATE VIEW v AS FROM follow('~/in/*'); SELECT sum(n) FROM v";
    let mut job = Job::new();
    job.deliver("in/a.csv", "n\n1\n");
    job.run(script);
    job.remove("in/a.csv");
    assert_eq!(job.run(script), "1");
}

#[test]
fn the_parts_of_a_log_that_come_and_are_rotated_between_two_runs_count() {
    const LOG: &str = "FROM follow('~/in/app.csv')";
    let rotations: [fn(&Job, &str); 3] = [
        |job, name| job.rename("in/app.csv", name),
        |job, name| job.write(name, job.read("in/app.csv")),
        |job, name| {
            job.deliver(&format!("{name}.gz"), &job.read("in/app.csv"));
            job.remove("in/app.csv");
        },
    ];
    for rotate in rotations {
        let mut job = Job::new();
        job.write("in/app.csv.0", "n\n0\n");
        job.write("in/app.csv", "n\n1\n");
        assert_eq!(job.run(LOG), "1");
        rotate(&job, "in/app.csv.1");
        job.write("in/app.csv", "n\n2\n");
        rotate(&job, "in/app.csv.2");
        job.write("in/app.csv", "");
        assert_eq!(job.run(LOG), "1 2");
        job.write("in/app.csv", "n\n3\n");
        rotate(&job, "in/app.csv.3");
        job.write("in/app.csv", "");
        assert_eq!(job.run(LOG), "1 2 3");
        job.write("in/app.csv", "n\n4\n");
        rotate(&job, "in/app.csv.4");
        job.write("in/app.csv", "n\n5\n");
        assert_eq!(job.run(LOG), "1 2 3 4 5");
        assert_eq!(job.run(LOG), "1 2 3 4 5");
    }
}

#[test]
fn a_file_that_is_archived_in_another_folder_counts_once() {
    let mut job = Job::new();
    job.deliver("in/a.csv", "n\n1\n");
    assert_eq!(job.run("FROM follow('~/in')"), "1");
    job.deliver("in/done/a.csv.gz", "n\n1\n");
    let modified = job.path("in/a.csv").metadata().unwrap().modified().unwrap();
    let archive = std::fs::File::options().write(true).open(job.path("in/done/a.csv.gz")).unwrap();
    archive.set_modified(modified).unwrap();
    job.remove("in/a.csv");
    assert_eq!(job.run("FROM follow('~/in')"), "1");
}
