//! What lies behind the tables that have rules: their files, the folders of databases, and all that
//! such a view reads. To read any of it in another way would be to get round the rules.

use super::Policy;
use crate::session::Session;
use crate::session::context::Context;
use crate::session::overrides::Overrides;
use crate::sql::objects::{FullName, Named, Object};
use crate::storage::{Footprint, Storage};
use crate::{Error, ErrorKind, Result, Statement};

#[derive(Default)]
pub(in crate::session) struct Closed {
    relations: Vec<FullName>,
    files: Footprint,
}

fn refusal(what: &str) -> Error {
    let message = format!("{what} may be behind a table that has rules, so it cannot be read here");
    Error::new(ErrorKind::Denied, message)
}

impl Closed {
    pub fn under(policy: &Policy, context: &Context) -> Result<Self> {
        let Context { catalog, program_storage, run, .. } = context;
        let mut closed = Self::default();
        for folder in catalog.folders() {
            closed.files.add(program_storage, &folder.to_string_lossy(), run);
        }
        for Named { name, object } in catalog.objects() {
            match object {
                _ if policy.rules_of(&name).is_none() => {}
                Object::File(path) => {
                    closed.files.add(program_storage, &program_storage.path_of(&path), run)
                }
                Object::View(_) => {
                    closed.add_sources_of(&name, policy, context).map_err(Error::without_data)?
                }
                _ => {}
            }
        }
        Ok(closed)
    }

    /// Plans a read of the whole `view`, to see what that takes.
    fn add_sources_of(
        &mut self,
        view: &FullName,
        policy: &Policy,
        context: &Context,
    ) -> Result<()> {
        let overrides = Overrides {
            cancel: context.run.cancel.clone(),
            policy: Some(Policy::within(policy.reach.clone())),
            ..Overrides::default()
        };
        let session = Session { state: context.state.clone(), overrides };
        let name = [&view.catalog, &view.schema, &view.table]
            .map(|part| format!("\"{}\"", part.replace('"', "\"\"")));
        let mut reader =
            Context::new(&session, Statement::only(&format!("FROM {}", name.join(".")))?)?;
        reader.catalog = context.catalog.clone();
        // The error is about the view, and not about a place in this statement.
        let planned = reader.plan().map_err(Error::unplaced)?;
        self.relations.extend(planned.mentions.relations.iter().cloned());
        for files in reader.files.list().iter() {
            files.paths.iter().for_each(|path| self.files.add(&files.storage, path, &context.run));
        }
        Ok(())
    }

    pub fn check_relation(&self, name: &FullName) -> Result<()> {
        match self.relations.contains(name) {
            true => Err(refusal(&format!("`{}`", name.table))),
            false => Ok(()),
        }
    }

    pub fn check_paths(
        &self,
        storage: &Storage,
        paths: &[String],
        context: &Context,
    ) -> Result<()> {
        for path in paths {
            let mut wanted = Footprint::default();
            wanted.add(storage, path, &context.run);
            if wanted.overlaps(&self.files) {
                return Err(refusal("the file").within(path));
            }
        }
        Ok(())
    }
}
