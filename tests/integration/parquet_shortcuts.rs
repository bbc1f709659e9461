//! What a scan of Parquet saves itself by statistics, dictionaries and row numbers changes no answer.

use sipql::Session;
use tempfile::TempDir;

use crate::session::csv_of;

const ROWS: &str = "
    SELECT i AS id, (i * 7919 % 200 - 100)::TINYINT AS tiny, (i * 31 % 60000)::USMALLINT AS small,
           nullif(i * 13 % 50, 7)::SMALLINT AS score, DATE '2024-01-01' + (i // 40)::INTEGER AS day,
           if(i % 900 = 5, 'nan'::DOUBLE, i % 11 / 4) AS ratio,
           ['12', '7', NULL, 'a value that is no number'][i % 4 + 1] AS kind,
           if(i < 1000, NULL, 'colour ' || i % 3) AS colour,
           repeat('é', i * 17 % 150) || i AS remark, [i, i % 5] AS pair
    FROM range(4000) t(i)";

/// The same rows as the table `plain`, and in Parquet as `one` file and as `several`.
fn tables(compression: &str) -> (TempDir, Session) {
    let folder = TempDir::new().unwrap();
    let root = folder.path().display();
    let options = format!("(ROW_GROUP_SIZE 700, COMPRESSION {compression})");
    let session = Session::builder().threads(2).build();
    let script = format!(
        "CREATE TABLE plain AS {ROWS};
         COPY plain TO '{root}/one.parquet' {options};
         COPY (FROM plain WHERE id < 1500) TO '{root}/part-1.parquet' {options};
         COPY (FROM plain WHERE id >= 1500) TO '{root}/part-2.parquet' {options};
         CREATE VIEW one AS FROM '{root}/one.parquet';
         CREATE VIEW several AS FROM '{root}/part-*.parquet';
         SET batch_rows = 150"
    );
    session.execute(&script).unwrap();
    (folder, session)
}

#[test]
fn every_shortcut_gives_the_answer_of_a_table_in_memory() {
    for compression in ["snappy", "zstd"] {
        let (_folder, session) = tables(compression);
        for sql in [
            "FROM ?",
            "SELECT count(*), count(score), count(colour), min(day), max(day), min(tiny) FROM ?",
            "SELECT min(ratio), max(ratio) FROM ?",
            "SELECT min(remark), max(remark) FROM ?",
            "SELECT min(colour), max(colour), max(small), count(pair) FROM ?",
            "SELECT kind, colour, count(*), min(kind) FROM ? GROUP BY ALL ORDER BY ALL",
            "SELECT upper(colour), sum(length(kind)), sum(tiny) FROM ? GROUP BY ALL ORDER BY ALL",
            "SELECT kind, score, count(DISTINCT colour) FROM ? GROUP BY ALL ORDER BY ALL",
            "SELECT sum(kind::INTEGER), median(id) FROM ? WHERE id % 4 < 3 GROUP BY colour ORDER BY ALL",
            "SELECT if(id % 4 < 2, kind::INTEGER, 0), coalesce(colour, kind) FROM ? WHERE id % 9 = 0",
            "SELECT count(*) FROM ? WHERE kind = '7' OR colour LIKE '%1'",
            "FROM ? ORDER BY score DESC NULLS FIRST LIMIT 12",
            "FROM ? WHERE kind <> '7' ORDER BY colour, tiny LIMIT 5 OFFSET 1100",
            "SELECT upper(remark), pair, -tiny AS t FROM ? ORDER BY t, day DESC LIMIT 7",
            "FROM ? WHERE id < 0 ORDER BY tiny LIMIT 7",
            "FROM ? WHERE small = 62000 - 60000 + 15",
            "FROM ? LIMIT 300 OFFSET 1350",
            "FROM ? OFFSET 3990",
            "FROM ? LIMIT 5 OFFSET 5000",
        ] {
            let of = |table| csv_of(&session, &sql.replace('?', table)).unwrap();
            assert!(of("one") == of("plain"), "{compression}: {sql}");
            assert!(of("several") == of("plain"), "{compression}, several files: {sql}");
        }
    }
}

#[test]
fn rows_that_do_not_matter_are_not_read() {
    let (_folder, session) = tables("snappy");
    for table in ["one", "several"] {
        for (sql, expected) in [
            ("SELECT count(*), count(score), min(day), max(tiny) FROM ?", 0),
            ("FROM ? LIMIT 10 OFFSET 3000", 10),
        ] {
            let query = session.sql(&sql.replace('?', table)).unwrap();
            let progress = query.progress();
            query.run().for_each(|batch| drop(batch.unwrap()));
            assert_eq!(progress.rows_read(), expected, "{table}: {sql}");
        }
    }
}
