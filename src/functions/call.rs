//! One call of a scalar function over a batch, and the loops that kernels share.

use arrow::array::{ArrayRef, NullBufferBuilder};
use arrow::buffer::NullBuffer;

use crate::Result;
use crate::data::{Element, Storable, Type, Vector};
use crate::functions::calendar::Tz;

/// What a function may know besides its arguments. Fixed for the length of a statement.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Environment {
    pub time_zone: Tz,
    /// When the statement started, as a TIMESTAMPTZ.
    pub now: i64,
    pub memory_limit: usize,
}

impl Environment {
    pub fn starting_now(time_zone: Tz) -> Self {
        Self { time_zone, now: chrono::Utc::now().timestamp_micros(), memory_limit: usize::MAX }
    }
}

/// Computes a scalar function: an array of `call.rows` values of type `call.returns`.
pub(crate) type Kernel = fn(&Call) -> Result<ArrayRef>;

/// The arguments of a kernel, already cast to the signature's types. There is at least one row.
pub(crate) struct Call<'a> {
    pub args: &'a [Vector],
    pub types: &'a [Type],
    pub returns: &'a Type,
    pub rows: usize,
    pub environment: &'a Environment,
}

/// What the closure of a kernel may return: `T`, `Option<T>` for a possible NULL, or either in a
/// `Result`.
pub(crate) trait Outcome {
    type Value: Storable;

    fn resolve(self) -> Result<Option<Self::Value>>;
}

impl<T: Storable> Outcome for T {
    type Value = T;

    #[inline(always)]
    fn resolve(self) -> Result<Option<T>> {
        Ok(Some(self))
    }
}

impl<T: Storable> Outcome for Option<T> {
    type Value = T;

    #[inline(always)]
    fn resolve(self) -> Result<Option<T>> {
        Ok(self)
    }
}

impl<T: Outcome> Outcome for Result<T> {
    type Value = T::Value;

    #[inline(always)]
    fn resolve(self) -> Result<Option<T::Value>> {
        self?.resolve()
    }
}

/// Builds an array from `compute(row)`, which is not called for the rows that are NULL in `skip`.
#[inline(always)]
pub(crate) fn build_rows<R: Outcome>(
    rows: usize,
    skip: Option<&NullBuffer>,
    mut compute: impl FnMut(usize) -> R,
) -> Result<ArrayRef> {
    let mut values = R::Value::values(rows);
    let mut nulls = NullBufferBuilder::new(rows);
    for row in 0..rows {
        let is_skipped = skip.is_some_and(|skip| skip.is_null(row));
        let computed = if is_skipped { None } else { compute(row).resolve()? };
        match computed {
            Some(value) => value.push(&mut values),
            None => {
                R::Value::push_filler(&mut values);
                // Valid rows are noted in runs, so that a row with a value costs nothing here.
                nulls.append_n_non_nulls(row - nulls.len());
                nulls.append_null();
            }
        }
    }
    nulls.append_n_non_nulls(rows - nulls.len());
    Ok(R::Value::finish(values, nulls.finish()))
}

impl<'a> Call<'a> {
    /// The rows where any argument is NULL, if there are any.
    pub fn nulls(&self) -> Option<NullBuffer> {
        let each = self.args.iter().filter_map(|arg| arg.nulls(self.rows));
        each.reduce(|a, b| NullBuffer::new(a.inner() & b.inner()))
    }

    /// Reads argument `index` by row, constant or not. A NULL reads as an arbitrary value.
    #[inline(always)]
    pub fn reader<T: Element<'a>>(&self, index: usize) -> impl Fn(usize) -> T + use<'a, T> {
        let arg = &self.args[index];
        let reader = T::reader(&arg.array);
        // A constant has only row 0. The mask leads every row there without a branch.
        let mask = if arg.is_constant { 0 } else { usize::MAX };
        move |row| T::read(reader, row & mask)
    }

    /// Computes each row by its number. Like the other `map`s, gives NULL where any argument is.
    #[inline(always)]
    pub fn map_rows<R: Outcome>(&self, compute: impl FnMut(usize) -> R) -> Result<ArrayRef> {
        build_rows(self.rows, self.nulls().as_ref(), compute)
    }

    #[inline(always)]
    pub fn map1<A: Element<'a>, R: Outcome>(&self, mut f: impl FnMut(A) -> R) -> Result<ArrayRef> {
        let a = self.reader(0);
        self.map_rows(|row| f(a(row)))
    }

    #[inline(always)]
    pub fn map2<A: Element<'a>, B: Element<'a>, R: Outcome>(
        &self,
        mut f: impl FnMut(A, B) -> R,
    ) -> Result<ArrayRef> {
        let a = self.reader(0);
        let b = self.reader(1);
        self.map_rows(|row| f(a(row), b(row)))
    }

    #[inline(always)]
    pub fn map3<A: Element<'a>, B: Element<'a>, C: Element<'a>, R: Outcome>(
        &self,
        mut f: impl FnMut(A, B, C) -> R,
    ) -> Result<ArrayRef> {
        let a = self.reader(0);
        let b = self.reader(1);
        let c = self.reader(2);
        self.map_rows(|row| f(a(row), b(row), c(row)))
    }
}
