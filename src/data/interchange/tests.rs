//! Every Arrow layout against the values that it should import as, and the way back.

use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::cast;
use arrow::datatypes::{self, *};

use super::{export_batch, export_schema, import_array, import_type, shared};
use crate::Result;
use crate::data::{
    Batch, Field, FineInterval, Foreign, Interval, Type, array_of, list_array, pack_wide,
    struct_array,
};

/// An Arrow array of three rows, with the type and the values that it has inside the engine.
pub(crate) struct Sample {
    pub arrow: ArrayRef,
    ty: Type,
    stored: ArrayRef,
}

fn around_null<T>(first: T, last: T) -> [Option<T>; 3] {
    [Some(first), None, Some(last)]
}

fn primitives<T: ArrowPrimitiveType>(first: T::Native, last: T::Native) -> PrimitiveArray<T> {
    around_null(first, last).into_iter().collect()
}

fn field_of(name: &str, array: &dyn Array) -> FieldRef {
    Arc::new(datatypes::Field::new(name, array.data_type().clone(), true))
}

/// A sample of each Arrow type that can be imported.
pub(crate) fn samples() -> Vec<Sample> {
    use DataType as D;
    let mut samples = Vec::new();
    let mut add = |source: &dyn Array, layouts: &[DataType], ty: Type, stored: ArrayRef| {
        for layout in [source.data_type()].into_iter().chain(layouts) {
            let arrow = cast(source, layout).unwrap();
            let ty = ty.clone();
            let stored = stored.clone();
            samples.push(Sample { arrow, ty, stored });
        }
    };
    let ints = |first: i64, last: i64| array_of(around_null(first, last));
    let wide = |first: i128, last: i128| array_of(around_null(first, last));
    let dictionary = |values| D::Dictionary(Box::new(D::Int8), Box::new(values));

    add(&NullArray::new(3), &[], Type::Null, array_of([None::<i64>; 3]));
    let booleans = array_of(around_null(true, false));
    add(&booleans, &[], Type::Boolean, booleans.clone());
    add(&primitives::<Int8Type>(-128, 127), &[], Type::TinyInt, ints(-128, 127));
    add(&primitives::<Int16Type>(-300, 7), &[], Type::SmallInt, ints(-300, 7));
    add(&primitives::<Int32Type>(-1, 7), &[dictionary(D::Int32)], Type::Integer, ints(-1, 7));
    add(&ints(i64::MIN, i64::MAX), &[], Type::BigInt, ints(i64::MIN, i64::MAX));
    add(&primitives::<UInt8Type>(0, 255), &[], Type::UTinyInt, ints(0, 255));
    add(&primitives::<UInt16Type>(0, 65_535), &[], Type::USmallInt, ints(0, 65_535));
    add(&primitives::<UInt32Type>(0, 1 << 31), &[], Type::UInteger, ints(0, 1 << 31));
    add(&primitives::<UInt64Type>(0, 1 << 63), &[], Type::UBigInt, wide(0, 1 << 63));
    let floats = array_of(around_null(0.5, f64::INFINITY));
    add(&primitives::<Float32Type>(0.5, f32::INFINITY), &[D::Float16], Type::Float, floats.clone());
    add(&floats, &[], Type::Double, floats.clone());

    let decimals = |precision, scale| {
        primitives::<Decimal128Type>(-999, 5).with_data_type(D::Decimal128(precision, scale))
    };
    let widths = [D::Decimal32(3, 1), D::Decimal64(3, 1), D::Decimal256(3, 1)];
    add(&decimals(3, 1), &widths, Type::decimal(3, 1), wide(-999, 5));
    add(&decimals(38, 0), &[D::Decimal256(38, 0)], Type::decimal(38, 0), wide(-999, 5));
    let huge = i256::from_i128(i128::MAX) * i256::from(-1_000);
    let widest = primitives::<Decimal256Type>(huge, i256::ONE).with_data_type(D::Decimal256(60, 2));
    let ty = Type::Foreign(Foreign::WideDecimal { precision: 60, scale: 2 });
    add(&widest, &[], ty, array_of(around_null(pack_wide(huge), pack_wide(i256::ONE))));
    add(&decimals(3, -2), &[], Type::decimal(5, 0), wide(-99_900, 500));

    let text = array_of(around_null("twelve bytes", "longer than an inline view, déjà"));
    let run_ends = Arc::new(datatypes::Field::new("run_ends", D::Int16, false));
    let runs = D::RunEndEncoded(run_ends, datatypes::Field::new("values", D::Utf8, true).into());
    let plain = cast(&text, &D::Utf8).unwrap();
    add(&plain, &[D::LargeUtf8, D::Utf8View, dictionary(D::Utf8), runs], Type::Varchar, text);
    let bytes = around_null(&b"\xff\0"[..], b"ab");
    let binaries = [D::LargeBinary, D::BinaryView, D::FixedSizeBinary(2)];
    add(&BinaryArray::from_iter(bytes), &binaries, Type::Blob, array_of(bytes));

    add(&primitives::<Date32Type>(-1, 20_000), &[D::Date64], Type::Date, ints(-1, 20_000));
    let units = [TimeUnit::Millisecond, TimeUnit::Microsecond];
    let times = [D::Time32(units[0]), D::Time64(units[1])];
    add(&primitives::<Time32SecondType>(0, 61), &times, Type::Time, ints(0, 61_000_000));
    let seconds = primitives::<TimestampSecondType>(-1, 2);
    let micros = ints(-1_000_000, 2_000_000);
    add(&seconds, &units.map(|unit| D::Timestamp(unit, None)), Type::Timestamp, micros.clone());
    add(&seconds.with_timezone("+02:00"), &[], Type::TimestampTz, micros);

    let nanos = primitives::<TimestampNanosecondType>(-1, i64::MAX - 1);
    let foreign = Type::Foreign;
    let held = || wide(-1, (i64::MAX - 1).into());
    add(&nanos, &[], foreign(Foreign::TimestampNs), held());
    add(
        &nanos.reinterpret_cast::<DurationNanosecondType>(),
        &[],
        foreign(Foreign::IntervalNs),
        held(),
    );
    add(&nanos.with_timezone("+02:00"), &[], foreign(Foreign::TimestampTzNs), held());
    add(&primitives::<Time64NanosecondType>(0, 1), &[], foreign(Foreign::TimeNs), wide(0, 1));

    let span = |months, days, micros| {
        array_of(around_null(Interval::default(), Interval { months, days, micros }))
    };
    let durations = primitives::<DurationSecondType>(0, -2);
    add(&durations, &units.map(D::Duration), foreign(Foreign::IntervalNs), wide(0, -2_000_000_000));
    add(&primitives::<IntervalYearMonthType>(0, 14), &[], Type::Interval, span(14, 0, 0));
    let days = primitives::<IntervalDayTimeType>(Default::default(), IntervalDayTime::new(1, 2));
    add(&days, &[], Type::Interval, span(0, 1, 2_000));
    let all = IntervalMonthDayNano::new(1, 2, -3_001);
    let all = primitives::<IntervalMonthDayNanoType>(Default::default(), all);
    let fine = |months, days, nanos| FineInterval { months, days, nanos };
    let held = FineInterval::array_of(around_null(fine(0, 0, 0), fine(1, 2, -3_001)).into_iter());
    add(&all, &[], foreign(Foreign::CalendarIntervalNs), held);

    let nulls = || Some(NullBuffer::from(vec![true, false, true]));
    let offsets = || OffsetBuffer::<i32>::from_lengths([2, 2, 2]);
    let narrow = shared(Int32Array::from_iter(0..6));
    let stored = array_of((0..6_i64).map(Some));
    let item = field_of("item", &narrow);
    let lists = ListArray::new(item.clone(), offsets(), narrow.clone(), nulls());
    let kinds = [D::LargeList, D::ListView, D::LargeListView, |item| D::FixedSizeList(item, 2)];
    let kinds = kinds.map(|kind| kind(item.clone()));
    let stored_lists = list_array(offsets(), stored.clone(), nulls());
    add(&lists, &kinds, Type::list(Type::Integer), stored_lists.clone());

    let members = Fields::from([field_of("a", &lists), field_of("b", &floats)]);
    let structs = StructArray::new(members, vec![shared(lists), floats.clone()], nulls());
    let fields = [Field::new("a", Type::list(Type::Integer)), Field::new("b", Type::Double)];
    add(
        &structs,
        &[],
        Type::Struct(fields.into()),
        struct_array(vec![stored_lists, floats], nulls()),
    );

    let empty = StructArray::new_empty_fields(3, nulls());
    add(&empty, &[], foreign(Foreign::EmptyStruct), array_of(around_null(true, true)));

    let numbers = ints(7, 8);
    let words = array_of([Some("a"), Some("b"), Some("c")]);
    let variants: UnionFields =
        [(5, field_of("n", &numbers)), (2, field_of("s", &words))].into_iter().collect();
    let members = [Field::new("n", Type::BigInt), Field::new("s", Type::Varchar)];
    let tags = ints(0, 1);
    let used = array_of([Some(7_i64), None, None]);
    let held = struct_array(vec![tags, used, array_of([None, None, Some("c")])], nulls());
    for places in [None, Some(vec![0, 1, 2].into())] {
        let children = vec![numbers.clone(), words.clone()];
        let unions = UnionArray::try_new(variants.clone(), vec![5, 5, 2].into(), places, children);
        add(&unions.unwrap(), &[], foreign(Foreign::Union(members.clone().into())), held.clone());
    }

    let key = Arc::new(datatypes::Field::new("k", D::Int32, false));
    let entries = StructArray::from(vec![(key, narrow.clone()), (field_of("v", &narrow), narrow)]);
    let entry = Arc::new(datatypes::Field::new("entries", entries.data_type().clone(), false));
    let map = Type::map(Type::Integer, Type::Integer);
    let pairs = list_array(offsets(), struct_array(vec![stored.clone(), stored], None), nulls());
    add(&MapArray::new(entry, offsets(), entries, nulls(), false), &[], map, pairs);
    samples
}

fn import(array: impl Array + 'static) -> Result<ArrayRef> {
    let ty = import_type(&field_of("x", &array))?;
    import_array(&shared(array), &ty)
}

#[test]
fn every_layout_imports_whole_and_sliced() {
    for Sample { arrow, ty, stored } in samples() {
        assert_eq!(import_type(&field_of("x", &arrow)).unwrap(), ty);
        for (offset, length) in [(0, 3), (1, 2), (2, 1), (0, 1), (3, 0)] {
            let imported = import_array(&arrow.slice(offset, length), &ty).unwrap();
            imported.to_data().validate_full().unwrap();
            assert_eq!(imported.data_type(), &ty.storage());
            assert_eq!(&imported, &stored.slice(offset, length), "{}", arrow.data_type());
        }
    }
}

#[test]
fn export_then_import_changes_nothing() {
    let mut cases: Vec<_> = samples().into_iter().map(|s| (s.ty, s.stored)).collect();
    cases.push((Type::Foreign(Foreign::Uuid), array_of(around_null(vec![0; 16], vec![0xab; 16]))));
    let huge = array_of(around_null(10_i128.pow(38) - 1, -1));
    let row = Type::Struct([Field::new("", Type::HugeInt), Field::new("", Type::HugeInt)].into());
    cases.push((row, struct_array(vec![huge.clone(), huge], None)));
    for (ty, stored) in cases {
        let fields = [Field::new("x", ty.clone())];
        let batch = Batch::new(vec![stored], 3);
        let schema = export_schema(&fields, "UTC");
        let batch = batch.slice(1, 2);
        let exported = export_batch(&batch, &fields, &schema).unwrap();
        assert_eq!(import_type(schema.field(0)).unwrap(), ty);
        assert_eq!(&import_array(exported.column(0), &ty).unwrap(), &batch.columns[0]);
    }
}

#[test]
fn a_batch_without_columns_keeps_its_rows() {
    let exported = export_batch(&Batch::new(vec![], 7), &[], &export_schema(&[], "UTC")).unwrap();
    assert_eq!(exported.num_rows(), 7);
}

#[test]
fn text_of_every_length_becomes_views_over_the_same_bytes() {
    let values: Vec<String> = (0..40).chain((0..40).rev()).map(|n| "x".repeat(n)).collect();
    let text = StringArray::from_iter_values(&values);
    let imported = import(text.clone()).unwrap();
    assert_eq!(imported.as_string_view().views().len(), values.len());
    assert_eq!(imported.as_string_view().data_buffers()[0].as_ptr(), text.values().as_ptr());
    imported.to_data().validate_full().unwrap();
    assert_eq!(&imported, &array_of(values.into_iter().map(Some)));
}

#[test]
fn values_that_cannot_be_held_are_refused() {
    let cause = |result: Result<ArrayRef>| result.unwrap_err().message().to_owned();
    assert!(cause(import(TimestampSecondArray::from(vec![i64::MAX]))).contains("out of range"));
    assert!(cause(import(Date64Array::from(vec![1]))).contains("whole day"));
    assert!(cause(import(Time32SecondArray::from(vec![-1]))).contains("outside the day"));
    let decimals = Decimal128Array::from(vec![1_000]).with_data_type(DataType::Decimal128(3, 1));
    assert!(cause(import(decimals)).contains("too many digits"));

    let fields = [Field::new("x", Type::Interval)];
    let long = array_of([Some(Interval { micros: i64::MAX, ..Interval::default() })]);
    let exported =
        export_batch(&Batch::new(vec![long], 1), &fields, &export_schema(&fields, "UTC"));
    assert!(exported.unwrap_err().message().contains("too long"));
}

#[test]
fn a_misfit_that_no_row_shows_is_ignored() {
    let expected = array_of([None, Some(2_000_000_i64)]);
    let nulls = Some(NullBuffer::from(vec![false, true]));
    let seconds = TimestampSecondArray::new(vec![i64::MAX, 2].into(), nulls);
    assert_eq!(&import(seconds).unwrap(), &expected);
    let values = shared(TimestampSecondArray::from(vec![i64::MAX, 2]));
    let keys = Int8Array::from(vec![None, Some(1)]);
    assert_eq!(&import(DictionaryArray::new(keys, values)).unwrap(), &expected);
}

#[test]
fn what_a_null_struct_hides_is_not_checked() {
    let texts = array_of([Some("1"), Some("")]);
    let nulls = NullBuffer::from(vec![true, false]);
    let structs = shared(StructArray::new(
        Fields::from([field_of("j", &texts)]),
        vec![texts.clone()],
        Some(nulls.clone()),
    ));
    let ty = Type::Struct([Field::new("j", Type::Json)].into());
    assert_eq!(&import_array(&structs, &ty).unwrap(), &struct_array(vec![texts], Some(nulls)));
}

#[test]
fn a_few_bytes_cannot_stand_for_more_values_than_memory_holds() {
    let ends = Int64Array::from(vec![1_i64 << 40]);
    let values = Int64Array::from(vec![1_i64]);
    let runs = RunArray::<Int64Type>::try_new(&ends, &values).unwrap();
    for outcome in [import(runs), import(NullArray::new(1 << 40))] {
        assert!(outcome.unwrap_err().message().contains("268,435,456 values"));
    }
}
