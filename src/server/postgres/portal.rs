//! A query that has been started, whose rows the client takes all at once or some at a time.

use bytes::BytesMut;
use pgwire::messages::PgWireBackendMessage as Backend;
use pgwire::messages::copy::{CopyData, CopyDone, CopyOutResponse};
use pgwire::messages::data::{DataRow, RowDescription};
use sipql::arrow::array::RecordBatch;
use sipql::arrow::datatypes::SchemaRef;

use super::command::Sql;
use super::copy::CopyFormat;
use super::decode::Argument;
use super::encode::{Cells, columns_of, put_row};
use super::fault::{Fault, notice};
use super::request::{Piece, Request};
use super::types::{Formats, PgType};
use super::wire::Wire;
use crate::server::feed::{Feed, Next};
use crate::server::jobs::Jobs;
use crate::server::problem::Problem;

/// More than this is encoded on another thread than the one that serves every connection.
const MOST_BYTES_ENCODED_INLINE: usize = 64 << 10;

/// Dropping it stops the query.
pub struct Rows {
    /// `None` once it has ended.
    feed: Option<Feed<Piece>>,
    /// What the last portion has left of a batch.
    rest: Option<RecordBatch>,
    pub schema: SchemaRef,
    sql: Sql,
}

/// How many rows were sent.
pub struct Portion {
    pub rows: usize,
    pub is_last: bool,
}

pub fn types_of(schema: &SchemaRef) -> Vec<PgType> {
    schema.fields().iter().map(|field| PgType::of_field(field)).collect()
}

pub fn row_description(schema: &SchemaRef, formats: &Formats) -> Backend {
    let columns = schema.fields().iter().zip(types_of(schema)).enumerate();
    let fields =
        columns.map(|(place, (field, ty))| ty.describing(field.name(), formats.is_binary(place)));
    Backend::RowDescription(RowDescription::new(fields.collect()))
}

impl Sql {
    pub fn fault(&self, problem: Problem) -> Fault {
        Fault::in_sql(problem, &self.text, self.characters_before)
    }
}

async fn encoded(batch: RecordBatch, formats: &Formats) -> Result<Vec<Cells>, Problem> {
    if batch.get_array_memory_size() <= MOST_BYTES_ENCODED_INLINE {
        return columns_of(&batch, formats);
    }
    let formats = formats.clone();
    let encoding = tokio::task::spawn_blocking(move || columns_of(&batch, &formats));
    encoding.await.map_err(|cause| Problem::internal(format!("internal error: {cause}")))?
}

impl Rows {
    /// Runs the query until its columns are sure.
    pub async fn start(
        request: Request,
        arguments: Vec<Argument>,
        keeps_guesses: bool,
        jobs: &Jobs,
        wire: &mut Wire,
    ) -> Result<Self, Fault> {
        let sql = request.sql.clone();
        let starting = async {
            let starting = Feed::start(jobs, move |session, feeder| {
                request.run(&session, &arguments, keeps_guesses, feeder)
            });
            let mut feed = starting.await?;
            match feed.next().await {
                Next::Piece(Piece::Start(schema)) => Ok((feed, schema)),
                Next::End(Err(problem)) => Err(problem),
                _ => Err(Problem::internal("internal error: the result has no start")),
            }
        };
        let (feed, schema) =
            wire.wait_for(starting).await?.map_err(|problem| sql.fault(problem))?;
        Ok(Self { feed: Some(feed), rest: None, schema, sql })
    }

    /// Up to `most` rows. `None` at the end, when the readers' notes have been sent.
    async fn next_batch(
        &mut self,
        most: usize,
        wire: &mut Wire,
    ) -> Result<Option<RecordBatch>, Fault> {
        let batch = match (self.rest.take(), &mut self.feed) {
            (Some(rest), _) => rest,
            (None, None) => return Ok(None),
            (None, Some(feed)) => match wire.wait_for(feed.next()).await? {
                Next::Piece(Piece::Rows(batch)) => batch,
                Next::Piece(Piece::Start(schema)) => RecordBatch::new_empty(schema),
                Next::End(outcome) => {
                    self.feed = None;
                    for note in outcome.map_err(|problem| self.sql.fault(problem))? {
                        wire.send(notice(&note)).await?;
                    }
                    return Ok(None);
                }
            },
        };
        let count = batch.num_rows().min(most);
        self.rest =
            (count < batch.num_rows()).then(|| batch.slice(count, batch.num_rows() - count));
        Ok(Some(batch.slice(0, count)))
    }

    /// Sends up to `most` rows, or with no `formats` only moves past them.
    pub async fn send(
        &mut self,
        most: Option<usize>,
        formats: Option<&Formats>,
        wire: &mut Wire,
    ) -> Result<Portion, Fault> {
        let most = most.unwrap_or(usize::MAX);
        let mut rows = 0;
        let mut buffer = BytesMut::new();
        while rows < most {
            let Some(batch) = self.next_batch(most - rows, wire).await? else {
                return Ok(Portion { rows, is_last: true });
            };
            let count = batch.num_rows();
            rows += count;
            let Some(formats) = formats else { continue };
            let columns = encoded(batch, formats).await?;
            for row in 0..count {
                put_row(&columns, row, &mut buffer);
                wire.send(Backend::DataRow(DataRow::new(buffer.split(), columns.len() as i16)))
                    .await?;
            }
        }
        Ok(Portion { rows, is_last: false })
    }

    /// Sends every row as a message of a COPY, and gives their count.
    pub async fn copy_out(mut self, format: CopyFormat, wire: &mut Wire) -> Result<usize, Fault> {
        let code = i16::from(format.is_binary());
        let formats = Formats(vec![code]);
        let width = self.schema.fields().len();
        let response = CopyOutResponse::new(code as i8, width as i16, vec![code; width]);
        wire.send(Backend::CopyOutResponse(response)).await?;
        let mut buffer =
            format.header(self.schema.fields().iter().map(|field| field.name().as_str()));
        let mut rows = 0;
        while let Some(batch) = self.next_batch(usize::MAX, wire).await? {
            let count = batch.num_rows();
            rows += count;
            let columns = encoded(batch, &formats).await?;
            for row in 0..count {
                format.put_row(&columns, row, &mut buffer);
                wire.send(Backend::CopyData(CopyData::new(buffer.split().freeze()))).await?;
            }
        }
        buffer.extend_from_slice(format.trailer());
        if !buffer.is_empty() {
            wire.send(Backend::CopyData(CopyData::new(buffer.freeze()))).await?;
        }
        wire.send(Backend::CopyDone(CopyDone::new())).await?;
        Ok(rows)
    }
}
