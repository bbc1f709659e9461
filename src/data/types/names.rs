//! The names of columns and fields: how they are compared, quoted and kept apart.

/// `name` as SQL spells it: in double quotes unless it is a plain word.
pub(crate) fn sql_identifier(name: &str) -> String {
    let starts_well = name.starts_with(|c: char| c.is_alphabetic() || c == '_');
    if starts_well && name.chars().all(|c| c.is_alphanumeric() || c == '_') {
        name.to_owned()
    } else {
        format!("\"{}\"", name.replace('"', "\"\""))
    }
}

/// `text` as a literal of SQL.
pub(crate) fn sql_string(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// Whether two names are the same to SQL, which ignores the case of ASCII letters.
pub(crate) fn same_name(a: &str, b: &str) -> bool {
    // Matching two long lists of names takes quadratic time.
    crate::pipeline::cancel::spend(1);
    a.eq_ignore_ascii_case(b)
}

/// Appends `_1`, `_2` and so on to each name that repeats an earlier one.
pub(crate) fn unique_names(names: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut suffixes = foldhash::HashMap::<String, usize>::default();
    let mut claim = |name: String| {
        let key = name.to_ascii_lowercase();
        let mut candidate = name.clone();
        while suffixes.contains_key(&candidate.to_ascii_lowercase()) {
            let suffix = suffixes.entry(key.clone()).or_default();
            *suffix += 1;
            candidate = format!("{name}_{suffix}");
        }
        suffixes.insert(candidate.to_ascii_lowercase(), 0);
        candidate
    };
    names.into_iter().map(&mut claim).collect()
}

/// Whether `name` is one of DuckDB's keywords that a function or a column is likely to be called.
pub(crate) fn is_keyword(name: &str) -> bool {
    const WORDS: &str = "\
        access action add all and any array as asc at by call case catalog century character \
        check class close cluster column columns comment content copy cost create cross csv \
        current cycle data database day days decade default desc distance distinct document \
        domain else encoding end error event exact except false filter first for from full \
        function glob group grouping grouping_id groups having header hour hours if in index \
        inner input interval into is join json key label language last left level like limit \
        local location map match method microsecond millennium millisecond minute minutes mode \
        month months name names new next not null nullif object offset old on operator option \
        options or order out outer overlay owner partition password percent position primary \
        program quarter range read ref release replace resource right role row rows rule sample \
        schema scope search second seconds select sequence server session set share similarity \
        snapshot source start statement storage strip struct substring system table target temp \
        template text then time timestamp to transaction trim true type union unique user using \
        valid value values variable version view week weeks when where window with work year \
        years zone";
    WORDS.split(' ').any(|word| word.eq_ignore_ascii_case(name))
}
