//! Each format that was ever released still opens. A fixture is never written again.

use std::fs;
use std::path::Path;

use sipql::ErrorKind;

use super::{Place, assert_fails, contents, rows};

fn copy_of(fixture: &str) -> Place {
    let place = Place::new();
    let from = Path::new("tests/databases").join(fixture);
    for (path, bytes) in contents(&from) {
        let copy = place.path().join(path.strip_prefix(&from).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::write(copy, bytes).unwrap();
    }
    place
}

/// `format-1.sql` made it, and was killed at its end: so it has inline rows, and edits of both
/// kinds.
#[test]
fn format_1_opens_whole() {
    let place = copy_of("format-1");
    let session = place.open();
    let totals = "SELECT count(*), sum(id), sum(price), sum(twice), count(note), count(added) FROM shop.items";
    assert_eq!(rows(&session, totals), ["11999|72012999|53001.00|106002.00|2000|1"]);
    assert_eq!(rows(&session, "FROM dear"), ["12001|1.00|2.00|NULL|late"]);
    assert_eq!(
        rows(&session, "SELECT COLUMNS(*)::VARCHAR FROM kinds"),
        ["-1 day|{'a': [1, NULL]}|{k=1.5}|\\xFF|[2.50]|2024-02-29 12:00:00+00|NULL"]
    );
    let comment = "SELECT table_comment FROM information_schema.tables WHERE table_name = 'Items'";
    assert_eq!(rows(&session, comment), ["for sale"]);
    let next = "INSERT INTO shop.items(price) VALUES (3) RETURNING id, twice, half(id)";
    assert_eq!(rows(&session, next), ["12002|6.00|6001"]);
    for (sql, rule) in [
        ("UPDATE shop.items SET id = 2 WHERE id = 3", "key (id)"),
        ("UPDATE shop.items SET price = -1", "CHECK"),
        ("UPDATE shop.items SET added = 'LATE' WHERE id = 3", "key (lower(added))"),
    ] {
        assert_fails(&session, sql, ErrorKind::Value, rule);
    }
}
