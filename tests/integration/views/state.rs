//! The state of a view can be damaged, lost or out of reach, and does not pile up.

use std::fs::{self, File};
use std::thread;

use sipql::Session;

use super::{COMPUTED, NOTHING, TOTALS, World, rows, try_rows};

const ANSWER: [&str; 2] = ["1|11|10", "2|322|300"];

#[test]
fn damage_to_any_byte_is_mended() {
    let world = World::with_sales();
    world.run(TOTALS);
    let mut rng = fastrand::Rng::with_seed(1);
    for round in 0..40 {
        let files = world.state_files();
        let path = rng.choice(&files).unwrap();
        let mut bytes = fs::read(path).unwrap();
        let at = rng.usize(0..bytes.len().max(1));
        bytes.iter_mut().skip(at).take(1).for_each(|byte| *byte ^= 1 << rng.u8(0..8));
        match rng.u8(0..5) {
            0 => fs::remove_file(path),
            1 => fs::write(path, &bytes[..at]),
            _ => fs::write(path, &bytes),
        }
        .unwrap();
        // So that the groups that are kept have to be read too.
        world.write("landing/d.csv", &format!("shop,total,round\n1,0,{round}\n"));
        assert_eq!(world.run("FROM v"), ANSWER);
        assert_eq!(world.work("v"), [NOTHING, NOTHING]);
    }
}

#[test]
fn the_state_of_another_build_is_made_again() {
    let world = World::with_sales();
    world.run(TOTALS);
    let index = world.state_files().into_iter().find(|path| path.ends_with("index")).unwrap();
    let mut body = fs::read(&index).unwrap().split_off(4);
    body[0] ^= 1;
    fs::write(index, [&crc32fast::hash(&body).to_le_bytes()[..], &body].concat()).unwrap();
    assert!(world.work("v")[0].starts_with("computed 3 of 3"));
    assert_eq!(world.run("FROM v"), ANSWER);
}

#[test]
fn a_session_that_cannot_write_uses_what_is_there_and_keeps_the_rest_to_itself() {
    let world = World::with_sales();
    world.run(TOTALS);
    let lock = world.state_files().into_iter().find(|path| path.ends_with("lock")).unwrap();
    let held = File::open(lock).unwrap();
    held.lock().unwrap();
    let before = world.state_files();
    world.append("landing/a.csv", "1,7\n");
    let read_only = Session::builder().open_read_only(world.path("work.sipql")).unwrap();
    for session in [read_only, world.open()] {
        let work = world.work_in(&session, "v");
        assert_eq!(work, ["computed 1 of 3 pieces; read landing/a.csv", COMPUTED]);
        assert_eq!(world.work_in(&session, "v"), [NOTHING, NOTHING]);
        assert_eq!(rows(&session, "FROM v"), ["1|18|10", "2|322|300"]);
        assert_eq!(world.state_files(), before);
    }
}

#[test]
fn readers_agree_with_a_file_that_is_replaced_beside_them() {
    let world = World::with_sales();
    world.run(TOTALS);
    let replace = |total: usize| {
        world.write("draft", &format!("shop,total\n3,{total}\n4,{total}\n"));
        fs::rename(world.path("draft"), world.path("landing/d.csv")).unwrap();
    };
    replace(0);
    let read = || {
        let session = world.open();
        let mut seen = 0;
        while seen < 40 {
            let found = match try_rows(&session, "SELECT DISTINCT total FROM v WHERE shop > 2") {
                // As the query itself fails.
                Err(error) if error.message().contains("while it was being read") => continue,
                found => found.unwrap(),
            };
            assert_eq!(found.len(), 1);
            assert!(std::mem::replace(&mut seen, found[0].parse().unwrap()) <= seen);
        }
    };
    thread::scope(|scope| {
        (0..3).for_each(|_| drop(scope.spawn(read)));
        for total in 1..=40 {
            replace(total);
            thread::sleep(std::time::Duration::from_millis(15));
        }
    });
}

#[test]
fn old_state_is_removed() {
    let world = World::with_sales();
    let session = world.open();
    rows(&session, &world.sql("CREATE MATERIALIZED VIEW v AS FROM '@landing/*.csv'"));
    let bytes = || world.state_files().iter().map(|it| it.metadata().unwrap().len()).sum::<u64>();
    let wide_rows = "5000000000,5000000000\n".repeat(50_000);
    world.write("landing/a.csv", &format!("shop,total\n{wide_rows}"));
    rows(&session, "REFRESH MATERIALIZED VIEW v");
    assert!(bytes() > 800_000);
    fs::remove_file(world.path("landing/a.csv")).unwrap();
    for number in 0..50 {
        world.write(&format!("landing/new-{number}.csv"), "shop,total\n1,1\n");
        rows(&session, "REFRESH MATERIALIZED VIEW v");
    }
    assert_eq!(rows(&session, "SELECT count(*) FROM v"), ["53"]);
    assert!(bytes() < 100_000 && world.state_files().len() <= 20, "{:?}", world.state_files());

    rows(&session, "BEGIN; DROP MATERIALIZED VIEW v; ROLLBACK");
    assert_eq!(world.work("v"), [NOTHING]);
    rows(&session, "DROP MATERIALIZED VIEW v");
    assert!(world.state_files().is_empty());
}
