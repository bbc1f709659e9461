//! `--init`: the owner's script, which defines what every client sees.

use std::path::Path;

use sipql::text::printable;
use sipql::{Error, ErrorKind, Script, Session, Statement};

use crate::lexer::tokens;

/// What CREATE can make TEMP.
const DEFINED: &str = "VIEW MATERIALIZED MACRO FUNCTION TABLE TYPE";

const VIEWS: &str =
    "SELECT [table_catalog, table_schema, table_name] FROM information_schema.views";

pub struct InitScript<'a> {
    path: &'a Path,
    text: String,
}

impl<'a> InitScript<'a> {
    pub fn read(path: &'a Path) -> Result<Self, String> {
        let text = std::fs::read_to_string(path);
        let text = text.map_err(|cause| printable(&format!("{}: {cause}", path.display())))?;
        Ok(Self { path, text })
    }

    /// Runs it with the owner's rights. Its paths start at the `root`, as they will for a client.
    /// A database is not written, so beside one all that it makes `is_temporary`.
    pub fn run(
        &self,
        session: &Session,
        root: Option<&Path>,
        is_temporary: bool,
    ) -> Result<(), String> {
        let moved = |cause| format!("cannot run --init in the root: {cause}");
        let home = std::env::current_dir().map_err(moved)?;
        root.map_or(Ok(()), std::env::set_current_dir).map_err(moved)?;
        let mut statements = Script::new(&self.text);
        let outcome = statements.try_for_each(|it| run_statement(session, &it, is_temporary));
        std::env::set_current_dir(home).map_err(moved)?;
        outcome.map_err(|error| self.explained(&error))?;
        match session.is_in_transaction() {
            true => {
                Err(self.explained(&Error::new(ErrorKind::Transaction, "a BEGIN has no COMMIT")))
            }
            false => Ok(()),
        }
    }

    /// Fails now for a view that `guest` would be refused later. Those `before` are not its own.
    pub fn check_views(&self, guest: &Session, before: &[Vec<String>]) -> Result<(), String> {
        for view in views_of(guest)?.iter().filter(|view| !before.contains(view)) {
            let planned = guest.sql(&format!("FROM {}", super::quoted_path(view)));
            if let Some(error) = planned.err().filter(|error| error.kind() == ErrorKind::Denied) {
                let cause = format!("no client could read `{}`: {}", view[2], error.message());
                let hint = "put the file under --root, or name it with --table".to_owned();
                return Err(self.explained(&Error::new(error.kind(), cause).with_hint(hint)));
            }
        }
        Ok(())
    }

    fn explained(&self, error: &Error) -> String {
        format!("{}: {error}", printable(&self.path.to_string_lossy()))
    }
}

pub fn views_of(session: &Session) -> Result<Vec<Vec<String>>, String> {
    session.query(VIEWS).collect().map_err(|error| error.to_string())
}

fn run_statement(
    session: &Session,
    statement: &Statement,
    is_temporary: bool,
) -> sipql::Result<()> {
    let query = match as_temporary(statement.text()).filter(|_| is_temporary) {
        Some(changed) => session.sql(&changed)?,
        None => session.statement(statement)?,
    };
    if query.is_endless() {
        return Err(Error::new(ErrorKind::Unsupported, "a continuous query would never end"));
    }
    query.run().try_for_each(|batch| batch.map(drop))
}

/// A CREATE with TEMP put into it.
fn as_temporary(sql: &str) -> Option<String> {
    let mut words = tokens(sql);
    words.next().filter(|first| first.is("CREATE"))?;
    let kind = words.find(|word| !word.is("OR REPLACE")).filter(|word| word.is(DEFINED))?;
    Some(format!("{}TEMP {}", &sql[..kind.start], &sql[kind.start..]))
}
