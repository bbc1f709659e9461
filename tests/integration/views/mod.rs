//! Materialised views: that they equal their queries, read only what has changed, and can lose
//! their state at any time.

mod following;
mod law;
mod reuse;
mod state;
mod statements;

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use sipql::Session;
use tempfile::TempDir;

use crate::database::{rows, try_rows};

/// A folder with files and a database. In its SQL, `@` stands for the folder.
struct World(TempDir);

impl World {
    fn new() -> Self {
        let world = Self(TempDir::new().unwrap());
        fs::create_dir(world.path("landing")).unwrap();
        world
    }

    /// With three files of sales, and their shops.
    fn with_sales() -> Self {
        let world = Self::new();
        world.write("landing/a.csv", "shop,total\n1,10\n2,20\n");
        world.write("landing/b.csv", "shop,total\n1,1\n2,2\n");
        world.write("landing/c.csv", "shop,total\n2,300\n");
        world.write("shops.csv", "shop,region\n1,north\n2,south\n");
        world
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn sql(&self, sql: &str) -> String {
        sql.replace('@', &format!("{}/", self.0.path().display()))
    }

    fn open(&self) -> Session {
        Session::builder().threads(2).open(self.path("work.sipql")).unwrap()
    }

    /// The rows of `script`, in a new session on the database.
    #[track_caller]
    fn run(&self, script: &str) -> Vec<String> {
        rows(&self.open(), &self.sql(script))
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    fn append(&self, name: &str, text: &str) {
        let mut file = File::options().append(true).open(self.path(name)).unwrap();
        file.write_all(text.as_bytes()).unwrap();
    }

    /// Changes the bytes of a file, and neither its length nor the time that it shows.
    fn edit_in_place(&self, name: &str, edit: impl FnOnce(&mut Vec<u8>)) {
        let path = self.path(name);
        let modified = path.metadata().unwrap().modified().unwrap();
        let mut bytes = fs::read(&path).unwrap();
        edit(&mut bytes);
        let mut file = File::options().write(true).open(path).unwrap();
        file.write_all(&bytes).unwrap();
        file.set_modified(modified).unwrap();
    }

    /// The files that hold the state of all the views.
    fn state_files(&self) -> Vec<PathBuf> {
        let views = fs::read_dir(self.path("work.sipql/views")).into_iter().flatten();
        let files = views.flat_map(|view| fs::read_dir(view.unwrap().path()).unwrap());
        let mut paths = Vec::from_iter(files.map(|file| file.unwrap().path()));
        paths.sort();
        paths
    }

    /// What EXPLAIN ANALYZE says that each stage has done to bring `view` up to date.
    #[track_caller]
    fn work_in(&self, session: &Session, view: &str) -> Vec<String> {
        let lines = rows(session, &format!("EXPLAIN ANALYZE FROM {view}"));
        let work = lines.iter().filter_map(|line| line.strip_prefix("    (")?.strip_suffix(')'));
        work.map(|line| line.replace(&self.sql("@"), "")).collect()
    }

    #[track_caller]
    fn work(&self, view: &str) -> Vec<String> {
        self.work_in(&self.open(), view)
    }
}

const NOTHING: &str = "nothing was computed";
const COMPUTED: &str = "it was computed";

const TOTALS: &str = "CREATE MATERIALIZED VIEW v AS
    SELECT shop, sum(total) AS total, max(total) FROM '@landing/*.csv' GROUP BY shop ORDER BY shop";
