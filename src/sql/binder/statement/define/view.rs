//! CREATE VIEW and REFRESH, and what ties a view or a macro on disk to its files.

use std::path;

use datafusion_common::TableReference;
use sqlparser::ast;

use crate::sql::binder::names::Home;
use crate::sql::binder::statement::command::Command;
use crate::sql::binder::{Binder, counted, place, place_of, refuse};
use crate::sql::objects::{Anchor, FullName, Named, Namespace, Object, Stored};
use crate::sql::parser::definition::{Creation, Kind};
use crate::sql::{Relation, Statement};
use crate::storage::anchored::anchored;
use crate::text::holds_secret;
use crate::{Error, Result};

fn working_directory() -> Result<String> {
    let whole = path::absolute(".").map_err(|cause| Error::file(".", cause))?;
    let text = whole.into_os_string().into_string();
    text.map_err(|whole| Error::file(&whole.to_string_lossy(), "the path is not UTF-8"))
}

impl Binder<'_> {
    pub(in crate::sql::binder) fn create_view(
        &mut self,
        create: &ast::CreateView,
        written: &Statement,
    ) -> Result<Command> {
        let ast::CreateView {
            or_alter,
            or_replace,
            materialized,
            secure,
            name,
            name_before_not_exists: _,
            columns,
            query,
            options,
            cluster_by,
            comment,
            with_no_schema_binding,
            if_not_exists,
            temporary,
            copy_grants,
            to,
            params,
        } = create;
        let has_options = *options != ast::CreateTableOptions::None
            || !cluster_by.is_empty()
            || comment.is_some()
            || to.is_some()
            || params.is_some();
        let has_flags = *or_alter || *secure || *with_no_schema_binding || *copy_grants;
        refuse(&[(has_options || has_flags, "an option of CREATE VIEW")], name)?;
        let creation = Creation {
            name: name.clone(),
            or_replace: *or_replace,
            if_not_exists: *if_not_exists,
            is_temporary: *temporary,
        };
        let Some(name) = self.new_name(Kind::View, &creation)? else {
            return Ok(Command::Define(Vec::new()));
        };
        let view = Stored { is_materialized: *materialized, ..self.stored(&name, written)? };
        self.home = Some(Home { name: name.clone(), anchor: view.anchor.clone() });
        self.views.push(name.clone());
        let relation = self.context.names.new_view(&name, view.clone());
        let available = self.query(query)?.columns.len();
        if let Relation::Materialized(_) = relation {
            self.context.names.leave_view(&name);
        }
        if let Some(extra) = columns.get(available) {
            let available = counted(available, "column");
            let message = format!("the view has {available}, but {} names", columns.len());
            return Err(Error::name(message).at(place_of(&extra.name)));
        }
        let edits = self.creating(name.clone(), Object::View(view.clone()));
        Ok(if *materialized {
            Command::Refresh { name, view, edits }
        } else {
            Command::Define(edits)
        })
    }

    pub(super) fn refresh(&self, written: &ast::ObjectName) -> Result<Command> {
        match self.required(Kind::View, written)? {
            Named { name, object: Object::View(view) } if view.is_materialized => {
                Ok(Command::Refresh { name, view, edits: Vec::new() })
            }
            other => Err(Error::types(format!("`{}` is no materialised view", other.name.table))
                .at(place(written))),
        }
    }

    /// The view or macro that `written` defines. On disk, it remembers the working directory, and
    /// the files that it knows by the names that the program gave them.
    pub(in crate::sql::binder) fn stored(
        &self,
        name: &FullName,
        written: &Statement,
    ) -> Result<Stored> {
        let stored = Stored::new(written.text());
        if !self.context.names.is_on_disk(&name.catalog) {
            return Ok(stored);
        }
        if let Some((parameter, span)) = written.parameters().next() {
            let message =
                format!("`${parameter}` has a value only now, and the database outlasts it");
            return Err(Error::syntax(message)
                .at(span)
                .with_hint("write the value out".to_owned()));
        }
        refuse_secret(written.text())?;
        let mut anchor = Anchor { folder: working_directory()?, files: Default::default() };
        for word in written.words() {
            let found = self.find(Namespace::Relation, &TableReference::bare(word));
            if let Some(Named { object: Object::File(path), .. }) = found {
                refuse_secret(&path)?;
                anchor.files.insert(word.to_ascii_lowercase(), anchored(&anchor.folder, &path));
            }
        }
        Ok(Stored { anchor: Some(anchor.into()), ..stored })
    }
}

fn refuse_secret(text: &str) -> Result<()> {
    if !holds_secret(text) {
        return Ok(());
    }
    let hint = "make it TEMPORARY, or take the URL from a variable: read_csv(getvariable('url'))";
    Err(Error::value("a database keeps no signed URL or password").with_hint(hint.to_owned()))
}
