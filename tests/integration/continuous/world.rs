//! What moves on beside the followed files: the other tables, the clock, and event time.

use std::time::Duration;

use super::append;
use super::job::Job;

#[test]
fn new_rows_meet_the_table_as_it_is_now() {
    let sql = "SELECT id, region FROM follow('~/in/*') LEFT JOIN '~/shops.csv' USING (shop)";
    let mut job = Job::new();
    job.deliver("shops.csv", "shop,region\n1,north\n");
    job.deliver("in/1.csv", "id,shop\n1,1\n");
    let mut live = job.watch(sql);
    live.reaches("1,north");
    job.run(sql);
    job.deliver("shops.csv", "shop,region\n1,east\n2,south\n");
    job.deliver("in/2.csv", "id,shop\n2,1\n3,2\n");
    live.reaches("1,north 2,east 3,south");
    assert_eq!(job.run(sql), "1,north 2,east 3,south");
}

#[test]
fn rows_that_can_be_taken_back_all_meet_the_new_table() {
    for query in [
        "SELECT region, n FROM (SELECT shop, count(*) AS n FROM $ GROUP BY 1) JOIN '~/shops.csv' USING (shop)",
        "SELECT region, n FROM '~/shops.csv' LEFT JOIN (SELECT shop, count(*) AS n FROM $ GROUP BY 1) USING (shop)",
        "SELECT region FROM '~/shops.csv' WHERE shop NOT IN (SELECT shop FROM $)",
    ] {
        let followed = query.replace('$', "follow('~/in/*')");
        let mut job = Job::new();
        job.deliver("shops.csv", "shop,region\n1,north\n3,west\n");
        job.deliver("in/1.csv", "shop\n1\n2\n");
        let mut live = job.watch(&followed);
        for (name, text) in [
            ("in/2.csv", "shop\n1\n"),
            ("shops.csv", "shop,region\n1,east\n2,south\n4,isles\n"),
            ("in/3.csv", "shop\n1\n4\n"),
        ] {
            job.deliver(name, text);
            let expected = job.ask(&query.replace('$', "'~/in/*'"));
            assert_eq!(job.run(&followed), expected, "{query}");
            live.reaches(&expected);
        }
    }
}

#[test]
fn a_table_in_a_union_may_gain_rows_but_not_lose_them() {
    let sql = "FROM '~/old.csv' UNION ALL FROM follow('~/in/*')";
    let mut job = Job::new();
    job.deliver("old.csv", "n\n1\n");
    job.deliver("in/a.csv", "n\n2\n");
    assert_eq!(job.run(sql), "1 2");
    job.deliver("old.csv", "n\n3\n1\n");
    assert_eq!(job.run(sql), "1 2 3");
    job.deliver("old.csv", "n\n3\n");
    job.assert_refused(sql, &["lost rows"]);
}

#[test]
fn rows_come_and_go_as_the_clock_moves() {
    let job = Job::new();
    let now = job.ask("SELECT now()");
    let stamp =
        |seconds: i32| job.ask(&format!("SELECT '{now}'::TIMESTAMPTZ + to_seconds({seconds})"));
    let rows = format!("id,ts\n1,{}\n2,{}\n3,{}\n", stamp(-3597), stamp(0), stamp(3));
    job.deliver("in/a.csv", &rows);
    let queries = [
        ("SELECT id FROM $ WHERE ts > now() - INTERVAL 1 HOUR", "1 2 3", "2 3"),
        ("SELECT id FROM $ WHERE ts <= now()", "1 2", "1 2 3"),
        ("SELECT id FROM $ WHERE ts BETWEEN ago(INTERVAL 1 HOUR) AND now()", "1 2", "2 3"),
        ("SELECT count(*) FILTER (now() - ts < INTERVAL 1 HOUR) FROM $", "3", "2"),
        ("SELECT max(ts) < now() FROM $", "false", "true"),
    ];
    let mut runs = Vec::from_iter(queries.iter().map(|(query, before, _)| {
        let sql = job.sql(&query.replace('$', "follow('~/in/*')"));
        let (mut again, mut live) = (Job::new(), job.watch(&sql));
        assert_eq!(again.run(&sql), *before, "{query}");
        live.reaches(before);
        (sql, again, live)
    }));
    while job.ask(&format!("SELECT now() > '{}'::TIMESTAMPTZ", stamp(3))) == "false" {
        std::thread::sleep(Duration::from_millis(100));
    }
    for ((sql, again, live), (_, _, after)) in runs.iter_mut().zip(queries) {
        assert_eq!(again.run(sql), after, "{sql}");
        live.reaches(after);
    }
}

#[test]
fn now_in_the_select_list_stamps_each_row_and_takes_none_back() {
    let sql = "COPY (SELECT n, now() AS loaded FROM follow('~/in/*')) TO '~/out.csv'";
    let mut job = Job::new();
    for number in ["1", "2"] {
        job.deliver(&format!("in/{number}.csv"), &format!("n\n{number}\n"));
        job.run(sql);
    }
    assert_eq!(
        job.ask("SELECT count(*), arg_max(n, loaded), count(DISTINCT loaded) FROM '~/out.csv'"),
        "2,2,2"
    );
}

fn hours(hours: &[u32]) -> String {
    hours.iter().map(|hour| format!("2024-01-01 {hour:02}:10:00\n")).collect()
}

fn by_hour(options: &str) -> String {
    format!(
        "SELECT hour(window_start), count(*) FROM tumble(follow('~/in/*', rejects => '~/late.csv'), ts, \
         '1 hour'{options}) GROUP BY window_start"
    )
}

#[test]
fn with_no_lateness_a_late_row_corrects_its_window() {
    let mut job = Job::new();
    job.deliver("in/a.csv", &format!("ts\n{}2099-01-01 09:00:00\n{}", hours(&[0, 2]), hours(&[1])));
    assert_eq!(job.run(&by_hour("")), "0,1 1,1 2,1 9,1");
    job.deliver("in/b.csv", &format!("ts\n{}", hours(&[0])));
    assert_eq!(job.run(&by_hour("")), "0,2 1,1 2,1 9,1");
}

#[test]
fn the_slowest_file_holds_the_watermark_and_late_rows_are_written_out() {
    let sql = by_hour(", lateness => '1 minute'");
    let mut job = Job::new();
    job.write("in/a.csv", format!("ts\n{}2099-01-01 09:00:00\n", hours(&[0, 1, 2, 3])));
    job.write("in/b.csv", format!("ts\n{}", hours(&[0, 1])));
    assert_eq!(job.run(&sql), "0,2");
    append(job.path("in/b.csv"), hours(&[1, 0, 2, 5]));
    assert_eq!(job.run(&sql), "0,2 1,3 2,2");
    assert_eq!(
        job.read("late.csv"),
        "file,line,reason,record\n~/in/b.csv,5,\"it is late, going by ts\",2024-01-01 00:10:00\n"
    );
}

#[test]
fn an_idle_file_stops_holding_the_others_back() {
    let job = Job::new();
    job.write("in/a.csv", format!("ts\n{}", hours(&[0])));
    job.write("in/b.csv", format!("ts\n{}", hours(&[0, 1, 2])));
    job.watch(&by_hour(", lateness => '0 s', idle_timeout => '100 ms'")).reaches("0,2 1,1");
}
