//! The tests that use sipql from outside. They are one binary, so that it is linked only once.

#[cfg(feature = "archives")]
mod archive_folders;
mod archives;
mod cancel;
mod change_logs;
#[cfg(feature = "cli")]
mod cli;
mod cluster;
mod column_cache;
mod continuous;
mod copy;
mod csv;
mod database;
#[cfg(all(feature = "cli", unix))]
mod docs;
mod embedding;
mod examples;
mod faults;
mod file_sets;
mod files;
mod folder;
mod grammar;
mod ignored;
mod json_files;
mod keyed;
mod layers;
mod limits;
mod memory;
mod mutated_sql;
mod parquet;
mod parquet_footers;
mod parquet_shortcuts;
mod parquet_writers;
mod pipeline;
mod planning;
#[cfg(all(feature = "cli", unix))]
mod repl;
#[cfg(feature = "urls")]
mod secrets;
#[cfg(all(feature = "server", unix))]
mod server;
mod session;
mod shapes;
#[cfg(feature = "sqlite")]
mod sqlite;
mod streams;
mod typed;
mod views;
#[cfg(feature = "workbooks")]
mod workbooks;
