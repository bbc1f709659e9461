//! JSON Lines whose columns are fixed by its first records, for a file that is followed.

use std::sync::Arc;

use serde_json::{Value, json};

use super::chunk::{Chunk, Splitter};
use super::convert::Converter;
use super::layout::Layout;
use super::misfit::{Cause, Misfit};
use super::options::Options;
use super::records::{observe, skip_misfits, split};
use super::schema::Schema;
use super::shape::Shape;
use crate::Result;
use crate::data::{Batch, Field, Type};
use crate::functions::Environment;
use crate::io::cutter::{Piece, Place};
use crate::io::growing::{Count, GrowingFormat, Records, Stretch, fact};
use crate::plan::Setting;

pub(in crate::io) struct GrowingJson {
    options: Options,
    /// The first fails at a new key, and the second passes over it.
    schemas: [Schema; 2],
    environment: Environment,
    skipped: Count,
    new_keys: Count,
}

/// What some records have shown of their columns.
pub(in crate::io) struct JsonSample {
    options: Options,
    shape: Shape,
    pub has_rows: bool,
}

fn chunk_of(text: &Stretch, options: &Options) -> Result<Chunk> {
    let layout = Layout::Series;
    let ignores_errors = options.ignores_errors;
    let splitter = Splitter {
        path: text.path.to_owned(),
        layout,
        rule: layout.rule(options.longest_record),
        ignores_errors,
    };
    let place = Place { number: 0, lines_before: text.lines_before, is_last: true };
    split(&splitter, options, Piece { bytes: text.whole_lines().to_vec(), place })
}

impl JsonSample {
    pub fn new(options: &[Setting]) -> Result<Self> {
        Ok(Self { options: Options::new(options)?, shape: Shape::default(), has_rows: false })
    }

    pub fn with_options(self, options: &[Setting]) -> Result<Self> {
        Ok(Self { options: Options::new(options)?, ..self })
    }

    pub fn observe(&mut self, text: &Stretch) -> Result<()> {
        let chunk = chunk_of(text, &self.options)?;
        observe(&mut self.shape, &chunk, &self.options);
        self.has_rows |= chunk.rows() > 0;
        Ok(())
    }

    /// `None` if no record or option tells of any column.
    pub fn finish(self, environment: Environment) -> Result<Option<GrowingJson>> {
        if !self.has_rows && self.options.types.is_empty() {
            return Ok(None);
        }
        let Schema { mut fields, columns, has_records, .. } =
            Schema::new(&self.shape, &self.options)?;
        // A key that has only been `null` may yet have any value, and its column cannot widen.
        for field in &mut fields {
            field.ty = field.ty.null_as(&Type::Json);
        }
        let keys = columns.all_keys();
        Ok(Some(GrowingJson::new(fields, &keys, has_records, self.options, environment)))
    }
}

impl GrowingJson {
    fn new(
        fields: Vec<Field>,
        keys: &[String],
        has_records: bool,
        options: Options,
        environment: Environment,
    ) -> Self {
        let schemas = [options.names_all, true]
            .map(|is_lenient| Schema::fixed(&fields, keys, has_records, &options, is_lenient));
        Self {
            options,
            schemas,
            environment,
            skipped: Count::default(),
            new_keys: Count::default(),
        }
    }

    pub fn detect(
        sample: &Stretch,
        options: &[Setting],
        environment: Environment,
    ) -> Result<Option<Self>> {
        let mut seen = JsonSample::new(options)?;
        seen.observe(sample)?;
        if !seen.has_rows && !seen.options.names_all {
            return Ok(None);
        }
        seen.finish(environment).map_err(|error| error.within(sample.path))
    }

    pub fn restore(
        facts: &Value,
        fields: Vec<Field>,
        options: &[Setting],
        environment: Environment,
    ) -> Result<Self> {
        let (keys, has_records): (Vec<String>, _) =
            (fact(facts, "keys")?, fact(facts, "has_records")?);
        Ok(Self::new(fields, &keys, has_records, Options::new(options)?, environment))
    }

    /// These `columns` of the whole lines of `text`.
    pub fn batch(&self, text: &Stretch, columns: &[usize]) -> Result<Batch> {
        let [strict, lenient] = &self.schemas;
        let mut chunk = chunk_of(text, &self.options)?;
        if self.options.ignores_errors {
            skip_misfits(&mut chunk, lenient, &self.environment);
        }
        self.skipped.add(chunk.skipped);
        let converter = Converter { chunk: &chunk, environment: &self.environment };
        let convert = |schema: &Schema| -> Result<Vec<_>, Misfit> {
            let cells = converter.cells(schema, 0..chunk.rows(), columns)?;
            columns
                .iter()
                .map(|&column| converter.column(&schema.columns.forms[column], &cells[column]))
                .collect()
        };
        let arrays = convert(strict).or_else(|misfit| match misfit.cause {
            Cause::NewKey => convert(lenient).inspect(|_| self.new_keys.add(1)),
            _ => Err(misfit),
        });
        let explain = |misfit: Misfit| {
            let hint =
                "a followed table cannot widen, so give the key's type with `types`".to_owned();
            misfit.error(text.path, &chunk, &Shape::default(), &self.options).with_hint(hint)
        };
        Ok(Batch::new(arrays.map_err(explain)?, chunk.rows()))
    }
}

impl GrowingFormat for GrowingJson {
    fn fields(&self) -> &[Field] {
        &self.schemas[0].fields
    }

    fn facts(&self) -> Value {
        let Schema { columns, has_records, .. } = &self.schemas[0];
        json!({ "keys": columns.all_keys(), "has_records": has_records })
    }

    fn begin(self: Arc<Self>, _: &Stretch) -> Result<Option<(usize, Box<dyn Records>)>> {
        Ok(Some((0, Box::new(self))))
    }

    fn longest_record(&self) -> usize {
        self.options.longest_record
    }

    fn notes(&self) -> Vec<String> {
        let skipped =
            self.skipped.note(|count| format!("records skipped, as ignore_errors asks: {count}"));
        let new_keys = self.new_keys.note(|_| {
            "a key that the first records lack is passed over; `types` gives it a column".to_owned()
        });
        skipped.into_iter().chain(new_keys).collect()
    }
}

impl Records for Arc<GrowingJson> {
    fn decode(&mut self, text: &Stretch, columns: &[usize]) -> Result<(Batch, usize)> {
        Ok((self.batch(text, columns)?, text.whole_lines().len()))
    }
}
