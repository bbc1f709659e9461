//! Which databases a session has: ATTACH, DETACH, CHECKPOINT, and the closing of them all.

use std::path::Path;
use std::sync::Arc;

use super::Catalog;
use super::database::{Database, Entry, lower};
use super::disk::DiskDatabase;
use super::snapshot::{Access, Attached, MEMORY_DATABASE, unknown_database};
use super::table::Effort;
use super::writer::{Claim, Writer};
use crate::data::same_name;
use crate::sql::objects::{INFORMATION_SCHEMA, MAIN_SCHEMA, SchemaName, Stored, TEMP_DATABASE};
use crate::storage::disk::database_folder::DatabaseFolder;
use crate::storage::is_url;
use crate::{Error, Result};

const RESERVED_NAMES: [&str; 3] = [TEMP_DATABASE, MAIN_SCHEMA, INFORMATION_SCHEMA];

pub(crate) struct Attachment<'a> {
    /// With none, the database is in memory.
    pub path: Option<&'a str>,
    /// With none, it is called after its folder.
    pub name: Option<&'a str>,
    /// Under a dry run, a database that is not there is not created.
    pub access: Access,
    /// Set if it is a file of another engine, whose tables are read through these views.
    pub views: Option<Vec<(String, Stored)>>,
}

impl Attachment<'_> {
    fn name(&self) -> Result<String> {
        let is_reserved = |name: &str| RESERVED_NAMES.iter().any(|own| same_name(own, name));
        let folder = self.path.map(|path| std::path::absolute(path).unwrap_or_default());
        let stem = folder.as_deref().and_then(Path::file_stem).map(|stem| stem.to_string_lossy());
        match (self.name, stem) {
            (Some(name), _) if is_reserved(name) => {
                Err(Error::name(format!("a database cannot be called `{name}`")))
            }
            (Some(name), _) => Ok(name.to_owned()),
            (None, Some(stem)) if is_reserved(&stem) => Ok(format!("{stem}_db")),
            (None, stem) => Ok(stem.unwrap_or(MEMORY_DATABASE.into()).into_owned()),
        }
    }

    fn open(&self, name: &str) -> Result<Attached> {
        let is_dry_run = self.access == Access::DryRun;
        let in_memory = Attached::in_memory(name);
        let Some(path) = self.path else { return Ok(in_memory) };
        if let Some(views) = &self.views {
            let mut contents = Database::default();
            for (name, view) in views {
                contents.put(MAIN_SCHEMA, name, Entry::View(view.clone()));
            }
            return Ok(Attached {
                access: Access::ReadOnly,
                contents: contents.into(),
                ..in_memory
            });
        }
        if is_url(path) {
            return Err(Error::unsupported("a database at a URL").within(path));
        }
        if is_dry_run && !DatabaseFolder::is_taken(path) {
            return Ok(Attached { access: Access::DryRun, ..in_memory });
        }
        let is_read_only = self.access == Access::ReadOnly;
        let access = if is_read_only { Access::ReadOnly } else { Access::ReadWrite };
        Ok(Attached { access, disk: Some(DiskDatabase::open(path, is_read_only)?), ..in_memory })
    }
}

impl Catalog {
    /// A catalog whose database in use is that of `attachment`, in the place of the one in memory.
    pub fn open(attachment: Attachment) -> Result<Self> {
        let name = attachment.name()?;
        let attached = attachment.open(&name)?;
        let catalog = Self::default();
        catalog.configure(|names| {
            names.databases.remove(MEMORY_DATABASE);
            names.databases.insert(lower(&name), attached);
            names.current = SchemaName::main_of(&name);
        });
        Ok(catalog)
    }

    /// Rolls back any transaction, and lets go of each database on disk.
    pub fn close(&self) {
        let mut state = self.state.lock();
        state.roll_back();
        if state.latest.databases.values().any(|attached| attached.disk.is_some()) {
            let databases = &mut Arc::make_mut(&mut state.latest).databases;
            let closed = databases.extract_if(.., |_, attached| attached.disk.is_some());
            closed.filter_map(|(_, attached)| attached.disk).for_each(|disk| disk.close());
        }
    }
}

impl Writer<'_> {
    pub fn attach(self, attachment: Attachment, if_not_exists: bool) -> Result<()> {
        self.catalog.state.lock().refuse_in_transaction("ATTACH")?;
        let name = attachment.name()?;
        self.commit_by(|next| {
            match next.attached(&name) {
                Ok(_) if if_not_exists => return Ok(()),
                Ok(_) => {
                    return Err(Error::name(format!("there is already a database named `{name}`"))
                        .with_hint("give it another name with AS".to_owned()));
                }
                Err(_) => {}
            }
            let attached = attachment.open(&name)?;
            let is_the_same = |other: &&Attached| match (&other.disk, &attached.disk) {
                (Some(theirs), Some(own)) => theirs.folder.is_same_as(&own.folder),
                _ => false,
            };
            if let Some(other) = next.databases.values().find(is_the_same) {
                return Err(Error::name(format!("it is attached already, as `{}`", other.name)));
            }
            next.databases.insert(lower(&name), attached);
            Ok(())
        })
    }

    pub fn detach(self, name: &str, if_exists: bool) -> Result<()> {
        let mut state = self.catalog.state.lock();
        state.refuse_in_transaction("DETACH")?;
        if same_name(name, &state.latest.current.database) || same_name(name, TEMP_DATABASE) {
            let error = Error::name(format!("the database `{name}` is in use"));
            return Err(error.with_hint("USE another one first".to_owned()));
        }
        match Arc::make_mut(&mut state.latest).databases.remove(&lower(name)) {
            Some(detached) => detached.disk.iter().for_each(DiskDatabase::close),
            None if if_exists => {}
            None => return Err(unknown_database(name)),
        }
        Ok(())
    }

    /// Leaves each table of a database on disk as files that have just its rows.
    pub fn checkpoint(mut self, name: Option<&str>) -> Result<()> {
        let state = self.catalog.state.lock();
        state.refuse_in_transaction("CHECKPOINT")?;
        let name = name.map_or(state.latest.current.database.clone(), Arc::from);
        drop(state);
        self.claim(&name)?;
        let compact = |Claim { lock, .. }| lock.compact(Effort::Full, &self.run);
        self.lock.take().map_or(Ok(()), compact)
    }
}
