//! Arrow as the registry has it.

use std::io;
use std::sync::Arc;

use arrow::ipc::CompressionType;

use super::growing::GrowingArrow;
use super::message::{MAGIC, is_arrow};
use super::pieces::IpcEncoding;
use super::source::{ArrowFileSource, ArrowStreamSource};
use crate::Result;
use crate::io::copy::{Exporter, Given, Job, Layout, PieceSize};
use crate::io::format::{Content, FileFormat, Open, ReadFunction, Typing, Write};
use crate::io::growing::Follow;
use crate::io::{FileSource, ReadContext};
use crate::plan::Setting;
use crate::storage::Input;

const STREAM: &str = "arrows";

pub(in crate::io) static FORMAT: FileFormat = FileFormat {
    name: "arrow",
    title: "Arrow",
    functions: &[ReadFunction {
        form: "read_arrow(path, option => value, ...)",
        aliases: &[],
        doc: "Arrow IPC files or streams.",
        implied: None,
    }],
    extensions: &[&["arrow", "feather", "ipc"], &[STREAM]],
    typing: Typing::Stated,
    content: Content::Binary { has_magic: is_arrow },
    open: Open::EachFile(open),
    reconcile: None,
    recall: None,
    follow: Some(Follow {
        recognises: is_arrow,
        can_grow: |head, _| !head.starts_with(MAGIC),
        start: |options, environment, _| {
            refuse_options(options)?;
            Ok(Arc::new(GrowingArrow { environment }))
        },
    }),
    write: Some(Write { options: &[], exporter }),
};

fn refuse_options(options: &[Setting]) -> Result<()> {
    options.first().map_or(Ok(()), |option| Err(option.unknown("read_arrow", &[])))
}

/// The file form is indexed at its end, so only the stream form can be read as it arrives.
fn open(input: Input, options: &[Setting], context: ReadContext) -> Result<Arc<dyn FileSource>> {
    refuse_options(options)?;
    if input.as_file().is_none() && input.peek(MAGIC.len())? != MAGIC {
        return Ok(Arc::new(ArrowStreamSource::open(input)?));
    }
    let file = input.whole_file(context.temp_dir, context.run)?;
    Ok(Arc::new(ArrowFileSource::open(file, &input.path)?))
}

struct ArrowExporter {
    is_stream: bool,
    compression: Option<CompressionType>,
}

fn exporter(layout: Layout, given: &mut Given) -> Result<Box<dyn Exporter>> {
    layout.refuse_outer_compression()?;
    let lz4 = Some(CompressionType::LZ4_FRAME);
    let zstd = Some(CompressionType::ZSTD);
    let choices = [("none", None), ("uncompressed", None), ("lz4", lz4), ("zstd", zstd)];
    let compression = given.read("compression", |option| option.choice(&choices))?.flatten();
    Ok(Box::new(ArrowExporter { is_stream: layout.name == STREAM, compression }))
}

impl Exporter for ArrowExporter {
    fn write(&self, job: Job) -> io::Result<()> {
        let export = job.export;
        // The reader of a pipe could not get at a footer.
        let is_stream = self.is_stream || !export.can_start_over();
        let encoding = IpcEncoding::new(
            &export.fields,
            &export.unsettled,
            &export.environment,
            is_stream,
            self.compression,
        );
        job.write(encoding.map_err(io::Error::other)?, Some(PieceSize::RECORD_BATCH))
    }
}
