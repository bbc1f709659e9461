//! Where the paths in a statement lead. Those in a view or a macro on disk start where it was
//! created, whatever the working directory is now.

use std::ops::ControlFlow;

use sqlparser::ast;

use crate::sql::binder::Binder;
use crate::sql::objects::Anchor;
use crate::storage::anchored::anchored;
use crate::storage::{Storage, is_several, is_url};
use crate::text::expand_home;

impl Binder<'_> {
    /// SQL that is not trusted learns nothing of the environment.
    pub(in crate::sql::binder) fn full_path(&self, path: &str) -> String {
        let path = self.context.files.path_of(path);
        if self.context.names.is_read_only() { path } else { expand_home(&path) }
    }

    fn anchor(&self) -> Option<&Anchor> {
        self.home.as_ref()?.anchor.as_deref()
    }

    /// As [`full_path`](Self::full_path), for a path that the SQL being bound has itself.
    pub(super) fn anchored_path(&self, path: &str) -> String {
        let path = self.full_path(path);
        let Some(Anchor { folder, .. }) = self.anchor().filter(|_| path != "-" && !is_url(&path))
        else {
            return path;
        };
        let under = |folder: &str| anchored(folder, &path);
        let plain = under(folder);
        let storage = &Storage::unrestricted();
        let is_pattern = storage.stat(&plain).is_err() && is_several(storage, &plain);
        // The folder may have a bracket in its name.
        if is_pattern { under(&glob::Pattern::escape(folder)) } else { plain }
    }

    /// The file that the program had called `name`, when the view or macro was created.
    pub(super) fn anchored_file(&self, name: &str) -> Option<String> {
        self.anchor()?.files.get(&name.to_ascii_lowercase()).cloned()
    }

    /// Whether `written` starts with an argument of the macro, and so is its caller's path.
    pub(super) fn is_callers(&self, written: &ast::Expr) -> bool {
        let find_parameter = |node: &ast::Expr| match node {
            ast::Expr::Identifier(name) if self.macro_parameter(name).is_some() => {
                ControlFlow::Break(())
            }
            _ => ControlFlow::Continue(()),
        };
        match written {
            // As in `'logs/' || day || '.csv'`, where the macro itself says the folder.
            ast::Expr::BinaryOp { left, .. } => self.is_callers(left),
            other => ast::visit_expressions(other, find_parameter).is_break(),
        }
    }
}
