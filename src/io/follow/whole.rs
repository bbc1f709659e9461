//! Files that can only be read from their start to their end: Parquet, Arrow's file form, and
//! anything compressed. Each is read when it appears, and again, past its known rows, if it grows.

use std::io::Read;
use std::sync::Arc;

use arrow::array::new_null_array;

use super::decoder::Decoder;
use super::packing::Packing;
use super::reading::Reading;
use crate::data::{Batch, Field, Type, same_name};
use crate::functions::cast::{OnFailure, cast};
use crate::functions::coercion::common_type;
use crate::io::growing::{GrowingFormat, Records, Stretch};
use crate::io::set::rounded_integer;
use crate::io::{ReadContext, read};
use crate::pipeline::{Iter, Run};
use crate::plan::ScanRequest;
use crate::storage::Input;
use crate::{Error, Result};

const BATCH_ROWS: usize = 8192;

pub(super) struct WholeFiles(pub Vec<Field>);

impl GrowingFormat for WholeFiles {
    fn fields(&self) -> &[Field] {
        &self.0
    }

    fn begin(self: Arc<Self>, head: &Stretch) -> Result<Option<(usize, Box<dyn Records>)>> {
        Err(Error::unsupported(
            "following a pipe that is compressed, UTF-16, Parquet or Arrow's file form",
        )
        .within(head.path))
    }
}

pub(super) type Rows = Box<dyn Iterator<Item = Result<Batch>> + Send>;

/// What the feed wants of a file.
pub(super) fn rows(path: &str, packing: Packing, reading: &Reading, run: &Run) -> Result<Rows> {
    match packing {
        Packing::Compressed if !reading.is_whole => decoded(path, reading, run),
        _ if reading.reader.is_some_and(|format| !format.is_read_by_file()) => {
            Err(Error::types("a change log must be JSON Lines in UTF-8").within(path))
        }
        _ => Ok(Box::new(matched_by_name(path, reading, run)?)),
    }
}

pub(super) fn unpacked(path: &str, context: ReadContext) -> Result<Box<dyn Read + Send>> {
    let ReadContext { storage, temp_dir, run, .. } = context;
    Input::open(storage, path)?.unpack(temp_dir, run, |input| input.reader(run))
}

/// As if it were a plain file that has ended.
fn decoded(path: &str, reading: &Reading, run: &Run) -> Result<Rows> {
    let mut text = Some(unpacked(path, reading.context(run))?);
    let mut decoder = Decoder::new(reading);
    let path = path.to_owned();
    let columns = reading.columns.clone();
    let mut next = move || {
        while let Some(rest) = text.as_mut().filter(|_| decoder.ready.is_empty()) {
            let mut bytes = Vec::new();
            rest.take(decoder.appetite() as u64)
                .read_to_end(&mut bytes)
                .map_err(|cause| Error::file(&path, cause))?;
            text.take_if(|_| bytes.is_empty());
            decoder.feed(&bytes, text.is_none(), &path, &columns)?;
        }
        Ok(decoder.ready.take(usize::MAX))
    };
    Ok(Box::new(std::iter::from_fn(move || next().transpose())))
}

fn matched_by_name(path: &str, reading: &Reading, run: &Run) -> Result<Iter<Batch>> {
    let environment = reading.environment;
    let input = Input::open(&reading.storage, path)?;
    let source = read(input, reading.reader, &reading.options, reading.context(run))?;
    let source = source.with_true_types(run)?;
    let mut columns = Vec::new();
    let mut supplies = Vec::new();
    for Field { name, ty } in reading.columns.iter().map(|&column| &reading.format.fields()[column])
    {
        let own = source.fields().iter().position(|own| same_name(&own.name, name));
        let own = own
            .filter(|&own| !source.is_untyped(own))
            .map(|own| (own, source.fields()[own].ty.clone()));
        if let Some((_, own)) =
            own.as_ref().filter(|(_, own)| common_type(own, ty).as_ref() != Some(ty))
        {
            return Err(Error::types(format!(
                "column `{name}` is {own}, but {ty} in the first file"
            ))
            .within(path));
        }
        supplies.push((own.as_ref().map(|(_, own)| (columns.len(), own.clone())), ty.clone()));
        columns.extend(own.map(|(own, _)| own));
    }
    let output = (0..columns.len()).collect();
    let request = ScanRequest {
        columns,
        filters: Vec::new(),
        output,
        limit: None,
        batch_rows: BATCH_ROWS,
        pass: None,
    };
    let path = path.to_owned();
    let conform = move |batch: Batch| {
        let column = |(own, ty): &(Option<(usize, Type)>, Type)| match own {
            Some((place, own)) => {
                let values = &batch.columns[*place];
                match rounded_integer(values, own, ty) {
                    Some(integer) => Err(Error::types(format!(
                        "{integer} would be rounded, since its column is {ty} in the first file"
                    ))
                    .within(&path)),
                    None => cast(values, own, ty, OnFailure::Error, &environment),
                }
            }
            None => Ok(new_null_array(&ty.storage(), batch.rows)),
        };
        Ok(Some(Batch::new(supplies.iter().map(column).collect::<Result<_>>()?, batch.rows)))
    };
    Ok(source.scan(request).step(conform).into_iter_in(run))
}
