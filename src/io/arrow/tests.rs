//! Reads back what Arrow's own writers wrote: whole, cut short and damaged.

use std::io::{Cursor, Write};
use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{Int8Type, Schema};
use arrow::ipc::CompressionType;
use arrow::ipc::writer::{DictionaryHandling, FileWriter, IpcWriteOptions, StreamWriter};

use super::message::is_arrow;
use super::writer::IpcEncoder;
use super::{IpcFile, IpcStream};
use crate::data::interchange::tests::samples;
use crate::data::interchange::{import_array, import_type};
use crate::data::list_array;
use crate::storage::StoredFile;
use crate::{Error, ErrorKind, Result};

const CODECS: [Option<CompressionType>; 3] =
    [None, Some(CompressionType::LZ4_FRAME), Some(CompressionType::ZSTD)];

fn batch_of(columns: impl IntoIterator<Item = ArrayRef>) -> RecordBatch {
    let named = columns.into_iter().enumerate().map(|(i, column)| (format!("c{i}"), column, true));
    RecordBatch::try_from_iter_with_nullable(named).unwrap()
}

fn text_batch(values: &[&str]) -> RecordBatch {
    batch_of([Arc::new(StringArray::from(values.to_vec())) as ArrayRef])
}

fn compressed(codec: Option<CompressionType>) -> IpcWriteOptions {
    IpcWriteOptions::default().try_with_compression(codec).unwrap()
}

fn stream_form(batches: &[RecordBatch], options: IpcWriteOptions) -> Vec<u8> {
    let schema = batches[0].schema();
    let mut writer = StreamWriter::try_new_with_options(Vec::new(), &schema, options).unwrap();
    batches.iter().for_each(|batch| writer.write(batch).unwrap());
    writer.into_inner().unwrap()
}

fn file_form(batches: &[RecordBatch], options: IpcWriteOptions) -> Vec<u8> {
    let schema = batches[0].schema();
    let mut writer = FileWriter::try_new_with_options(Vec::new(), &schema, options).unwrap();
    batches.iter().for_each(|batch| writer.write(batch).unwrap());
    writer.into_inner().unwrap()
}

fn both_forms(batches: &[RecordBatch], options: IpcWriteOptions) -> [Vec<u8>; 2] {
    [stream_form(batches, options.clone()), file_form(batches, options)]
}

fn open(bytes: &[u8]) -> Result<IpcFile> {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(bytes).unwrap();
    IpcFile::open(StoredFile::new(file).unwrap().into(), "t.arrow")
}

/// The columns of each batch, read from the last batch to the first.
fn read_file(bytes: &[u8]) -> Result<Vec<Vec<ArrayRef>>> {
    let file = open(bytes)?;
    let mut batches = Vec::new();
    for index in (0..file.batch_count()).rev() {
        let batch = file.batch(index)?;
        let columns = (0..file.schema().fields().len()).map(|column| batch.column(column));
        batches.insert(0, columns.collect::<Result<_>>()?);
    }
    Ok(batches)
}

/// As from a pipe, where the file form is first copied to a file.
fn read_pipe(bytes: &[u8]) -> Result<Vec<Vec<ArrayRef>>> {
    if bytes.starts_with(b"ARROW1") {
        return read_file(bytes);
    }
    let stream = IpcStream::open(Box::new(Cursor::new(bytes.to_vec())), "t.arrow")?;
    stream.map(|batch| Ok(batch?.columns().to_vec())).collect()
}

fn assert_reads_as(bytes: &[u8], batches: &[RecordBatch]) {
    let expected: Vec<_> = batches.iter().map(|batch| batch.columns().to_vec()).collect();
    assert!(is_arrow(bytes));
    assert_eq!(read_file(bytes).unwrap(), expected);
    assert_eq!(read_pipe(bytes).unwrap(), expected);
}

#[test]
fn every_type_reads_back_in_every_form_and_compression() {
    let all = batch_of(samples().into_iter().map(|sample| sample.arrow));
    let batches = [all.clone(), all.slice(0, 0), all.slice(1, 2)];
    for bytes in CODECS.into_iter().flat_map(|codec| both_forms(&batches, compressed(codec))) {
        assert_reads_as(&bytes, &batches);
        let file = open(&bytes).unwrap();
        assert_eq!((file.schema(), file.estimated_rows()), (&all.schema(), 5));
    }
}

#[test]
fn dictionaries_grow_and_are_replaced() {
    let batch = |keys: &[i8], values: &[&str]| {
        let values = text_batch(values).column(0).clone();
        batch_of([Arc::new(DictionaryArray::<Int8Type>::new(keys.to_vec().into(), values)) as _])
    };
    let batches = [
        batch(&[0, 0], &["a"]),
        batch(&[1, 0], &["a", "b"]),
        batch(&[0, 1], &["x", "y"]),
        batch(&[2, 0], &["x", "y", "z"]),
    ];
    let deltas = IpcWriteOptions::default().with_dictionary_handling(DictionaryHandling::Delta);
    assert_reads_as(&stream_form(&batches, deltas.clone()), &batches);
    assert_reads_as(&stream_form(&batches, compressed(None)), &batches);
    assert_reads_as(&file_form(&batches[..2], deltas), &batches[..2]);
}

#[test]
fn reading_and_writing_stop_at_the_same_depth() {
    let nested = |leaf: &ArrayRef, depth| {
        let in_a_list = |inner, _| list_array(OffsetBuffer::from_lengths([1]), inner, None);
        [batch_of([(0..depth).fold(leaf.clone(), in_a_list)])]
    };
    let number: ArrayRef = Arc::new(Int64Array::from(vec![7]));
    let dictionary: ArrayRef = Arc::new(DictionaryArray::<Int8Type>::from_iter(["a"]));
    for (leaf, limit) in [(number, 60), (dictionary, 59)] {
        let deepest = nested(&leaf, limit);
        assert!(IpcEncoder::new(deepest[0].schema()).is_ok());
        for bytes in both_forms(&deepest, compressed(None)) {
            assert_reads_as(&bytes, &deepest);
        }

        let too_deep = nested(&leaf, limit + 1);
        let refusal = IpcEncoder::new(too_deep[0].schema()).err().unwrap();
        assert_eq!(refusal.downcast::<Error>().unwrap().kind(), ErrorKind::Limit);
        for bytes in both_forms(&too_deep, compressed(None)) {
            for read in [read_file, read_pipe] {
                let error = read(&bytes).unwrap_err();
                assert_eq!(error.kind(), ErrorKind::Limit);
                assert!(error.message().starts_with("t.arrow: a type can be nested at most 60"));
            }
        }
    }
}

#[test]
fn a_batch_without_columns_has_rows() {
    let options = RecordBatchOptions::new().with_row_count(Some(4));
    let batch = RecordBatch::try_new_with_options(Schema::empty().into(), vec![], &options);
    for bytes in both_forms(&[batch.unwrap()], compressed(None)) {
        assert_eq!(open(&bytes).unwrap().batch(0).unwrap().rows(), 4);
    }
}

#[test]
fn streams_end_to_end_read_as_one_if_their_columns_agree() {
    let batches = [text_batch(&["a"]), text_batch(&["b"])];
    let [first, second] = batches.clone().map(|batch| stream_form(&[batch], compressed(None)));
    assert_reads_as(&[&first[..], &second].concat(), &batches);
    let other = stream_form(&[batch_of([Arc::new(NullArray::new(1)) as _])], compressed(None));
    for (tail, cause) in [(&other[..], "other columns"), (&[0; 16], "more bytes follow")] {
        for read in [read_file, read_pipe] {
            assert!(read(&[&first, tail].concat()).unwrap_err().message().contains(cause));
        }
    }
}

#[test]
fn damage_to_one_column_is_named_and_leaves_the_others_readable() {
    let plain = StringArray::from(vec!["QQ", "é"]);
    let views = StringViewArray::from(vec!["QQ"; 2]);
    let numbers: ArrayRef = Arc::new(Int64Array::from(vec![1, 2]));
    let batch = batch_of([Arc::new(plain) as _, numbers.clone(), Arc::new(views) as _]);
    let mut bytes = file_form(&[batch], compressed(None));
    while let Some(at) = memchr::memmem::find(&bytes, b"QQ") {
        bytes[at] = 0xff;
    }
    let batch = open(&bytes).unwrap().batch(0).unwrap();
    assert_eq!(&batch.column(1).unwrap(), &numbers);
    for index in [0, 2] {
        let start = format!("t.arrow: batch 1, column `c{index}`: damaged Arrow data");
        assert!(batch.column(index).unwrap_err().message().starts_with(&start));
    }
}

#[test]
fn input_cut_inside_a_message_is_an_error() {
    let batches = [text_batch(&["one", "two"]), text_batch(&["three"])];
    let [stream, file] = both_forms(&batches, compressed(None));
    for read in [read_file, read_pipe] {
        assert!((0..file.len()).all(|length| read(&file[..length]).is_err()));
        // The format lets a stream stop after any whole message.
        let readable = (0..stream.len()).filter_map(|length| read(&stream[..length]).ok());
        assert_eq!(readable.map(|batches| batches.len()).collect::<Vec<_>>(), [0, 1, 2]);
    }
}

#[test]
fn a_header_that_claims_gigabytes_is_an_error() {
    let bytes = [[0xff; 4], i32::MAX.to_le_bytes(), [1; 4]].concat();
    for read in [read_file, read_pipe] {
        assert!(read(&bytes).unwrap_err().message().contains("ends too early"));
        assert!(read(b"a,b\n1,2\n").unwrap_err().message().contains("not an Arrow"));
    }
}

#[test]
fn no_damaged_byte_loses_rows_silently() {
    let batches = [text_batch(&["one", "two"]), text_batch(&["three"])];
    for intact in both_forms(&batches, compressed(None)) {
        for (at, byte) in (0..intact.len()).flat_map(|at| [0, 1, 0x7f].map(|byte| (at, byte))) {
            let mut bytes = intact.clone();
            bytes[at] = byte;
            let Ok(read) = read_file(&bytes) else { continue };
            let rows: Vec<usize> = read.iter().map(|columns| columns[0].len()).collect();
            assert_eq!(rows, [2, 1], "byte {at} set to {byte}");
        }
    }
}

#[test]
fn random_damage_gives_an_error_or_valid_arrays() {
    let mut random = fastrand::Rng::with_seed(7);
    for (sample, codec) in samples().iter().flat_map(|sample| CODECS.map(|codec| (sample, codec))) {
        let long = arrow::compute::concat(&[sample.arrow.as_ref(); 30]).unwrap();
        for intact in both_forms(&[batch_of([long])], compressed(codec)) {
            for _ in 0..20 {
                let mut bytes = intact.clone();
                for _ in 0..random.usize(1..4) {
                    bytes[random.usize(..intact.len())] =
                        [0, 0x7f, 0xff, random.u8(..)][random.usize(..4)];
                }
                match [read_file, read_pipe][random.usize(..2)](&bytes) {
                    Ok(batches) => batches.iter().flatten().for_each(assert_usable),
                    Err(error) => assert_eq!(error.kind(), ErrorKind::File, "{error}"),
                }
            }
        }
    }
}

fn assert_usable(array: &ArrayRef) {
    array.to_data().validate_full().unwrap();
    let field = arrow::datatypes::Field::new("", array.data_type().clone(), true);
    if let Ok(imported) = import_type(&field).and_then(|ty| import_array(array, &ty)) {
        assert_eq!(imported.len(), array.len());
    }
}
