//! `sipql.Policy`: what someone else's SQL may do.

use std::path::PathBuf;

use pyo3::prelude::*;

use crate::error::Result;
use crate::parameters::parameter_value;

/// The bounds of a restricted session. Each method gives a new policy, and leaves this one as it
/// is.
#[pyclass(module = "sipql", frozen)]
pub struct Policy(pub sipql::Policy);

#[pymethods]
impl Policy {
    /// Paths start at `root`, and none leads out of it.
    #[staticmethod]
    fn files_under(root: PathBuf) -> Result<Self> {
        Ok(Self(sipql::Policy::files_under(root)?))
    }

    /// Only the session's tables can be read.
    #[staticmethod]
    fn no_files() -> Self {
        Self(sipql::Policy::no_files())
    }

    /// Also lets queries read the URLs under `prefix`, with the session's own credentials.
    fn and_urls_under(&self, prefix: &str) -> Result<Self> {
        Ok(Self(self.0.clone().and_urls_under(prefix)?))
    }

    /// Shows only the rows of `table` that meet `condition`, which is SQL.
    fn filter_rows(&self, table: &str, condition: &str) -> Self {
        Self(self.0.clone().filter_rows(table, condition))
    }

    /// Has `table` seem not to have `column`.
    fn hide_column(&self, table: &str, column: &str) -> Self {
        Self(self.0.clone().hide_column(table, column))
    }

    /// Puts `replacement`, which is SQL, in the place of `column`, in filters and joins too.
    fn mask_column(&self, table: &str, column: &str, replacement: &str) -> Self {
        Self(self.0.clone().mask_column(table, column, replacement))
    }

    /// Gives `$name` a value in the rules. A query can neither read it nor give it another.
    fn with_parameter(&self, name: &str, value: &Bound<'_, PyAny>) -> Result<Self> {
        Ok(Self(self.0.with_parameter(name, parameter_value(name, value)?)))
    }
}
