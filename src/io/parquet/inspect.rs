//! The footers of Parquet files as tables, with DuckDB's names for their columns.

use std::sync::Arc;

use arrow::array::ArrayRef;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::basic::ConvertedType;
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use parquet::schema::types::Type as Element;

use super::file::ParquetFile;
use super::options::Options;
use crate::Result;
use crate::data::interchange::import_array;
use crate::data::{Element as _, Type};
use crate::functions::Environment;
use crate::functions::cast::{OnFailure, cast};
use crate::io::format::{FileFormat, Open, ReadFunction};
use crate::io::listed::Listing;
use crate::io::{FileSource, ReadContext};
use crate::plan::Setting;
use crate::storage::anchored::as_written;
use crate::storage::{Input, list};

/// Says which function was called. No user can type it.
const PART: &str = "\0part";

const fn function(form: &'static str, part: &'static str, doc: &'static str) -> ReadFunction {
    ReadFunction { form, aliases: &[], doc, implied: Some((PART, part)) }
}

pub(in crate::io) static FORMAT: FileFormat = FileFormat {
    functions: &[
        function("parquet_schema(path)", "schema", "A row for each element of each file's schema."),
        function("parquet_metadata(path)", "chunks", "A row for each column of each row group."),
        function("parquet_file_metadata(path)", "files", "A row for each Parquet file."),
        function(
            "parquet_kv_metadata(path)",
            "pairs",
            "The keys and values in each file's footer.",
        ),
    ],
    ..FileFormat::text("parquet footers", "Parquet", Open::AllFiles(open))
};

fn open(
    paths: &[String],
    options: &[Setting],
    context: ReadContext,
    input: &dyn Fn(&str) -> Result<Input>,
) -> Result<Arc<dyn FileSource>> {
    if let Some(option) = options.iter().find(|option| option.name != PART) {
        return Err(option.unknown("this function", &[]));
    }
    let mut files = Vec::new();
    for path in list(context.storage, paths, context.run)? {
        let file = input(&path)?.whole_file(context.temp_dir, context.run)?;
        files.push(ParquetFile::open(file, &path, &Options::default())?);
    }
    Ok(match options[0].text()? {
        "schema" => schemas(&files),
        "chunks" => chunks(&files, &context.environment),
        "files" => footers(&files),
        _ => pairs(&files),
    })
}

fn name_of(file: &ParquetFile) -> Option<String> {
    Some(as_written(&file.path).to_owned())
}

fn footers(files: &[ParquetFile]) -> Arc<dyn FileSource> {
    let footer = |file: &'_ ParquetFile| file.footer.metadata().clone();
    Listing::of(files)
        .text("file_name", name_of)
        .text("created_by", |file| footer(file).file_metadata().created_by().map(str::to_owned))
        .number("num_rows", |file| Some(footer(file).file_metadata().num_rows()))
        .number("num_row_groups", |file| Some(footer(file).num_row_groups() as i64))
        .number("format_version", |file| Some(footer(file).file_metadata().version().into()))
        .finish()
}

fn pairs(files: &[ParquetFile]) -> Arc<dyn FileSource> {
    let mut pairs = Vec::new();
    for file in files {
        let own = file.footer.metadata().file_metadata().key_value_metadata();
        pairs.extend(own.into_iter().flatten().map(|pair| (file, pair)));
    }
    Listing::of(&pairs)
        .text("file_name", |(file, _)| name_of(file))
        .column("key", Type::Blob, |(_, pair)| Some(pair.key.as_bytes()))
        .column("value", Type::Blob, |(_, pair)| pair.value.as_deref().map(str::as_bytes))
        .finish()
}

/// The elements come depth first, as the file has them.
fn schemas(files: &[ParquetFile]) -> Arc<dyn FileSource> {
    let mut elements = Vec::new();
    for file in files {
        let mut waiting = vec![file.declared.root_schema()];
        while let Some(element) = waiting.pop() {
            if element.is_group() {
                waiting.extend(element.get_fields().iter().rev().map(Arc::as_ref));
            }
            elements.push((file, element));
        }
    }
    let is_decimal = |it: &Element| {
        it.get_basic_info().converted_type() == ConvertedType::DECIMAL && it.is_primitive()
    };
    Listing::of(&elements)
        .text("file_name", |(file, _)| name_of(file))
        .text("name", |(_, it)| Some(it.name().to_owned()))
        .text("type", |(_, it)| it.is_primitive().then(|| it.get_physical_type().to_string()))
        .text("type_length", |(_, it)| match it {
            Element::PrimitiveType { type_length: length @ 1.., .. } => Some(length.to_string()),
            _ => None,
        })
        .text("repetition_type", |(_, it)| {
            let info = it.get_basic_info();
            Some(if info.has_repetition() {
                info.repetition().to_string()
            } else {
                "REQUIRED".to_owned()
            })
        })
        .number("num_children", |(_, it)| it.is_group().then(|| it.get_fields().len() as i64))
        .text("converted_type", |(_, it)| {
            let converted = it.get_basic_info().converted_type();
            (converted != ConvertedType::NONE).then(|| converted.to_string())
        })
        .number("scale", |(_, it)| is_decimal(it).then(|| it.get_scale().into()))
        .number("precision", |(_, it)| is_decimal(it).then(|| it.get_precision().into()))
        .number("field_id", |(_, it)| {
            let info = it.get_basic_info();
            info.has_id().then(|| info.id().into())
        })
        .text("logical_type", |(_, it)| {
            Some(format!("{:?}", it.get_basic_info().logical_type_ref()?))
        })
        .finish()
}

struct Chunk<'a> {
    file: &'a ParquetFile,
    group_number: usize,
    group: &'a RowGroupMetaData,
    leaf: usize,
    own: &'a ColumnChunkMetaData,
    least: Option<String>,
    greatest: Option<String>,
}

/// The least and the greatest value of a leaf in each row group, as text. `None` if the leaf is a
/// part of a nested column, or its statistics make no sense.
fn bounds(file: &ParquetFile, leaf: usize, environment: &Environment) -> Option<[ArrayRef; 2]> {
    let column = file.leaves.iter().position(|leaves| leaves.contains(&leaf))?;
    let ty = Some(&file.fields[column].ty).filter(|ty| !ty.is_nested())?;
    let schema = file.footer.schema();
    let converter = StatisticsConverter::try_new(
        schema.field(column).name(),
        schema,
        file.footer.parquet_schema(),
    )
    .ok()?;
    let groups = file.footer.metadata().row_groups();
    let spelled = |values: ArrayRef| {
        let values = import_array(&values, ty).ok().filter(|it| *it.data_type() == ty.storage())?;
        cast(&values, ty, &Type::Varchar, OnFailure::Null, environment).ok()
    };
    Some([
        spelled(converter.row_group_mins(groups).ok()?)?,
        spelled(converter.row_group_maxes(groups).ok()?)?,
    ])
}

fn chunks(files: &[ParquetFile], environment: &Environment) -> Arc<dyn FileSource> {
    let mut chunks = Vec::new();
    for file in files {
        let leaves = 0..file.declared.num_columns();
        let bounds = Vec::from_iter(leaves.map(|leaf| bounds(file, leaf, environment)));
        for (group_number, group) in file.footer.metadata().row_groups().iter().enumerate() {
            for ((leaf, own), bounds) in group.columns().iter().enumerate().zip(&bounds) {
                let bound = |end: usize| {
                    <&str>::at(&bounds.as_ref()?[end], group_number).map(str::to_owned)
                };
                chunks.push(Chunk {
                    file,
                    group_number,
                    group,
                    leaf,
                    own,
                    least: bound(0),
                    greatest: bound(1),
                });
            }
        }
    }
    Listing::of(&chunks)
        .text("file_name", |it| name_of(it.file))
        .number("row_group_id", |it| Some(it.group_number as i64))
        .number("row_group_num_rows", |it| Some(it.group.num_rows()))
        .number("row_group_num_columns", |it| Some(it.group.num_columns() as i64))
        .number("row_group_bytes", |it| Some(it.group.total_byte_size()))
        .number("column_id", |it| Some(it.leaf as i64))
        .number("file_offset", |it| Some(it.own.file_offset()))
        .number("num_values", |it| Some(it.own.num_values()))
        .text("path_in_schema", |it| Some(it.own.column_path().parts().join(", ")))
        .text("type", |it| Some(it.file.declared.column(it.leaf).physical_type().to_string()))
        .text("stats_min", |it| it.least.clone())
        .text("stats_max", |it| it.greatest.clone())
        .number("stats_null_count", |it| Some(it.own.statistics()?.null_count_opt()? as i64))
        .number(
            "stats_distinct_count",
            |it| Some(it.own.statistics()?.distinct_count_opt()? as i64),
        )
        .text("stats_min_value", |it| it.least.clone())
        .text("stats_max_value", |it| it.greatest.clone())
        // The library prints a level after the name, which no file has.
        .text("compression", |it| {
            it.own.compression().to_string().split('(').next().map(str::to_owned)
        })
        .text("encodings", |it| {
            Some(Vec::from_iter(it.own.encodings().map(|it| it.to_string())).join(", "))
        })
        .number("index_page_offset", |it| it.own.index_page_offset())
        .number("dictionary_page_offset", |it| it.own.dictionary_page_offset())
        .number("data_page_offset", |it| Some(it.own.data_page_offset()))
        .number("total_compressed_size", |it| Some(it.own.compressed_size()))
        .number("total_uncompressed_size", |it| Some(it.own.uncompressed_size()))
        .number("row_group_compressed_bytes", |it| Some(it.group.compressed_size()))
        .finish()
}
