//! Tells the statements that are about the connection from those that the engine is to run.

use std::sync::Arc;

use super::copy::CopyFormat;
use super::fault::{Fault, SYNTAX_ERROR};
use super::settings::is_a_setting;
use crate::lexer::{Kind, Token, tokens};

/// SQL for the engine.
#[derive(Clone)]
pub struct Sql {
    pub text: Arc<str>,
    /// How much of the client's message is before it, for the position of an error.
    pub characters_before: usize,
}

#[derive(Clone)]
pub enum Command {
    Empty,
    Query(Sql),
    /// `None` for SHOW ALL.
    Show(Option<String>),
    CopyOut(Sql, CopyFormat),
    Declare {
        cursor: String,
        query: Sql,
        outlasts_transaction: bool,
    },
    /// With no `count`, all that is left. A MOVE `is_silent`.
    Fetch {
        cursor: String,
        count: Option<usize>,
        is_silent: bool,
    },
    Forget(Forget),
    Control(Control),
}

/// What lets go of cursors or prepared statements. A name of `None` is ALL.
#[derive(Clone)]
pub enum Forget {
    Cursor(Option<String>),
    Statement(Option<String>),
    /// DISCARD ALL, which resets the settings too.
    Everything,
}

/// What changes only the settings or the transaction.
#[derive(Clone)]
pub enum Control {
    /// With no `value`, its default.
    Set {
        name: String,
        value: Option<String>,
        is_local: bool,
    },
    /// `None` is ALL.
    Reset(Option<String>),
    /// SET TRANSACTION and its kin, which are taken only if they change nothing.
    SetModes,
    /// Pools send it, though nothing can be listened to.
    Unlisten,
    Begin,
    Commit,
    Rollback,
    Savepoint(String),
    Release(String),
    RollbackTo(String),
}

/// The tokens of a statement that are yet to be read.
pub struct Words<'a> {
    sql: &'a Sql,
    rest: &'a [Token<'a>],
}

impl<'a> Words<'a> {
    /// Takes the next token if it is one of these words or symbols.
    pub fn take(&mut self, any_of: &str) -> Option<Token<'a>> {
        let next = *self.rest.first().filter(|next| next.is(any_of))?;
        self.rest = &self.rest[1..];
        Some(next)
    }

    pub fn skip(&mut self, any_of: &str) -> bool {
        self.take(any_of).is_some()
    }

    pub fn next(&mut self) -> Result<Token<'a>, Fault> {
        self.rest
            .split_off_first()
            .copied()
            .ok_or_else(|| Fault::new(SYNTAX_ERROR, "the statement ends too soon"))
    }

    pub fn is_at_end(&self) -> bool {
        self.rest.is_empty()
    }

    fn expect(&mut self, word: &str) -> Result<(), Fault> {
        let next = self.next()?;
        next.is(word).then_some(()).ok_or_else(|| unexpected(next))
    }

    /// PostgreSQL has a name with no quotes in lower case.
    fn name(&mut self) -> Result<String, Fault> {
        let next = self.next()?;
        match next.kind {
            Kind::Word => Ok(next.text.to_lowercase()),
            Kind::QuotedName => Ok(next.unquoted()),
            _ => Err(unexpected(next)),
        }
    }

    fn name_or_all(&mut self) -> Result<Option<String>, Fault> {
        if self.skip("ALL") { Ok(None) } else { self.name().map(Some) }
    }

    /// The next `count` tokens as a statement of their own.
    fn take_sql(&mut self, count: usize) -> Result<Sql, Fault> {
        let taken = self.rest.split_off(..count).unwrap_or_default();
        let (first, last) = taken
            .first()
            .zip(taken.last())
            .ok_or_else(|| Fault::new(SYNTAX_ERROR, "a query is missing"))?;
        let Sql { text, characters_before } = self.sql;
        let characters_before = characters_before + text[..first.start].chars().count();
        Ok(Sql { text: text[first.start..last.end()].into(), characters_before })
    }
}

pub fn unexpected(token: Token) -> Fault {
    Fault::new(SYNTAX_ERROR, format!("`{}` was not expected", token.text))
}

impl Command {
    pub fn of(sql: Sql) -> Result<Self, Fault> {
        const OWN: &str = "ABORT BEGIN CLOSE COMMIT COPY DEALLOCATE DECLARE DISCARD END FETCH MOVE \
                           RELEASE RESET ROLLBACK SAVEPOINT SET SHOW START UNLISTEN";
        let mut significant = tokens(&sql.text).filter(|token| token.kind != Kind::Comment);
        let Some(first) = significant.next().filter(|first| first.is(OWN)) else {
            drop(significant);
            return Ok(Self::Query(sql));
        };
        let rest = Vec::from_iter(significant);
        let mut words = Words { sql: &sql, rest: &rest };
        let Some(command) = read(&first.text.to_ascii_uppercase(), &mut words)? else {
            return Ok(Self::Query(sql.clone()));
        };
        words.rest.first().map_or(Ok(command), |extra| Err(unexpected(*extra)))
    }

    /// How many parameters it has: the greatest `n` of its `$n`.
    pub fn parameter_count(&self) -> usize {
        let (Self::Query(sql) | Self::CopyOut(sql, _) | Self::Declare { query: sql, .. }) = self
        else {
            return 0;
        };
        let parameters = tokens(&sql.text).filter(|token| token.kind == Kind::Parameter);
        parameters.filter_map(|token| token.text[1..].parse::<u16>().ok()).max().unwrap_or(0).into()
    }
}

/// `None` if it is the engine's after all, as `SHOW TABLES` is.
fn read(verb: &str, words: &mut Words) -> Result<Option<Command>, Fault> {
    Ok(Some(match verb {
        "SHOW" if words.rest.len() == 1 && words.skip("ALL") => Command::Show(None),
        "SHOW" => match setting_name(words) {
            Ok(name) if is_a_setting(&name) => Command::Show(Some(name)),
            _ => return Ok(None),
        },
        "COPY" => return read_copy(words),
        "DECLARE" => read_declare(words)?,
        "FETCH" | "MOVE" => read_fetch(words, verb == "MOVE")?,
        "CLOSE" => Command::Forget(Forget::Cursor(words.name_or_all()?)),
        "DEALLOCATE" => {
            words.skip("PREPARE");
            Command::Forget(Forget::Statement(words.name_or_all()?))
        }
        "DISCARD" => words.expect("ALL").map(|()| Command::Forget(Forget::Everything))?,
        "SET" if words.rest.first().is_some_and(|next| next.is("VARIABLE")) => return Ok(None),
        _ => Command::Control(read_control(verb, words)?),
    }))
}

fn read_control(verb: &str, words: &mut Words) -> Result<Control, Fault> {
    if verb == "SET" {
        return read_set(words);
    }
    words.skip("WORK TRANSACTION");
    let savepoint = |words: &mut Words| {
        words.skip("SAVEPOINT");
        words.name()
    };
    Ok(match verb {
        "UNLISTEN" => words.next().map(|_| Control::Unlisten)?,
        "RESET" if words.skip("ALL") => Control::Reset(None),
        "RESET" => Control::Reset(Some(setting_name(words)?)),
        "BEGIN" | "START" => read_modes(words).map(|()| Control::Begin)?,
        "COMMIT" | "END" => Control::Commit,
        "SAVEPOINT" => Control::Savepoint(words.name()?),
        "RELEASE" => Control::Release(savepoint(words)?),
        _ if words.skip("TO") => Control::RollbackTo(savepoint(words)?),
        _ => Control::Rollback,
    })
}

fn read_modes(words: &mut Words) -> Result<(), Fault> {
    while words.skip("ISOLATION LEVEL READ COMMITTED UNCOMMITTED ONLY WRITE NOT DEFERRABLE ,") {}
    match words.take("REPEATABLE SERIALIZABLE") {
        Some(_) => Err(Fault::unsupported("an isolation level above READ COMMITTED")
            .with_hint("each statement sees the files and tables as they are when it starts")),
        None => Ok(()),
    }
}

fn setting_name(words: &mut Words) -> Result<String, Fault> {
    Ok(match words.name()? {
        name if name == "time" && words.skip("ZONE") => "TimeZone".to_owned(),
        name if name == "transaction" && words.skip("ISOLATION") && words.skip("LEVEL") => {
            "transaction_isolation".to_owned()
        }
        name if name == "names" => "client_encoding".to_owned(),
        name if name == "schema" => "search_path".to_owned(),
        name => name,
    })
}

fn read_set(words: &mut Words) -> Result<Control, Fault> {
    let is_local = words.take("SESSION LOCAL").is_some_and(|scope| scope.is("LOCAL"));
    if words.skip("CHARACTERISTICS") {
        words.expect("AS")?;
    }
    if words.skip("TRANSACTION") {
        return read_modes(words).map(|()| Control::SetModes);
    }
    let name = setting_name(words)?;
    words.skip("TO =");
    if words.skip("DEFAULT LOCAL") {
        return Ok(Control::Set { name, value: None, is_local });
    }
    let mut value = String::new();
    loop {
        let token = words.next()?;
        value += &match token.kind {
            Kind::Text | Kind::QuotedName => token.unquoted(),
            _ => token.text.to_owned(),
        };
        if words.is_at_end() {
            return Ok(Control::Set { name, value: Some(value), is_local });
        }
    }
}

fn read_declare(words: &mut Words) -> Result<Command, Fault> {
    let cursor = words.name()?;
    words.skip("INSENSITIVE ASENSITIVE");
    if words.skip("NO") {
        words.expect("SCROLL")?;
    }
    if let Some(option) = words.take("BINARY SCROLL") {
        return Err(Fault::unsupported(format_args!("a {} cursor", option.text.to_uppercase())));
    }
    words.expect("CURSOR")?;
    let hold = words.take("WITH WITHOUT");
    hold.map_or(Ok(()), |_| words.expect("HOLD"))?;
    words.expect("FOR")?;
    let query = words.take_sql(words.rest.len())?;
    Ok(Command::Declare {
        cursor,
        query,
        outlasts_transaction: hold.is_some_and(|it| it.is("WITH")),
    })
}

fn read_fetch(words: &mut Words, is_silent: bool) -> Result<Command, Fault> {
    if words.skip("BACKWARD PRIOR FIRST LAST ABSOLUTE RELATIVE -") {
        return Err(Fault::unsupported("moving a cursor other than forward"));
    }
    words.skip("NEXT FORWARD");
    let count = match words.rest.first().map(|next| next.text.parse()) {
        Some(Ok(count)) => words.next().map(|_| Some(count))?,
        _ => (!words.skip("ALL")).then_some(1),
    };
    words.skip("FROM IN");
    Ok(Command::Fetch { cursor: words.name()?, count, is_silent })
}

/// `None` unless it is to STDOUT.
fn read_copy(words: &mut Words) -> Result<Option<Command>, Fault> {
    let is_the_target = |pair: &[Token]| pair[0].is("TO") && pair[1].is("STDOUT");
    let Some(length) = words.rest.windows(2).rposition(is_the_target) else { return Ok(None) };
    let query = if words.skip("(") {
        let query = words.take_sql(length.saturating_sub(2))?;
        words.expect(")")?;
        query
    } else {
        let name_length = words.rest[..length].iter().position(|it| it.is("(")).unwrap_or(length);
        let table = words.take_sql(name_length)?;
        let mut columns = "*".into();
        if words.skip("(") {
            columns = words.take_sql(length.saturating_sub(name_length + 2))?.text;
            words.expect(")")?;
        }
        Sql { text: format!("FROM {} SELECT {columns}", table.text).into(), ..table }
    };
    words.expect("TO")?;
    words.expect("STDOUT")?;
    Ok(Some(Command::CopyOut(query, CopyFormat::read(words)?)))
}
