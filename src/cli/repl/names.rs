//! What there is to complete: the session's tables and functions, and the columns of a table or
//! file.

use std::sync::mpsc::channel;
use std::thread;
use std::time::Duration;

use sipql::arrow::datatypes::Fields;
use sipql::{CancelHandle, Session};

use crate::cli::execution::text_rows;

/// The longest that Tab waits for a table's columns. A silent pipe would never give them.
const COLUMNS_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Names {
    session: Session,
}

impl Names {
    pub fn new(session: Session) -> Self {
        Self { session }
    }

    /// The cells of a query that are not NULL, or none if it fails.
    fn texts(&self, sql: &str) -> Vec<String> {
        let rows = self.session.sql(sql).and_then(|query| text_rows(query.run()));
        let cells = rows.unwrap_or_default().into_iter().flatten();
        cells.flatten().collect()
    }

    pub fn tables(&self) -> Vec<String> {
        self.texts("SHOW TABLES")
    }

    /// The table functions, or all the others. Operators are left out.
    pub fn functions(&self, of_tables: bool) -> Vec<String> {
        self.texts(&format!(
            "SELECT DISTINCT unnest(string_split(concat_ws(', ', name, aliases), ', ')) AS each
             FROM functions() WHERE (kind = 'table') = {of_tables} AND name ~ '^[a-z]'"
        ))
    }

    /// The columns of `table`, as it is written in FROM. Planning only samples a file.
    pub fn columns(&self, table: &str) -> Fields {
        let cancel = CancelHandle::default();
        let (sender, answer) = channel();
        let session = self.session.cancelled_by(cancel.clone());
        let sql = format!("FROM {table}");
        _ = thread::Builder::new()
            .spawn(move || sender.send(session.sql(&sql).map(|q| q.schema())));
        let schema = answer.recv_timeout(COLUMNS_TIMEOUT).ok().and_then(Result::ok);
        cancel.cancel();
        schema.map(|schema| schema.fields().clone()).unwrap_or_default()
    }
}
