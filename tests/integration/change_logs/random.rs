//! Random histories of a table. However their events are shuffled, replayed and cut into files,
//! they give the table that the database has.

use std::collections::BTreeMap;
use std::fs;

use fastrand::Rng;
use sipql::Session;

use super::{Followed, GAP, event, sorted_rows, table, text_of};
use crate::folder::Folder;

const SEEDS: u64 = 60;
const CHANGES: usize = 40;
const KEYS: u32 = 6;
const TYPES: &str = "columns => {'id': 'BIGINT', 'a': 'BIGINT', 'b': 'BIGINT'}";

#[derive(Clone, Copy, PartialEq)]
enum KeyChanges {
    None,
    /// A key that a row has left is not used again.
    ToFreshKeys,
    ToAnyKey,
}

/// A table whose rows have two large values, and the log that its connector has sent.
struct Database {
    rng: Rng,
    rows: BTreeMap<u32, [u32; 2]>,
    /// The keys that new rows can have.
    keys: Vec<u32>,
    offset: u32,
    source: fn(u32) -> String,
    log: Vec<String>,
}

impl Database {
    fn new(seed: u64, source: fn(u32) -> String, key_changes: KeyChanges) -> Self {
        let mut database = Self {
            rng: Rng::with_seed(seed),
            rows: BTreeMap::new(),
            keys: (0..KEYS).collect(),
            offset: 95,
            source,
            log: Vec::new(),
        };
        for id in 0..KEYS / 2 {
            database.rows.insert(id, [id, id]);
            database.send("r", id, [Some(id); 2]);
        }
        (0..CHANGES).for_each(|_| database.change(key_changes));
        database
    }

    /// A value that is `None` is sent as the placeholder.
    fn send(&mut self, op: &str, id: u32, values: [Option<u32>; 2]) {
        let [a, b] = values.map(|value| value.map_or(GAP.to_owned(), |value| value.to_string()));
        let row = format!(r#""id":{id},"a":{a},"b":{b}"#);
        self.log.push(event(op, &row, &(self.source)(self.offset)));
    }

    fn change(&mut self, key_changes: KeyChanges) {
        self.offset += 1;
        let place = self.rng.usize(..self.keys.len());
        let id = self.keys[place];
        let Some(old) = self.rows.remove(&id) else {
            self.rows.insert(id, [self.offset; 2]);
            return self.send("c", id, [Some(self.offset); 2]);
        };
        let changed = [(); 2].map(|()| self.rng.bool().then_some(self.offset));
        let new = [0, 1].map(|column| changed[column].unwrap_or(old[column]));
        match self.rng.u8(..30) {
            0 => {
                self.rows.clear();
                self.send("t", id, [None; 2]);
            }
            1..7 => self.send("d", id, [None; 2]),
            7..14 if key_changes != KeyChanges::None => {
                let free = self.keys.iter().find(|key| **key != id && !self.rows.contains_key(key));
                let reused = free.copied().filter(|_| key_changes == KeyChanges::ToAnyKey);
                let new_id = reused.unwrap_or(self.offset);
                if reused.is_none() {
                    self.keys[place] = new_id;
                }
                self.rows.insert(new_id, new);
                self.send("d", id, [None; 2]);
                self.send("c", new_id, changed);
            }
            _ => {
                self.rows.insert(id, new);
                self.send("u", id, changed);
            }
        }
    }

    fn expected(&self) -> String {
        let mut rows = Vec::from_iter(self.rows.iter().map(|(id, [a, b])| format!("{id},{a},{b}")));
        rows.sort();
        rows.join(" ")
    }

    /// Has the connector start again a few times, and send some events once more.
    fn replay(&mut self) {
        for _ in 0..3 {
            let end = self.rng.usize(..=self.log.len());
            let again = self.log[self.rng.usize(..=end)..end].to_vec();
            self.log.splice(end..end, again);
        }
    }

    /// The table that the log gives when it is read once, and when it is followed. Each file comes
    /// in a run of its own, and the runs share a checkpoint.
    fn read(&mut self, options: &str) -> [String; 2] {
        let folder = Folder::of::<&str>(&[]);
        let mut changes = Followed::default();
        let sql = format!("FROM {}", table(&format!("{TYPES}, {options}, follow => true")));
        for (number, lines) in self.log.chunks(self.log.len().div_ceil(3)).enumerate() {
            fs::write(folder.path().join(format!("{number}.jsonl")), text_of(lines)).unwrap();
            let builder = Session::builder()
                .checkpoint(folder.path().join("checkpoint"))
                .micro_batch_rows(self.rng.usize(1..20));
            changes.run(&folder, builder, &sql).unwrap();
        }
        let once = sorted_rows(&folder, &format!("FROM {}", table(&format!("{TYPES}, {options}"))));
        [once, changes.rows()]
    }
}

fn postgresql(offset: u32) -> String {
    format!(r#""lsn":{offset}"#)
}

fn mysql(offset: u32) -> String {
    format!(
        r#""file":"bin.{}","pos":{},"row":{}"#,
        999_990 + offset / 10,
        offset % 10 / 2,
        offset % 2
    )
}

fn sql_server(offset: u32) -> String {
    format!(r#""commit_lsn":"01:{:04x}","change_lsn":"01:{:04x}""#, offset / 3, offset % 3)
}

/// Until the last file has come, some values are not known.
const LENIENT: &str = "unavailable => 'null'";

#[test]
fn shuffled_and_replayed_events_give_the_same_table() {
    for seed in 0..SEEDS {
        let mut database = match seed % 4 {
            0 => Database::new(seed, mysql, KeyChanges::None),
            1 => Database::new(seed, sql_server, KeyChanges::None),
            _ => Database::new(seed, postgresql, KeyChanges::ToFreshKeys),
        };
        database.replay();
        database.rng.shuffle(&mut database.log);
        let expected = database.expected();
        assert_eq!(database.read(LENIENT), [expected.clone(), expected], "seed {seed}");
    }
}

#[test]
fn replayed_changes_of_key_give_the_same_table() {
    for seed in 0..SEEDS {
        let mut database = Database::new(seed, postgresql, KeyChanges::ToAnyKey);
        database.replay();
        let expected = database.expected();
        assert_eq!(database.read(LENIENT), [expected.clone(), expected], "seed {seed}");
    }
}

#[test]
fn shuffled_changes_of_key_may_lose_a_value_but_never_give_a_wrong_one() {
    for seed in 0..SEEDS {
        let mut database = Database::new(seed, postgresql, KeyChanges::ToAnyKey);
        database.replay();
        database.rng.shuffle(&mut database.log);
        let expected = database.expected();
        for found in database.read(LENIENT) {
            let found = Vec::from_iter(found.split([' ', ',']));
            let expected = Vec::from_iter(expected.split([' ', ',']));
            let is_right =
                |(found, expected): (&&str, &&str)| found.is_empty() || found == expected;
            assert_eq!(found.len(), expected.len(), "seed {seed}");
            assert!(
                found.iter().zip(&expected).all(is_right),
                "seed {seed}: {found:?} {expected:?}"
            );
        }
    }
}
