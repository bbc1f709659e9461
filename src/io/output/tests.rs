//! The exact text of each format, for the values that are easy to get wrong.

use std::io::ErrorKind;
use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::DataType;
use arrow::ipc::reader::StreamReader;

use super::{Format, Writer};
use crate::data::interchange::tests::samples;
use crate::data::interchange::{export_batch, export_schema};
use crate::data::{Batch, Field, Type, array_of, list_array, struct_array};

fn batch_of(columns: &[(&str, ArrayRef)]) -> RecordBatch {
    RecordBatch::try_from_iter(columns.iter().cloned()).unwrap()
}

fn bytes(format: Format, batches: &[RecordBatch]) -> Vec<u8> {
    let mut writer = Writer::new(Vec::new(), format, batches[0].schema()).unwrap();
    batches.iter().for_each(|batch| writer.write(batch).unwrap());
    writer.finish().unwrap()
}

fn text(format: Format, batch: &RecordBatch) -> String {
    String::from_utf8(bytes(format, std::slice::from_ref(batch))).unwrap()
}

fn awkward_text() -> RecordBatch {
    let values = [None, Some(""), Some("a,b"), Some("\"q\"\t\\"), Some("x\ny\u{1b}"), Some("é")];
    batch_of(&[("n", array_of((1..7_i64).map(Some))), ("a,b", array_of(values))])
}

#[test]
fn csv_and_tsv_quote_only_what_needs_it() {
    let csv = "n,\"a,b\"\n1,\n2,\"\"\n3,\"a,b\"\n4,\"\"\"q\"\"\t\\\"\n5,\"x\ny\u{1b}\"\n6,é\n";
    assert_eq!(text(Format::Csv, &awkward_text()), csv);
    let tsv = "n\ta,b\n3\ta,b\n4\t\"\"\"q\"\"\t\\\"\n";
    assert_eq!(text(Format::Tsv, &awkward_text().slice(2, 2)), tsv);
}

#[test]
fn json_escapes_strings() {
    let lines = [r#"{"n":4,"a,b":"\"q\"\t\\"}"#, r#"{"n":5,"a,b":"x\ny\u001b"}"#, ""];
    assert_eq!(text(Format::Jsonl, &awkward_text().slice(3, 2)), lines.join("\n"));
}

#[test]
fn json_is_one_array_over_all_batches() {
    let batch = awkward_text();
    let json = bytes(Format::Json, &[batch.slice(0, 0), batch.slice(0, 1), batch.slice(1, 1)]);
    assert_eq!(json, b"[{\"n\":1,\"a,b\":null},\n{\"n\":2,\"a,b\":\"\"}]\n");
}

#[test]
fn json_has_numbers_nesting_and_unique_keys() {
    let floats = array_of([Some(1e20), Some(f64::NAN), Some(f64::NEG_INFINITY), None]);
    let floats = list_array(OffsetBuffer::from_lengths([4]), floats, None);
    let pair = struct_array(vec![array_of([Some(1_i64)]), array_of([Some(true)])], None);
    let pair_type =
        |a, b| Type::Struct([Field::new(a, Type::Date), Field::new(b, Type::Boolean)].into());
    let (fields, columns): (Vec<_>, _) = [
        (Field::new("x", Type::HugeInt), array_of([Some(10_i128.pow(20))])),
        (Field::new("x", Type::decimal(2, 2)), array_of([Some(-50_i128)])),
        (Field::new("f", Type::list(Type::Double)), floats),
        (Field::new("s", pair_type("d", "b")), pair.clone()),
        (Field::new("r", pair_type("", "")), pair),
    ]
    .into_iter()
    .unzip();
    let batch = export_batch(&Batch::new(columns, 1), &fields, &export_schema(&fields, "UTC"));
    let expected = concat!(
        r#"{"x":100000000000000000000,"x_1":-0.50,"f":[1e+20,"NaN","-Infinity",null],"#,
        r#""s":{"d":"1970-01-02","b":true},"r":["1970-01-02",true]}"#
    );
    assert_eq!(text(Format::Jsonl, &batch.unwrap()).trim_end(), expected);
}

#[test]
fn markdown_shows_markup_as_text() {
    let cells = array_of([Some("<b>|*x*\n"), Some("_a_b"), None]);
    let batch = batch_of(&[("unit_price", array_of([Some(1.5); 3])), ("a|b", cells)]);
    let lines = [
        r"| unit_price | a\|b |",
        r"| ---: | --- |",
        r"| 1.5 | \<b\>\|\*x\*\\n |",
        r"| 1.5 | \_a_b |",
        r"| 1.5 | *NULL* |",
    ];
    assert_eq!(text(Format::Markdown, &batch).lines().collect::<Vec<_>>(), lines);
}

#[test]
fn a_result_without_rows_is_still_well_formed() {
    let finish = |format| Writer::new(Vec::new(), format, awkward_text().schema())?.finish();
    assert_eq!(finish(Format::Csv).unwrap(), b"n,\"a,b\"\n");
    assert_eq!(finish(Format::Json).unwrap(), b"[]\n");
    assert_eq!(finish(Format::Jsonl).unwrap(), b"");
    let stream = finish(Format::Arrow).unwrap();
    let reader = StreamReader::try_new(&stream[..], None).unwrap();
    assert_eq!((reader.schema(), reader.count()), (awkward_text().schema(), 0));
}

#[test]
fn instants_are_spelled_in_the_zone_of_their_type() {
    for (zone, time) in [("Asia/Kolkata", "05:30:00+05:30"), ("+02:00", "02:00:00+02")] {
        let instants = Arc::new(TimestampSecondArray::from(vec![0]).with_timezone(zone));
        assert_eq!(
            text(Format::Csv, &batch_of(&[("t", instants)])),
            format!("t\n1970-01-01 {time}\n")
        );
    }
}

#[test]
fn every_arrow_layout_can_be_written() {
    let batch =
        batch_of(&samples().into_iter().map(|sample| ("c", sample.arrow)).collect::<Vec<_>>());
    for (format, lines) in [(Format::Csv, 4), (Format::Jsonl, 3), (Format::Markdown, 5)] {
        assert_eq!(text(format, &batch).lines().count(), lines);
    }
    let batches = [batch.clone(), batch.slice(1, 2)];
    let stream = bytes(Format::Arrow, &batches);
    let read = StreamReader::try_new(&stream[..], None).unwrap().map(Result::unwrap);
    assert_eq!(read.collect::<Vec<_>>(), batches);
}

#[test]
fn arrow_output_leaves_out_text_that_no_row_has() {
    let text = array_of([Some("a value that is in the result"), Some("a value that was left out")]);
    let batch = batch_of(&[("t", text.clone()), ("s", struct_array(vec![text], None))]);
    let stream = bytes(Format::Arrow, &[batch.slice(0, 1)]);
    let has = |text: &[u8]| memchr::memmem::find(&stream, text).is_some();
    assert!(has(b"in the result") && !has(b"left out"));
}

#[test]
fn a_closed_pipe_and_a_wrong_batch_can_be_told_apart() {
    let batch = awkward_text();
    let other = new_null_array(&DataType::Date32, 1);
    for &format in Format::ALL {
        let (_, pipe) = std::io::pipe().unwrap();
        let mut writer = Writer::new(pipe, format, batch.schema()).unwrap();
        assert_eq!(writer.write(&batch).unwrap_err().kind(), ErrorKind::BrokenPipe);
        for wrong in
            [batch.project(&[0]).unwrap(), batch_of(&[("a", other.clone()), ("b", other.clone())])]
        {
            assert_eq!(writer.write(&wrong).unwrap_err().kind(), ErrorKind::InvalidInput);
        }
    }
}

#[test]
fn formats_parse_from_their_names() {
    assert!(Format::ALL.iter().all(|format| format.to_string().parse().ok() == Some(*format)));
    assert_eq!("markdwn".parse::<Format>().unwrap_err().hint(), Some("did you mean `markdown`?"));
}
