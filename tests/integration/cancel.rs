//! A statement stops when it is told to, whatever it is doing.
//!
//! The inputs are so large that work which is more than linear, and never looks whether it is to
//! stop, would go on for many minutes.

use std::sync::mpsc;
use std::time::Duration;

use sipql::{ErrorKind, Session};

/// Only a statement that cannot be stopped takes this long, on any machine.
const STUCK: Duration = Duration::from_secs(40);

/// How many characters or elements a large value has. `CANCEL_SIZE` gives another number.
const SIZE: usize = 60_000;

/// What came of `sql`, which is given a moment.
#[track_caller]
fn outcome_of(session: &Session, sql: &str) -> Result<(), ErrorKind> {
    let session = session.with_timeout(Duration::from_millis(30));
    let (sender, receiver) = mpsc::channel();
    let text = sql.to_owned();
    std::thread::spawn(move || {
        sender.send(session.execute(&text).map(drop).map_err(|it| it.kind()))
    });
    let shown = &sql[..sql.len().min(200)];
    let outcome =
        receiver.recv_timeout(STUCK).unwrap_or_else(|_| panic!("it does not stop: {shown}"));
    assert_ne!(outcome, Err(ErrorKind::Internal), "{shown}");
    outcome
}

/// A session with a variable for each large value.
fn with_large_values() -> Session {
    let size = std::env::var("CANCEL_SIZE").map_or(SIZE, |size| size.parse().unwrap());
    let session = Session::builder().threads(1).memory_limit(64 << 20).build();
    for (name, value) in [
        ("same", "repeat('a', #)"),
        ("nearly", "repeat('é', #) || 'a'"),
        ("pattern", "'%' || repeat('a_', # // 4) || 'b%'"),
        ("array", "to_json(range(# // 5))::VARCHAR"),
        ("object", "(SELECT json_group_object(range::VARCHAR, 1) FROM range(# // 5))::VARCHAR"),
        ("numbers", "range(#)"),
        ("keys", "range(# // 5)::VARCHAR[]"),
        ("lists", "[[x] for x in range(#)]"),
        ("map", "map(range(#), range(#))"),
    ] {
        let sql = format!("SET VARIABLE \"{name}\" = {}", value.replace('#', &size.to_string()));
        session.execute(&sql).unwrap();
    }
    session
}

/// Some arguments for a parameter, as `functions()` spells it.
fn arguments_for(parameter: &str) -> &'static [&'static str] {
    match parameter {
        "VARCHAR" | "format or list of formats" => &["@same", "@nearly", "@pattern", "@array"],
        "JSON" => &["@array", "@object"],
        "path" => &["'$..*'", "@keys"],
        "BLOB" => &["encode(@same)"],
        "any" | "T" | "K" | "V" | "name := any" => &["@same", "@numbers", "-1"],
        "T[][]" => &["@lists"],
        "BOOLEAN[]" => &["@numbers::BOOLEAN[]"],
        "VARCHAR[]" => &["@keys"],
        "STRUCT(K, V)[]" => &["map_entries(@map)"],
        "MAP(K, V)" => &["@map"],
        "STRUCT" => &["{a: @numbers}"],
        "name or position" => &["'a'"],
        "BOOLEAN" => &["true"],
        list if list.ends_with("[]") => &["@numbers"],
        time if time.starts_with("INTERVAL") => &["INTERVAL 1 DAY"],
        time if time.starts_with("TIME") || matches!(time, "DATE" | "temporal") => {
            &["TIMESTAMP '2024-01-01'"]
        }
        _ => &["2"],
    }
}

/// The parameters of a `form` such as `f(T[], MAP(K, V)[, BIGINT], ...) -> T`.
fn parameters_of(form: &str) -> Vec<String> {
    let (_, inside) = form.split_once('(').unwrap();
    let (inside, _) = inside.rsplit_once(") ->").unwrap();
    let inside = inside.replace("[]", "§").replace(['[', ']'], "").replace("K, V", "K;V");
    let mut parameters: Vec<String> = Vec::new();
    for part in inside.split(", ").filter(|part| !part.is_empty()) {
        let own = part.trim().replace('§', "[]").replace(';', ", ");
        parameters.push(if own == "..." { parameters.last().unwrap().clone() } else { own });
    }
    parameters
}

#[test]
fn every_function_is_linear_or_can_be_stopped() {
    let session = with_large_values();
    let listed = "SELECT name, kind, form FROM functions() WHERE kind IN ('scalar', 'aggregate')";
    let forms = session.query::<(String, String, String)>(listed).collect().unwrap();
    let mut outcomes = Vec::new();
    let variable = regex::Regex::new(r"@(\w+)").unwrap();
    for (name, kind, form) in forms {
        let parameters = parameters_of(&form[name.len()..]);
        let choices = Vec::from_iter(parameters.iter().map(|it| arguments_for(it)));
        if !choices.concat().concat().contains('@') {
            continue;
        }
        // Every pair for the first two, and the first choice for the others.
        let mut calls = vec![Vec::new()];
        for (place, own) in choices.iter().enumerate() {
            let own = if place < 2 && kind == "scalar" { own } else { &own[..1] };
            let pairs = calls.iter().flat_map(|call| own.iter().map(move |next| (call, next)));
            calls = pairs.map(|(call, next)| [&call[..], &[*next]].concat()).collect();
        }
        for arguments in calls {
            let arguments =
                variable.replace_all(&arguments.join(", "), "getvariable('$1')").into_owned();
            outcomes.push(outcome_of(&session, &format!("SELECT \"{name}\"({arguments}) IS NULL")));
        }
    }
    let count = |outcome| outcomes.iter().filter(|it| **it == outcome).count();
    let unbound = count(Err(ErrorKind::Name)) + count(Err(ErrorKind::Type));
    assert!(unbound < outcomes.len() / 5, "{unbound} of {} calls never ran", outcomes.len());
    assert!(count(Err(ErrorKind::Timeout)) > 0);
}

#[test]
fn work_that_is_more_than_linear_ends_with_its_timeout() {
    let each = |count: usize, separator: &str, part: &dyn Fn(usize) -> String| {
        Vec::from_iter((0..count).map(part)).join(separator)
    };
    let large = "SELECT list(range) FROM range(3000)";
    for sql in [
        "SELECT levenshtein(repeat('ab', 150000), repeat('ba', 150001))".to_owned(),
        "SELECT jaro_winkler_similarity(repeat('a', 500000), repeat('b', 500000))".to_owned(),
        "SELECT regexp_extract_all(repeat('A', 400000), '.*[^A-Z]|[A-Z]')".to_owned(),
        "SELECT regexp_matches(repeat(md5('a') || 'a', 200000), '(a.{900}){20}z')".to_owned(),
        "SELECT regexp_extract(repeat('a', 2000000), '^((a?){900}a)*$', 1)".to_owned(),
        "SELECT repeat('a', 3000000) LIKE '%' || repeat('a_', 500000) || 'b%'".to_owned(),
        "SELECT json_contains(to_json(range(200000)), to_json(list_reverse(range(200000))))"
            .to_owned(),
        "SELECT max(sha256(repeat('a', 10000000) || range)) FROM range(10000)".to_owned(),
        "SELECT max(strpos(repeat('1', 10000000), range::VARCHAR)) FROM range(100000)".to_owned(),
        "SELECT list_reduce(list_resize(['ab'], 1000000, 'ab'), (a, b) -> a || b)".to_owned(),
        format!(
            "SELECT [[[x + y + z for z in l][1] for y in l][1] for x in l] FROM ({large}) t(l)"
        ),
        format!("FROM {}", each(9000, ", ", &|n| format!("range(1) t{n}"))),
        format!("SELECT {} FROM range(1)", each(9000, ", ", &|n| format!("(SELECT range + {n})"))),
        format!(
            "SELECT {} FROM range(1)",
            each(9000, ", ", &|n| format!("sum(range) OVER (PARTITION BY range + {n})"))
        ),
    ] {
        assert_eq!(outcome_of(&Session::new(), &sql), Err(ErrorKind::Timeout), "{}", &sql[..40]);
    }
}

#[test]
fn a_long_set_of_characters_is_trimmed_in_linear_time() {
    let sql = "SELECT trim(repeat('a', 500000) || 'x', repeat('é', 500000) || 'a')";
    assert_eq!(Session::new().query::<String>(sql).collect().unwrap(), ["x"]);
}

#[test]
fn a_long_search_gives_what_a_short_one_would() {
    let text = "repeat('x', 300000) || 'ab' || repeat('c', 300000)";
    let sql = format!(
        "SELECT regexp_extract({text}, '(a)(b)c{{200}}', 2), len(regexp_replace({text}, '[a-b]{{1,300}}', '', 'g')),
                regexp_matches({text}, 'a{{300}}')"
    );
    let rows = Session::new().query::<(String, i64, bool)>(&sql).collect().unwrap();
    assert_eq!(rows, [("b".to_owned(), 600_000, false)]);
}

#[test]
fn a_programs_own_function_is_stopped_between_its_calls() {
    let slow = |n: i64| {
        std::thread::sleep(Duration::from_millis(100));
        Ok(n)
    };
    let session = Session::new();
    session.register_scalar("slow", sipql::extend::ScalarFunction::of_rows(slow).unwrap()).unwrap();
    let outcome = outcome_of(&session, "SELECT max(slow(range)) FROM range(8000)");
    assert_eq!(outcome, Err(ErrorKind::Timeout));
}

#[test]
fn a_long_text_is_not_cut_into_tokens_after_a_cancel() {
    let cancel = sipql::CancelHandle::default();
    cancel.cancel();
    // Only the end of it shows that it is two statements.
    let sql = format!("SELECT {}1; SELECT 2", "1,".repeat(100_000));
    let outcome = Session::new().cancelled_by(cancel).sql(&sql);
    assert_eq!(outcome.err().map(|error| error.kind()), Some(ErrorKind::Cancelled));
}
