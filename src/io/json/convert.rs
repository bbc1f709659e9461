//! Builds columns from the values of a chunk, a level at a time.
//!
//! Every row of a column is checked against its form, so whether a value fits never depends on the
//! query's filters.

use std::ops::Range;

use arrow::array::{ArrayRef, NullBufferBuilder, new_null_array};
use arrow::buffer::OffsetBuffer;

use super::chunk::{Chunk, Value};
use super::inference::Inference;
use super::keys::Matcher;
use super::misfit::{Cause, Misfit};
use super::schema::{Form, Object, Schema};
use super::shape::huge_integer;
use super::tape::Kind;
use crate::data::{Foreign, Storable, Type, list_array, struct_array};
use crate::functions::Environment;
use crate::functions::cast::{OnFailure, cast};
use crate::io::field::{self, InNanos, Parse};

/// Converting tells only the first misfit, so they are sought among this many rows at a time.
const MISFIT_SEARCH_ROWS: usize = 64;

/// The most fields of the structs at one place in a chunk, unless it has as many bytes. A missing
/// key takes no room in the text, but as much as any other in a struct.
const MOST_STRUCT_CELLS: usize = 1 << 26;

/// The token of a value, or `None` where its key is missing.
type Cell = Option<u32>;

#[derive(Clone, Copy)]
pub(super) struct Converter<'a> {
    pub chunk: &'a Chunk,
    pub environment: &'a Environment,
    pub inference: &'a Inference,
}

fn is_string(kind: Kind) -> bool {
    matches!(kind, Kind::PlainString | Kind::EscapedString)
}

impl<'a> Converter<'a> {
    /// For each column of the table, its cells in `rows` if it is one of the `wanted`.
    pub fn cells(
        self,
        schema: &Schema,
        rows: Range<usize>,
        wanted: &[usize],
    ) -> Result<Vec<Vec<Cell>>, Misfit> {
        let records: Vec<Cell> = rows.map(|row| Some(self.chunk.record(row).index)).collect();
        if !schema.has_records {
            return Ok(vec![records]);
        }
        self.members(&schema.columns, &records, wanted.iter().copied())
    }

    /// The rows that have a value which does not fit the type that its key was given.
    pub fn misfit_rows(self, schema: &Schema) -> Vec<usize> {
        let has_misfit = |rows: Range<usize>| {
            schema.declared.iter().any(|&column| {
                let key = schema.columns.keys.name(column);
                let ignores_case = self.inference.ignores_case_of_keys;
                let is_the_key =
                    |own: &str| own == key || ignores_case && own.eq_ignore_ascii_case(key);
                let cell = |row| {
                    let record = self.chunk.record(row);
                    if !schema.has_records {
                        return Some(record.index);
                    }
                    record
                        .members()
                        .find(|(own, _)| is_the_key(&own.text()))
                        .map(|(_, value)| value.index)
                };
                let cells: Vec<Cell> = rows.clone().map(cell).collect();
                self.column(&schema.columns.forms[column], &cells).is_err()
            })
        };
        let rows = self.chunk.rows();
        (0..rows)
            .step_by(MISFIT_SEARCH_ROWS)
            .map(|start| start..rows.min(start + MISFIT_SEARCH_ROWS))
            .filter(|some| has_misfit(some.clone()))
            .flatten()
            .filter(|&row| has_misfit(row..row + 1))
            .collect()
    }

    #[inline(always)]
    fn present(self, cell: Cell) -> Option<Value<'a>> {
        cell.map(|index| self.chunk.value(index)).filter(|value| value.kind() != Kind::Null)
    }

    /// Deals the values of `objects` out to their slots. The slots not `wanted` stay empty.
    fn members(
        self,
        object: &Object,
        objects: &[Cell],
        wanted: impl Iterator<Item = usize>,
    ) -> Result<Vec<Vec<Cell>>, Misfit> {
        let mut cells = vec![Vec::new(); object.forms.len()];
        let mut matcher = Matcher::default();
        wanted.for_each(|slot| cells[slot] = vec![None; objects.len()]);
        for (row, cell) in objects.iter().enumerate() {
            let Some(parent) = self.present(*cell) else { continue };
            if parent.kind() != Kind::Object {
                return Err(Misfit::new(parent, Cause::NotAnObject));
            }
            matcher.start_object();
            for (key, value) in parent.members() {
                let mut key = key.text();
                if self.inference.ignores_case_of_keys
                    && let Some(known) = object.keys.other_spelling(&key)
                {
                    key = known.into();
                }
                match matcher.find(&object.keys, &key) {
                    Some(slot) => {
                        if let Some(cell) = cells[slot].get_mut(row) {
                            *cell = Some(value.index);
                        }
                    }
                    None if object.keys.contains(&key) => {
                        return Err(Misfit::new(value, Cause::RepeatedKey));
                    }
                    None if object.ignores_others => {}
                    None => return Err(Misfit::new(value, Cause::NewKey)),
                }
            }
        }
        Ok(cells)
    }

    pub fn column(self, form: &Form, cells: &[Cell]) -> Result<ArrayRef, Misfit> {
        match form {
            Form::Nothing => match cells.iter().find_map(|cell| self.present(*cell)) {
                Some(value) => Err(Misfit::new(value, Cause::NotNull)),
                None => Ok(new_null_array(&Type::Null.storage(), cells.len())),
            },
            Form::Inferred(ty) => self.inferred(ty, cells),
            Form::Declared(ty) => self.declared(ty, cells),
            Form::List(element) => self.lists(form, element, cells),
            Form::Object(object) => self.structs(object, cells),
            Form::Map(value) => self.maps(value, cells),
            Form::ManyKeys => self.json(cells),
        }
    }

    /// `read` gives `None` for a value that is not of type `ty`.
    #[inline]
    fn flat<T: Storable>(
        self,
        ty: &Type,
        cells: &[Cell],
        read: impl Fn(Value<'a>) -> Option<T>,
    ) -> Result<ArrayRef, Misfit> {
        let mut values = T::values(cells.len());
        let mut nulls = NullBufferBuilder::new(cells.len());
        for value in cells.iter().map(|cell| self.present(*cell)) {
            nulls.append(value.is_some());
            match value.map(|value| (value, read(value))) {
                Some((_, Some(read))) => read.push(&mut values),
                Some((value, None)) => return Err(Misfit::new(value, Cause::NotA(ty.clone()))),
                None => T::push_filler(&mut values),
            }
        }
        Ok(T::finish(values, nulls.finish()))
    }

    fn parsed<P: Parse>(
        self,
        ty: &Type,
        cells: &[Cell],
        is_its_kind: impl Fn(Kind) -> bool,
    ) -> Result<ArrayRef, Misfit> {
        self.flat(ty, cells, |value| is_its_kind(value.kind()).then(|| value.parsed::<P>())?)
    }

    /// Strings that `read` makes values of type `ty`.
    fn strings(
        self,
        ty: &Type,
        cells: &[Cell],
        read: impl Fn(&str) -> Option<i64>,
    ) -> Result<ArrayRef, Misfit> {
        self.flat(ty, cells, |value| is_string(value.kind()).then(|| read(&value.text()))?)
    }

    fn json(self, cells: &[Cell]) -> Result<ArrayRef, Misfit> {
        self.flat(&Type::Json, cells, |value| Some(value.json()))
    }

    fn inferred(self, ty: &Type, cells: &[Cell]) -> Result<ArrayRef, Misfit> {
        let is_integer = |kind| kind == Kind::Integer;
        let is_number = |kind| matches!(kind, Kind::Integer | Kind::Fraction | Kind::NotFinite);
        let inference = self.inference;
        match ty {
            Type::BigInt if inference.converts_strings_to_integers => {
                self.flat(ty, cells, |value| match value.kind() {
                    Kind::Integer => value.parsed::<field::Integer>(),
                    kind => is_string(kind).then(|| inference.integer_in(&value.text()))?,
                })
            }
            Type::Date if inference.date_format.is_some() => {
                self.strings(ty, cells, |text| inference.formatted_date(text))
            }
            Type::Timestamp if inference.has_formats() => {
                self.strings(ty, cells, |text| inference.timestamp_or_date(text))
            }
            Type::TimestampTz if inference.formatted_timestamp_type().as_ref() == Some(ty) => {
                self.strings(ty, cells, |text| inference.formatted_timestamp(text))
            }
            Type::Boolean => self.parsed::<field::Boolean>(ty, cells, |kind| kind == Kind::Boolean),
            Type::BigInt => self.parsed::<field::Integer>(ty, cells, is_integer),
            Type::HugeInt => self.flat(ty, cells, huge_integer),
            Type::Double => self.parsed::<field::Double>(ty, cells, is_number),
            Type::Date => self.parsed::<field::Date>(ty, cells, is_string),
            Type::Timestamp => self.parsed::<field::Timestamp>(ty, cells, is_string),
            Type::TimestampTz => self.parsed::<field::Instant>(ty, cells, is_string),
            Type::Foreign(Foreign::TimestampNs) => {
                self.parsed::<InNanos<field::Timestamp>>(ty, cells, is_string)
            }
            Type::Foreign(Foreign::TimestampTzNs) => {
                self.parsed::<InNanos<field::Instant>>(ty, cells, is_string)
            }
            Type::Varchar => {
                self.flat(ty, cells, |value| is_string(value.kind()).then(|| value.text()))
            }
            _ => self.json(cells),
        }
    }

    fn declared(self, ty: &Type, cells: &[Cell]) -> Result<ArrayRef, Misfit> {
        if *ty == Type::Varchar {
            return self.flat(ty, cells, |value| Some(value.text()));
        }
        if *ty == Type::Date && self.inference.date_format.is_some() {
            return self.inferred(ty, cells);
        }
        if matches!(ty.nearest(), Type::Timestamp | Type::TimestampTz)
            && let Some(formatted) = self.inference.formatted_timestamp_type()
        {
            let values =
                self.strings(ty, cells, |text| self.inference.formatted_timestamp(text))?;
            return self.cast_cells(&values, &formatted, ty, cells);
        }
        // Values that have the type already need no cast.
        if matches!(ty, Type::Boolean | Type::BigInt | Type::Double | Type::Date)
            && let Ok(array) = self.inferred(ty, cells)
        {
            return Ok(array);
        }
        self.cast_cells(&self.json(cells)?, &Type::Json, ty, cells)
    }

    /// Casts `values`, which were read from `cells`, to `ty`.
    fn cast_cells(
        self,
        values: &ArrayRef,
        from: &Type,
        ty: &Type,
        cells: &[Cell],
    ) -> Result<ArrayRef, Misfit> {
        let convert =
            |values: &ArrayRef| cast(values, from, ty, OnFailure::Error, self.environment);
        convert(values).map_err(|_| {
            let at_fault = (0..cells.len()).filter(|&row| convert(&values.slice(row, 1)).is_err());
            let token = at_fault.chain(0..cells.len()).find_map(|row| cells[row]);
            Misfit { token: token.unwrap_or_default(), cause: Cause::NotA(ty.clone()) }
        })
    }

    fn lists(self, form: &Form, element: &Form, cells: &[Cell]) -> Result<ArrayRef, Misfit> {
        let mut elements = Vec::new();
        let mut offsets = vec![0_i32];
        let mut nulls = NullBufferBuilder::new(cells.len());
        for list in cells.iter().map(|cell| self.present(*cell)) {
            if let Some(list) = list {
                if list.kind() != Kind::Array {
                    return Err(Misfit::new(list, Cause::NotA(form.ty())));
                }
                elements.extend(list.children().map(|child| Some(child.index)));
            }
            nulls.append(list.is_some());
            offsets.push(elements.len() as i32);
        }
        let elements = self.column(element, &elements)?;
        Ok(list_array(OffsetBuffer::new(offsets.into()), elements, nulls.finish()))
    }

    fn maps(self, form: &Form, cells: &[Cell]) -> Result<ArrayRef, Misfit> {
        let mut keys: Vec<Cell> = Vec::new();
        let mut values: Vec<Cell> = Vec::new();
        let mut offsets = vec![0_i32];
        let mut nulls = NullBufferBuilder::new(cells.len());
        for object in cells.iter().map(|cell| self.present(*cell)) {
            if let Some(object) = object {
                if object.kind() != Kind::Object {
                    return Err(Misfit::new(object, Cause::NotAnObject));
                }
                let mut seen = foldhash::HashSet::default();
                for (key, value) in object.members() {
                    if !seen.insert(key.text()) {
                        return Err(Misfit::new(value, Cause::RepeatedKey));
                    }
                    keys.push(Some(key.index));
                    values.push(Some(value.index));
                }
            }
            nulls.append(object.is_some());
            offsets.push(keys.len() as i32);
        }
        let keys = self.inferred(&Type::Varchar, &keys)?;
        let entries = struct_array(vec![keys, self.column(form, &values)?], None);
        Ok(list_array(OffsetBuffer::new(offsets.into()), entries, nulls.finish()))
    }

    fn structs(self, object: &Object, cells: &[Cell]) -> Result<ArrayRef, Misfit> {
        if cells.len() * object.forms.len() > MOST_STRUCT_CELLS.max(self.chunk.bytes())
            && let Some(first) = cells.iter().find_map(|cell| self.present(*cell))
        {
            return Err(Misfit::new(first, Cause::TooSparse));
        }
        let members = self.members(object, cells, 0..object.forms.len())?;
        if members.is_empty() {
            return self.json(cells);
        }
        let columns =
            object.forms.iter().zip(members).map(|(form, cells)| self.column(form, &cells));
        let mut nulls = NullBufferBuilder::new(cells.len());
        cells.iter().for_each(|cell| nulls.append(self.present(*cell).is_some()));
        Ok(struct_array(columns.collect::<Result<_, _>>()?, nulls.finish()))
    }
}
