//! Parquet as the registry has it.

use std::io;
use std::sync::Arc;

use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use super::file::is_parquet;
use super::source::ParquetSource;
use super::writer::ParquetEncoding;
use crate::Result;
use crate::io::copy::{Exporter, Given, Job, Layout, PieceSize};
use crate::io::format::{Content, FileFormat, Open, ReadFunction, Typing, Write};

pub(in crate::io) static FORMAT: FileFormat = FileFormat {
    name: "parquet",
    title: "Parquet",
    functions: &[ReadFunction {
        form: "read_parquet(path, option => value, ...)",
        aliases: &["parquet_scan"],
        doc: "Parquet files.",
        implied: None,
    }],
    extensions: &[&["parquet", "parq"]],
    typing: Typing::Stated,
    content: Content::Binary { has_magic: is_parquet },
    open: Open::EachFile(|input, options, context| {
        Ok(Arc::new(ParquetSource::open(&input, options, context)?))
    }),
    reconcile: None,
    recall: None,
    follow: None,
    write: Some(Write { options: &[&["row_group_size"]], exporter }),
};

struct ParquetExporter {
    compression: Compression,
    row_group_rows: Option<usize>,
}

fn exporter(layout: Layout, given: &mut Given) -> Result<Box<dyn Exporter>> {
    use Compression::*;
    layout.refuse_outer_compression()?;
    let choices = [
        ("none", UNCOMPRESSED),
        ("uncompressed", UNCOMPRESSED),
        ("snappy", SNAPPY),
        ("gzip", GZIP(Default::default())),
        ("zstd", ZSTD(Default::default())),
        ("brotli", BROTLI(Default::default())),
        ("lz4", LZ4_RAW),
        ("lz4_raw", LZ4_RAW),
    ];
    let compression = given.read("compression", |option| option.choice(&choices))?;
    let row_group_rows = given.read("row_group_size", |option| option.count(1..=usize::MAX))?;
    Ok(Box::new(ParquetExporter { compression: compression.unwrap_or(SNAPPY), row_group_rows }))
}

impl Exporter for ParquetExporter {
    fn write(&self, job: Job) -> io::Result<()> {
        let size = self.row_group_rows.map_or(PieceSize::ROW_GROUP, PieceSize::of_rows);
        let export = job.export;
        let properties = WriterProperties::builder().set_compression(self.compression);
        let encoding = ParquetEncoding::new(&export.fields, &export.unsettled, properties);
        job.write(encoding.map_err(io::Error::other)?, Some(size))
    }
}
