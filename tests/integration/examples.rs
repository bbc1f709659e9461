//! Runs what a newcomer runs first: the files under `examples/`, and the README's command.

#[path = "../../examples/session.rs"]
#[expect(dead_code, reason = "its `main` only prints")]
mod session;
#[path = "../../examples/word_count.rs"]
#[expect(dead_code, reason = "its `main` only prints")]
mod word_count;

#[test]
fn session_joins_a_file_to_batches() {
    let mut out = Vec::new();
    session::report(&mut out).unwrap();
    let expected = "tier,orders,total\ngold,6,797.25\nsilver,5,648.75\n";
    assert_eq!(String::from_utf8(out).unwrap(), expected);
}

#[test]
fn word_count_finds_the_repeated_words() {
    let expected = [("the", 5), ("a", 3), ("line", 2), ("words", 2), ("worker", 2)];
    let expected = expected.map(|(word, count)| (word.to_owned(), count));
    assert_eq!(word_count::repeated_words().unwrap(), expected);
}

#[cfg(feature = "cli")]
mod readme {
    use std::process::Command;

    const README: &str = include_str!("../../README.md");

    #[test]
    fn command_prints_the_table_below_it() {
        let sql = between("cargo run -- -c \"", "\"");
        assert_eq!(table_of(&["-c", sql]), between("```text\n", "```"));
    }

    #[test]
    fn script_is_the_same_query() {
        assert_eq!(table_of(&["-f", "examples/top_tags.sql"]), between("```text\n", "```"));
    }

    fn between(start: &str, end: &str) -> &'static str {
        let (_, rest) = README.split_once(start).unwrap();
        rest.split_once(end).unwrap().0
    }

    fn table_of(arguments: &[&str]) -> String {
        let mut command = Command::new(env!("CARGO_BIN_EXE_sipql"));
        let output = command.args(arguments).args(["--format", "table"]).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }
}
