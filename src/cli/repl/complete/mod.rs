//! What Tab offers, from the words around the cursor.
//!
//! Each place has its kinds of names in order of likelihood, and the first kind with a match wins.
//! So in an expression `ci` becomes the column `city` at once, whatever else starts that way.

mod paths;
mod sources;

use rustyline::completion::Pair;
use sipql::arrow::datatypes::{DataType, FieldRef};
use sipql::text::printable;

use self::paths::{last_part, paths_after};
use self::sources::{Source, expects_a_table, sources, with_clause};
use super::names::Names;
use crate::cli::commands::COMMANDS;
use crate::cli::output::Mode;
use crate::cli::source::{COMMAND_MARK, Item, items};
use crate::cli::{plot, previous};
use crate::lexer::{Kind, RESERVED, TYPES, Token, UNRESERVED, as_name, as_text, tokens};

const FIRST_WORDS: &str = "SELECT FROM WITH VALUES CREATE INSERT DROP COPY DESCRIBE SUMMARIZE \
                           EXPLAIN SET SHOW PIVOT UNPIVOT UPDATE DELETE MERGE TRUNCATE ALTER \
                           COMMENT BEGIN COMMIT ROLLBACK ATTACH DETACH USE REFRESH";

/// The words that most often follow a value or a table.
const NEXT_WORDS: &str = "AND AS ASC BETWEEN DESC ELSE END FROM GROUP HAVING ILIKE IN IS JOIN LEFT \
                          LIKE LIMIT NOT ON OR ORDER OVER QUALIFY SELECT THEN UNION USING WHEN \
                          WHERE";

const INDENT: &str = "  ";

/// Where the text to replace starts, and what could stand there.
pub fn complete(entry: &str, cursor: usize, names: &Names) -> (usize, Vec<Pair>) {
    let line_start = entry[..cursor].rfind('\n').map_or(0, |at| at + 1);
    let line = entry[line_start..cursor].trim_start();
    let is_a_command = || matches!(items(&entry[..cursor]).last(), Some(Item::Command(..)));
    let (typed_length, mut candidates) = match line.chars().next() {
        // A tab here indents, or was pasted.
        None => (0, vec![verbatim(INDENT)]),
        Some(COMMAND_MARK) if is_a_command() => in_command(line, names),
        _ => in_statement(entry, cursor, names),
    };
    // Such a name would drive the terminal.
    candidates.retain(|pair| printable(&pair.replacement) == pair.replacement);
    candidates.sort_by(|a, b| a.display.cmp(&b.display));
    candidates.dedup_by(|a, b| a.replacement == b.replacement);
    (cursor - typed_length, candidates)
}

fn verbatim(text: impl Into<String>) -> Pair {
    spelled(text.into(), str::to_owned)
}

fn spelled(display: String, format: impl Fn(&str) -> String) -> Pair {
    Pair { replacement: format(&display), display }
}

fn starting_with(typed: &str, mut candidates: Vec<Pair>) -> Vec<Pair> {
    let typed = typed.to_lowercase();
    candidates.retain(|pair| pair.display.to_lowercase().starts_with(&typed));
    candidates
}

/// How much of `line` is to be replaced, and by what.
fn in_command(line: &str, names: &Names) -> (usize, Vec<Pair>) {
    let commands = || COMMANDS.iter().map(|command| verbatim(command.name));
    let Some((command, operand)) = line.split_once(' ') else {
        return (line.len(), starting_with(line, commands().collect()));
    };
    let typed = if command == ".plot" {
        operand.rsplit(' ').next().unwrap_or("")
    } else {
        operand.trim_start()
    };
    let files = || {
        let file = |path: String| Pair { display: last_part(&path).to_owned(), replacement: path };
        paths_after(typed).into_iter().map(file).collect()
    };
    let words: Vec<Pair> = match command {
        ".read" | ".output" | ".once" | ".open" | ".import" | ".cd" => {
            return (typed.len(), files());
        }
        ".help" => {
            [false, true].into_iter().flat_map(|kind| names.functions(kind)).map(verbatim).collect()
        }
        ".mode" => Mode::all().map(|mode| verbatim(mode.name())).collect(),
        ".timer" | ".headers" => ["on", "off"].map(verbatim).into(),
        ".schema" => names.tables().into_iter().map(verbatim).collect(),
        ".plot" => {
            let columns = names.columns(previous::TABLE);
            let columns = columns.iter().map(|field| spelled(field.name().clone(), as_name));
            columns.chain(plot::KINDS.map(verbatim)).collect()
        }
        _ => Vec::new(),
    };
    let words = starting_with(typed, words);
    (typed.len(), if words.is_empty() && command == ".schema" { files() } else { words })
}

fn in_statement(entry: &str, cursor: usize, names: &Names) -> (usize, Vec<Pair>) {
    let (head, tail) = entry.split_at(cursor);
    let mut before: Vec<Token> = tokens(head).collect();
    let is_under_way = |last: &mut Token| {
        last.end() == cursor && (last.is_open() || matches!(last.kind, Kind::Word | Kind::Comment))
    };
    let current = before.pop_if(is_under_way);
    before.retain(|token| token.kind != Kind::Comment);
    before.drain(..before.iter().rposition(|token| token.is(";")).map_or(0, |at| at + 1));

    let written = current.map_or("", |token| token.text);
    let quote = current.filter(Token::is_open).map(|_| &written[..1]);
    let after_quote = quote.and_then(|quote| tail.strip_prefix(quote));
    let after = tokens(after_quote.unwrap_or(tail)).take_while(|token| !token.is(";"));
    let after = after.filter(|token| token.kind != Kind::Comment);
    let statement: Vec<Token> = before.iter().copied().chain(current).chain(after).collect();
    let typed = current.filter(Token::is_open).map_or(written.to_owned(), |open| open.unquoted());
    let place = Place { names, before: &before, statement: &statement, typed: &typed };

    let mut candidates = match current.map(|token| token.kind) {
        Some(Kind::Comment) => Vec::new(),
        Some(Kind::Text) if before.last().is_some_and(|last| last.is("= < LIKE ILIKE")) => {
            Vec::new()
        }
        Some(Kind::Text) => place.files(),
        _ => place.likeliest(),
    };
    for Pair { display, replacement } in &mut candidates {
        if quote == Some("\"") && display == replacement {
            *replacement = format!("\"{replacement}\"");
        }
        if after_quote.is_some() && quote.is_some_and(|quote| replacement.ends_with(quote)) {
            replacement.pop();
        }
    }
    (written.len(), candidates)
}

/// Where the cursor is in a statement.
struct Place<'a> {
    names: &'a Names,
    /// The tokens before the one that is being typed.
    before: &'a [Token<'a>],
    statement: &'a [Token<'a>],
    typed: &'a str,
}

impl Place<'_> {
    fn likeliest(&self) -> Vec<Pair> {
        let keywords = || [RESERVED, UNRESERVED, TYPES].map(|words| self.words(words)).concat();
        let anything = || [self.functions(false), self.tables(), keywords()].concat();
        let columns = || self.columns();
        let kinds: &[&dyn Fn() -> Vec<Pair>] = match self.before {
            [] => &[&|| self.words(FIRST_WORDS)],
            [.., owner, dot] if dot.is(".") => {
                &[&|| self.members(owner), &|| self.functions(false)]
            }
            [.., first, second] if first.is(":") && second.is(":") => &[&|| self.words(TYPES)],
            [.., last] if last.is("GROUP ORDER PARTITION") => &[&|| self.words("BY")],
            before if expects_a_table(before) => &[
                &|| self.tables(),
                &|| [self.files(), self.functions(true)].concat(),
                &columns,
                &keywords,
            ],
            before if ends_in_a_value(before) => &[&|| self.words(NEXT_WORDS), &keywords, &columns],
            _ => &[&columns, &anything],
        };
        let mut matches = kinds.iter().map(|kind| starting_with(self.typed, kind()));
        matches.find(|matches| !matches.is_empty()).unwrap_or_default()
    }

    /// In the case that is being typed.
    fn words(&self, words: &str) -> Vec<Pair> {
        let is_lower = self.typed.starts_with(char::is_lowercase);
        let cased = |word: &str| if is_lower { word.to_lowercase() } else { word.to_owned() };
        words.split_ascii_whitespace().map(|word| spelled(word.to_owned(), cased)).collect()
    }

    fn functions(&self, of_tables: bool) -> Vec<Pair> {
        let call = |name: String| verbatim(name + "(");
        self.names.functions(of_tables).into_iter().map(call).collect()
    }

    /// Those of the session, and those that the statement's WITH makes.
    fn tables(&self) -> Vec<Pair> {
        let is_defined = |three: &&[Token]| three[1].is("AS") && three[2].is("(");
        let own = self.statement.windows(3).filter(is_defined).filter_map(|three| three[0].name());
        self.names.tables().into_iter().chain(own).map(|name| spelled(name, as_name)).collect()
    }

    /// A folder's quote stays open, to go on into it.
    fn files(&self) -> Vec<Pair> {
        let file = |path: String| {
            let mut replacement = as_text(&path);
            replacement.truncate(replacement.len() - usize::from(path.ends_with('/')));
            Pair { display: last_part(&path).to_owned(), replacement }
        };
        paths_after(self.typed).into_iter().map(file).collect()
    }

    fn fields(&self, is_wanted: impl Fn(&Source) -> bool) -> Vec<FieldRef> {
        let wanted = sources(self.statement).into_iter().filter(is_wanted);
        let with = with_clause(self.before);
        let columns = |source: Source| match &with {
            Some(with) => self.names.columns(&format!("({with} FROM {})", source.sql)).to_vec(),
            None => self.names.columns(&source.sql).to_vec(),
        };
        wanted.flat_map(columns).collect()
    }

    /// Those of the statement's tables, and the names that it gives with AS.
    fn columns(&self) -> Vec<Pair> {
        let is_given =
            |pair: &&[Token]| pair[0].is("AS") && !pair[1].is(TYPES) && pair[1].text != self.typed;
        let aliases = self.statement.windows(2).filter(is_given).filter_map(|pair| pair[1].name());
        let own = self.fields(|_| true).into_iter().map(|field| field.name().clone());
        own.chain(aliases).map(|name| spelled(name, as_name)).collect()
    }

    /// The columns of the table, or else the fields of the struct, that is called `owner`.
    fn members(&self, owner: &Token) -> Vec<Pair> {
        let is_owner =
            |name: &str| owner.name().is_some_and(|owner| owner.eq_ignore_ascii_case(name));
        let mut members = self.fields(|source| source.name.as_deref().is_some_and(is_owner));
        let mut unseen = if members.is_empty() { self.fields(|_| true) } else { Vec::new() };
        while let Some(field) = unseen.pop() {
            if let DataType::Struct(inner) = field.data_type() {
                if is_owner(field.name()) { &mut members } else { &mut unseen }
                    .extend(inner.to_vec());
            }
        }
        members.iter().map(|field| spelled(field.name().clone(), as_name)).collect()
    }
}

fn ends_in_a_value(tokens: &[Token]) -> bool {
    match tokens {
        [.., before, star] if star.is("*") => before.is("SELECT DISTINCT , ."),
        [.., last] if last.kind == Kind::Symbol => last.is(") ] }"),
        [.., last] => {
            !last.is(RESERVED)
                || last.is("NULL TRUE FALSE END ASC DESC LEFT RIGHT FULL INNER OUTER CROSS")
        }
        [] => false,
    }
}

#[cfg(test)]
mod tests {
    use sipql::Session;

    use super::*;

    /// What Tab offers at the `|` of `marked`.
    fn offered(marked: &str) -> Vec<String> {
        let session = Session::new();
        let columns = r#""Unit Price" INT, "order" INT, who STRUCT(age INT, home STRUCT(zip INT))"#;
        session.execute(&format!("CREATE TABLE stock ({columns})")).unwrap();
        let entry = marked.replace('|', "");
        let cursor = marked.find('|').unwrap();
        let (_, pairs) = complete(&entry, cursor, &Names::new(session));
        pairs.into_iter().map(|pair| pair.replacement).collect()
    }

    #[test]
    fn columns_come_from_the_files_of_the_statement_even_after_the_cursor() {
        let orders = "'examples/data/orders.csv'";
        let customers = "'examples/data/customers.arrow'";
        for (marked, expected) in [
            (format!("SELECT pl| FROM {orders}"), vec!["placed"]),
            (format!("FROM {orders}, {customers} WHERE c|"), vec!["country", "customer"]),
            (format!("SELECT c.c| FROM {orders} JOIN {customers} AS c ON true"), vec!["country"]),
            (format!("SELECT orders.c| FROM {orders} JOIN {customers} c"), vec!["customer"]),
            (format!("SELECT x| FROM read_csv({orders}, names => ['xy'])"), vec!["xy"]),
            (format!("SELECT pla| FROM (FROM [{orders}] LIMIT 1)"), vec!["placed"]),
            (format!("SELECT 1 AS twice FROM {orders} ORDER BY tw|"), vec!["twice"]),
            (format!("FROM {orders}; SELECT pla|; FROM {orders}"), vec![]),
            ("SELECT pla| FROM 'missing.csv'".to_owned(), vec![]),
        ] {
            assert_eq!(offered(&marked), expected, "{marked}");
        }
    }

    #[test]
    fn each_place_has_its_kind_of_name() {
        for (marked, expected) in [
            ("sel|", "select"),
            ("SELECT * F|", "FROM"),
            ("FROM stock wh|", "when where"),
            ("FROM st|", "stock"),
            ("FROM read_p|", "read_parquet("),
            ("FROM exam|", "'examples/"),
            ("FROM 'examples/data/or|", "'examples/data/orders.csv'"),
            ("FROM 'examples/data/or|' LIMIT 1", "'examples/data/orders.csv"),
            ("SELECT coale|", "coalesce("),
            ("SELECT uni| FROM stock", "\"Unit Price\""),
            ("SELECT \"Unit P| FROM stock", "\"Unit Price\""),
            ("SELECT ord| FROM stock", "\"order\""),
            ("SELECT who.home.| FROM stock", "zip"),
            ("SELECT 1::big|", "bigint"),
            ("FROM stock WHERE a = 'exam|", ""),
            ("SELECT 1 -- sel|", ""),
            ("SELECT\n|", INDENT),
            (".sc|", ".schema"),
            (".mode r|", "record"),
            (".help regexp_rep|", "regexp_replace"),
            (".read examples/top|", "examples/top_tags.sql"),
        ] {
            assert_eq!(offered(marked).join(" "), expected, "{marked}");
        }
    }
}
