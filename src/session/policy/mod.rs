//! What someone else's SQL may do.
//!
//! The binder applies a table's rules wherever its name is used. The other ways to its rows, such
//! as the path of its file, are `closed`.

mod closed;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

pub(super) use self::closed::Closed;
use super::Value;
use crate::catalog::Snapshot;
use crate::data::same_name;
use crate::sql::objects::{FullName, Namespace};
use crate::sql::{Mask, TableRules};
use crate::storage::Reach;
use crate::{Error, Result};

/// The bounds of a [restricted](crate::Session::restricted) session, which can be given SQL that
/// is not trusted.
///
/// Such a session runs queries and EXPLAIN, and nothing else: it writes no file, makes no table and
/// changes no setting, so no statement leaves anything for another to see. It reads no pipe, device
/// or standard input, and no URL that the policy does not name. The session's own tables stay
/// readable wherever their files are; a view is held to the policy. A refusal has the kind
/// [`Denied`](crate::ErrorKind::Denied).
///
/// ```
/// use sipql::{ErrorKind, Policy, Session};
///
/// let guest = Session::new().restricted(Policy::files_under("examples/data")?);
/// assert!(guest.sql("FROM 'orders.csv'").is_ok());
/// for sql in ["FROM '../top_tags.sql'", "SET threads = 64"] {
///     assert_eq!(guest.sql(sql).err().map(|error| error.kind()), Some(ErrorKind::Denied));
/// }
/// # Ok::<(), sipql::Error>(())
/// ```
///
/// Rules filter the rows of a table or a view, and hide or mask its columns:
///
/// ```
/// use sipql::{Policy, Session};
///
/// let session = Session::new();
/// session.execute("CREATE TABLE staff AS FROM (VALUES (1, 'Ann'), (2, 'Bo')) t(shop, name)")?;
/// let policy = Policy::no_files()
///     .filter_rows("staff", "shop = $shop")
///     .hide_column("staff", "shop")
///     .mask_column("staff", "name", "name[1] || '.'");
///
/// let guest = session.restricted(policy.with_parameter("shop", 2));
/// assert_eq!(guest.query::<String>("FROM staff").collect()?, ["B."]);
/// # Ok::<(), sipql::Error>(())
/// ```
///
/// A rule's `table` is a name such as `staff`, which stands for each table of that name in any
/// schema, or such as `sales.staff`. A rule that fits no table or column fails the query.
#[derive(Clone, Debug)]
#[must_use]
pub struct Policy {
    pub(super) reach: Reach,
    /// By the name of the table as it was given.
    rules: Arc<BTreeMap<String, TableRules>>,
    /// By name in lower case.
    pub(super) parameters: BTreeMap<String, Value>,
}

impl Policy {
    /// Paths start at `root`, and no `..`, link, pattern or absolute path leads out of it. Files
    /// and folders whose names start with a dot cannot be read or listed.
    pub fn files_under(root: impl AsRef<Path>) -> Result<Self> {
        Reach::under(root.as_ref()).map(Self::within)
    }

    /// Only the session's tables can be read.
    pub fn no_files() -> Self {
        Self::within(Reach::nowhere())
    }

    /// Also lets queries read the URLs under `prefix`, such as `s3://logs/public/`, with the
    /// session's own credentials. No `..` or redirect leads out of it, and no name that starts with
    /// a dot can be read.
    #[cfg(feature = "urls")]
    pub fn and_urls_under(self, prefix: &str) -> Result<Self> {
        Ok(Self { reach: self.reach.and_urls_under(prefix)?, ..self })
    }

    /// Shows only the rows of `table` that meet `condition`, and any other that it has been given.
    /// This SQL sees the table whole, and may have subqueries of other tables.
    pub fn filter_rows(mut self, table: &str, condition: &str) -> Self {
        self.rules_to_extend(table).filters.push(condition.to_owned());
        self
    }

    /// Has `table` seem not to have `column`.
    pub fn hide_column(mut self, table: &str, column: &str) -> Self {
        self.rules_to_extend(table).hidden_columns.push(column.to_owned());
        self
    }

    /// Puts `replacement` in the place of `column`, in filters and joins too. This SQL sees the true
    /// values of the row.
    pub fn mask_column(mut self, table: &str, column: &str, replacement: &str) -> Self {
        let mask = Mask { column: column.to_owned(), replacement: replacement.to_owned() };
        self.rules_to_extend(table).masks.push(mask);
        self
    }

    /// The same policy, in whose rules `$name` has a value. A query can neither read it nor give it
    /// another. It is cheap enough to do for each request.
    pub fn with_parameter(&self, name: &str, value: impl Into<Value>) -> Self {
        let mut policy = self.clone();
        policy.parameters.insert(name.to_ascii_lowercase(), value.into());
        policy
    }

    fn within(reach: Reach) -> Self {
        Self { reach, rules: Arc::default(), parameters: BTreeMap::new() }
    }

    fn rules_to_extend(&mut self, table: &str) -> &mut TableRules {
        Arc::make_mut(&mut self.rules).entry(table.to_owned()).or_default()
    }

    pub(super) fn has_rules(&self) -> bool {
        !self.rules.is_empty()
    }

    /// All that it says of the table or view at `name`, by whichever spelling.
    pub(super) fn rules_of(&self, name: &FullName) -> Option<TableRules> {
        let matching = self.rules.iter().filter(|(written, _)| stands_for(written, name));
        matching.map(|(_, rules)| rules.clone()).reduce(|mut all, more| {
            all.filters.extend(more.filters);
            all.hidden_columns.extend(more.hidden_columns);
            all.masks.extend(more.masks);
            all
        })
    }

    /// A misspelt name would leave its table in view.
    pub(super) fn check_names(&self, catalog: &Snapshot) -> Result<()> {
        let is_known = |written: &str| {
            let mut all = catalog.objects();
            all.any(|it| {
                it.object.namespace() == Namespace::Relation && stands_for(written, &it.name)
            })
        };
        let Some(unknown) = self.rules.keys().find(|written| !is_known(written)) else {
            return Ok(());
        };
        Err(Error::name(format!(
            "the policy has a rule for `{unknown}`, which is no table or view"
        ))
        .with_hint("a file needs a name first, such as a view's".to_owned()))
    }
}

fn stands_for(written: &str, name: &FullName) -> bool {
    let FullName { catalog: database, schema, table } = name;
    let qualified = || {
        [
            format!("{schema}.{table}"),
            format!("{database}.{table}"),
            format!("{database}.{schema}.{table}"),
        ]
    };
    same_name(written, table)
        || written.contains('.') && qualified().iter().any(|own| same_name(own, written))
}
