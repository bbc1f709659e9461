//! What someone else's SQL may do.

use std::path::Path;

use crate::Result;
use crate::storage::Reach;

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
#[derive(Clone, Debug)]
pub struct Policy {
    pub(super) reach: Reach,
}

impl Policy {
    /// Paths start at `root`, and no `..`, link, pattern or absolute path leads out of it. Files
    /// and folders whose names start with a dot cannot be read or listed.
    pub fn files_under(root: impl AsRef<Path>) -> Result<Self> {
        Ok(Self { reach: Reach::under(root.as_ref())? })
    }

    /// Only the session's tables can be read.
    pub fn no_files() -> Self {
        Self { reach: Reach::nowhere() }
    }

    /// Also lets queries read the URLs under `prefix`, such as `s3://logs/public/`, with the
    /// session's own credentials. No `..` or redirect leads out of it, and no name that starts with
    /// a dot can be read.
    #[cfg(feature = "urls")]
    pub fn and_urls_under(self, prefix: &str) -> Result<Self> {
        Ok(Self { reach: self.reach.and_urls_under(prefix)? })
    }
}
