//! Replays a table's log, from its last checkpoint, into the files of one version.

use std::collections::HashMap;

use arrow::array::{Array, AsArray};
use delta_kernel::engine::arrow_data::ArrowEngineData;
use delta_kernel::scan::ScanMetadata;
use delta_kernel::scan::state::{DvInfo, ScanFile};
use delta_kernel::schema::{SchemaRef, StructType};
use delta_kernel::table_features::ColumnMappingMode;
use delta_kernel::{KernelResult, Snapshot};

use super::engine::{LogReader, ROOT};
use crate::pipeline::Reservation;
use crate::{Error, Result};

/// About what the record of a file takes, besides its texts.
const RECORD_BYTES: usize = 512;

pub(super) struct TableVersion {
    pub number: u64,
    pub logical_schema: SchemaRef,
    /// The same columns, under the names that the files have.
    pub physical_schema: StructType,
    pub maps_by_id: bool,
    /// By their logical names.
    pub partition_columns: Vec<String>,
    /// The oldest first.
    pub files: Vec<LoggedFile>,
}

/// A Parquet file, as the action that added it describes it.
pub(super) struct LoggedFile {
    /// A URL, which is most often relative to the table.
    pub url: String,
    pub bytes: u64,
    pub written_at: i64,
    /// Deleted ones included.
    pub rows: Option<u64>,
    pub deletions: DvInfo,
    /// By their physical names. NULLs are left out.
    pub partition_values: HashMap<String, String>,
    /// In JSON.
    pub statistics: Option<String>,
}

impl TableVersion {
    /// With no `number` it is the latest. Its files are counted in `memory`.
    pub fn read(reader: &LogReader, number: Option<u64>, memory: &mut Reservation) -> Result<Self> {
        let explain = |error| reader.explain(error);
        let mut builder = Snapshot::builder_for(ROOT);
        if let Some(number) = number {
            builder = builder.at_version(number);
        }
        let snapshot = builder.build(reader).map_err(|error| {
            let latest = number.and_then(|_| Snapshot::builder_for(ROOT).build(reader).ok());
            match number.zip(latest.map(|snapshot| snapshot.version())) {
                Some((number, latest)) if number > latest => {
                    let message = format!("it has no version {number}: its latest is {latest}");
                    Error::file(&reader.table, message)
                }
                _ => explain(error),
            }
        })?;
        let scan = snapshot.clone().scan_builder().build().map_err(explain)?;
        let mut files = Vec::new();
        for batch in scan.scan_metadata(reader).map_err(explain)? {
            reader.run.check()?;
            for file in batch.and_then(files_in).map_err(explain)? {
                let statistics = file.statistics.as_ref().map_or(0, String::len);
                memory.grow(RECORD_BYTES + file.url.len() + statistics)?;
                files.push(file);
            }
        }
        // The log is replayed backwards, and a checkpoint is in no order.
        files.sort_by(|a, b| (a.written_at, &a.url).cmp(&(b.written_at, &b.url)));
        let configuration = snapshot.table_configuration();
        let mapping = configuration.column_mapping_mode();
        Ok(Self {
            number: snapshot.version(),
            logical_schema: snapshot.schema(),
            physical_schema: snapshot.schema().make_physical(mapping).map_err(explain)?,
            maps_by_id: mapping == ColumnMappingMode::Id,
            partition_columns: configuration.metadata().partition_columns().to_vec(),
            files,
        })
    }
}

fn files_in(batch: ScanMetadata) -> KernelResult<Vec<LoggedFile>> {
    let files = batch.visit_scan_files(Vec::new(), Vec::push)?;
    // The kernel's visitor gives only the count of rows from the statistics.
    let (actions, is_selected) = batch.scan_files.into_parts();
    let actions = ArrowEngineData::try_from_engine_data(actions)?;
    let texts = |name| actions.record_batch().column_by_name(name)?.as_string_opt::<i32>();
    let mut statistics_by_url = HashMap::new();
    if let Some((urls, statistics)) = texts("path").zip(texts("stats")) {
        // Those past the end of the selection are selected.
        let rows = (0..urls.len()).filter(|&row| is_selected.get(row) != Some(&false));
        let described = rows.filter(|&row| urls.is_valid(row) && statistics.is_valid(row));
        statistics_by_url.extend(described.map(|row| (urls.value(row), statistics.value(row))));
    }
    let logged = |file: ScanFile| LoggedFile {
        statistics: statistics_by_url.get(&*file.path).map(|json| json.to_string()),
        url: file.path,
        bytes: file.size as u64,
        written_at: file.modification_time,
        rows: file.stats.map(|stats| stats.num_records),
        deletions: file.dv_info,
        partition_values: file.partition_values,
    };
    Ok(files.into_iter().map(logged).collect())
}
