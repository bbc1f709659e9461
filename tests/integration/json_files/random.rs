//! Random and damaged text, checked against serde_json.

use fastrand::Rng;
use serde_json::{Map, Value, json};
use sipql::ErrorKind;

use super::{Files, LONG};

fn random_text(rng: &mut Rng) -> String {
    let pieces =
        ["a", "7", " ", "\"", "\\", "\n", "}", "]", ",", "{", "é", "😀", "\0", "long enough"];
    (0..rng.usize(..5)).map(|_| rng.choice(pieces).unwrap()).collect()
}

/// Values made with one `plan` are alike, but for a rare odd one.
fn random_value(rng: &mut Rng, plan: u64, depth: usize) -> Value {
    let mut choices = Rng::with_seed(if rng.usize(..300) == 0 { rng.u64(..) } else { plan });
    match choices.usize(..if depth < 3 { 7 } else { 4 }) {
        _ if rng.usize(..10) == 0 => Value::Null,
        0 => json!(rng.bool()),
        1 => json!(rng.i64(..) >> rng.u32(..64)),
        2 => json!(f64::from(rng.i16(..)) / 8.0),
        3 => json!(random_text(rng)),
        4 => (0..rng.usize(..4))
            .map(|_| random_value(rng, plan.wrapping_add(1), depth + 1))
            .collect(),
        _ => random_object(rng, choices.u64(..), depth + 1),
    }
}

fn random_object(rng: &mut Rng, plan: u64, depth: usize) -> Value {
    let mut members = Map::new();
    for (number, key) in (1..).zip(["a", "b\"", "é", "long key"]) {
        if rng.usize(..4) > 0 {
            members
                .insert(key.to_owned(), random_value(rng, plan.wrapping_add(number << 32), depth));
        }
    }
    members.into()
}

/// Without the differences that a table cannot keep: `null` from a missing key, and `1` from `1.0`.
fn normalised(value: Value) -> Value {
    match value {
        Value::Array(elements) => elements.into_iter().map(normalised).collect(),
        Value::Object(members) => (members.into_iter().filter(|(_, value)| !value.is_null()))
            .map(|(key, value)| (key, normalised(value)))
            .collect(),
        Value::Number(number) => match number.as_f64() {
            Some(float) if number.is_f64() && float.fract() == 0.0 => json!(float as i64),
            _ => number.into(),
        },
        other => other,
    }
}

#[test]
fn random_records_read_as_serde_json_reads_them() {
    for seed in 0..40 {
        let mut rng = Rng::with_seed(seed);
        let mut records = vec![json!({"a": null, "first": true})];
        records.extend((0..rng.usize(..150)).map(|_| random_object(&mut rng, seed, 0)));
        let mut texts: Vec<String> = (records.iter())
            .map(|record| if seed % 2 == 0 { record.to_string() } else { format!("{record:#}") })
            .collect();
        // The head then ends after the first record, and all else comes as a surprise.
        if seed % 5 == 0 {
            texts[1.min(records.len() - 1)].insert_str(1, &" ".repeat(LONG));
        }
        let files = Files::json(match seed / 2 % 4 {
            0 => texts.join("\n"),
            1 => texts.join("\r\n\r\n"),
            2 => texts.concat(),
            _ => format!("[{}]", texts.join(",")),
        });
        let expected: Vec<Value> = records.into_iter().map(normalised).collect();
        for (batch_rows, threads) in [(1, 4), (7, 2), (2048, 1)] {
            let settings = format!("SET batch_rows = {batch_rows}; SET threads = {threads}");
            files.session.execute(&settings).unwrap();
            let (rows, _) = files.run("FROM '@/t.json'").unwrap();
            let read: Vec<Value> =
                rows.lines().map(|row| normalised(serde_json::from_str(row).unwrap())).collect();
            assert_eq!(read, expected, "seed {seed}, {settings}");
        }
    }
}

#[test]
fn damaged_text_is_refused_when_serde_json_refuses_it() {
    let sound = br#"[{"a":[1,-2.5e3,true],"b":"x\n\u00e9"}, {"a":[],"c":{"d":null}}, {"b":"]"}]"#;
    let (mut rng, mut files, mut accepted) = (Rng::with_seed(1), Files::new(), 0);
    files.session.execute("SET batch_rows = 1").unwrap();
    for _ in 0..600 {
        let mut text = sound.to_vec();
        let (at, byte) =
            (rng.usize(..text.len()), *rng.choice(b"[]{},:\"\\ \n01.e-x\xff").unwrap());
        match rng.usize(..4) {
            0 => text.insert(at, byte),
            1 => text[at] = byte,
            2 => _ = text.remove(at),
            _ => text.truncate(at + 1),
        }
        files = files.with("t.json", &text);
        let read = files.run("FROM read_json('@/t.json', format => 'array')");
        let shown = String::from_utf8_lossy(&text);
        match serde_json::from_slice::<Vec<serde::de::IgnoredAny>>(&text) {
            Ok(records) if str::from_utf8(&text).is_ok() => {
                assert_eq!(read.unwrap().0.lines().count(), records.len(), "{shown}");
                accepted += 1;
            }
            _ => assert_eq!(read.map_err(|error| error.kind()), Err(ErrorKind::File), "{shown}"),
        }
    }
    assert!(accepted > 50, "only {accepted} were still JSON");
}
