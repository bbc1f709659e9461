//! A temporary folder of files to query.

use std::fs;

use sipql::{Format, Session, Writer};
use tempfile::TempDir;

pub struct Folder(TempDir);

impl Folder {
    pub fn of<C: AsRef<[u8]>>(files: &[(&str, C)]) -> Self {
        let folder = TempDir::new().unwrap();
        for (name, content) in files {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
        Self(folder)
    }

    pub fn path(&self) -> &std::path::Path {
        self.0.path()
    }

    /// The result as CSV, and the notes. `~` in `sql` is the folder, and is again in what comes back.
    pub fn run(&self, sql: &str) -> Result<(String, Vec<String>), String> {
        let root = self.0.path().to_str().unwrap();
        let run = || {
            let mut batches =
                Session::builder().threads(3).build().sql(&sql.replace('~', root))?.run();
            let mut writer = Writer::new(Vec::new(), Format::Csv, batches.schema()?).unwrap();
            batches.try_for_each(|batch| batch.map(|batch| writer.write(&batch).unwrap()))?;
            let notes = batches.notes().iter().map(|note| note.replace(root, "~")).collect();
            Ok((String::from_utf8(writer.finish().unwrap()).unwrap().replace(root, "~"), notes))
        };
        run().map_err(|error: sipql::Error| {
            format!("{} {}", error.message(), error.hint().unwrap_or_default()).replace(root, "~")
        })
    }

    #[track_caller]
    pub fn rows(&self, sql: &str) -> String {
        self.run(sql).unwrap_or_else(|error| panic!("{sql}: {error}")).0
    }

    #[track_caller]
    pub fn assert_fails(&self, sql: &str, mentions: &[&str]) {
        let error = self.run(sql).expect_err("the query should fail");
        assert!(mentions.iter().all(|mention| error.contains(mention)), "{mentions:?}: {error}");
    }
}
