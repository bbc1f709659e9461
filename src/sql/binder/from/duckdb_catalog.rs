//! `duckdb_tables()` and its kin, with those of DuckDB's columns that mean something here.

use super::information_schema::{Row, named_in, number, numeric_form, row_of, text};
use crate::Result;
use crate::data::{Interval, MICROS_PER_SECOND, Type, sql_identifier};
use crate::functions::calendar::Tz;
use crate::plan::{Column, Expr, Plan, SettingValue};
use crate::redaction::redacted;
use crate::sql::binder::expr::types::type_named;
use crate::sql::binder::statement::EXTENSIONS;
use crate::sql::binder::{Binder, BoundQuery, Relation, SecretSummary};
use crate::sql::objects::{
    FullName, Key, KeyKind, KeyPart, MAIN_SCHEMA, Named, Object, TEMP_DATABASE, TableDefinition,
};
use crate::sql::parser::parse_query;

/// `columns` has commas between them. One with no type after its name is text.
fn table_of(columns: &str, rows: Vec<Row>) -> Result<BoundQuery> {
    let column = |written: &str| {
        let (name, ty) = written.trim().split_once(' ').unwrap_or((written.trim(), "VARCHAR"));
        Ok(Column::new(name, type_named(ty)?))
    };
    let columns = columns.split(',').map(column).collect::<Result<Vec<_>>>()?;
    let typed =
        |row: Row| row.into_iter().zip(&columns).map(|(it, own)| it.cast(&own.ty)).collect();
    let rows = rows.into_iter().map(typed).collect();
    Ok(BoundQuery { plan: Plan::Values { columns: columns.clone(), rows }, columns })
}

/// The comment of an object, and whether it is `internal` and `temporary`.
fn remarks(name: &FullName, comment: Option<&str>) -> [Expr; 3] {
    [text(comment), Expr::boolean(false), Expr::boolean(&*name.catalog == TEMP_DATABASE)]
}

const REMARKS: &str = "comment, internal BOOLEAN, temporary BOOLEAN";

fn count(items: usize) -> Expr {
    number(items as i64)
}

fn create_table(name: &FullName, table: &TableDefinition) -> String {
    let mut parts = Vec::new();
    for column in &table.columns {
        let mut part = format!("{} {}", sql_identifier(&column.name), column.ty);
        part.extend(column.default.iter().map(|sql| format!(" DEFAULT({sql})")));
        part.extend(column.generated.iter().map(|sql| format!(" GENERATED ALWAYS AS({sql})")));
        parts.push(part + if column.is_required { " NOT NULL" } else { "" });
    }
    for key in table.keys.iter().filter(|key| !key.is_index()) {
        let kind = if key.kind == KeyKind::Primary { "PRIMARY KEY" } else { "UNIQUE" };
        let names = Vec::from_iter(table.part_names(key).into_iter().map(sql_identifier));
        parts.push(format!("{kind}({})", names.join(", ")));
    }
    parts.extend(table.checks.iter().map(|check| format!("CHECK({})", check.condition)));
    format!("CREATE TABLE {}({});", sql_identifier(&name.table), parts.join(", "))
}

fn create_index(table_name: &FullName, table: &TableDefinition, key: &Key) -> String {
    let written = |(part, name): (&KeyPart, &str)| match part {
        KeyPart::Column(_) => sql_identifier(name),
        KeyPart::Expression(sql) => format!("({sql})"),
    };
    let parts = Vec::from_iter(key.parts.iter().zip(table.part_names(key)).map(written));
    format!(
        "CREATE {}INDEX {} ON {}({});",
        if key.is_unique() { "UNIQUE " } else { "" },
        sql_identifier(&key.name),
        sql_identifier(&table_name.table),
        parts.join(", ")
    )
}

impl Binder<'_> {
    /// `None` if `name` is no such function.
    pub(super) fn duckdb_catalog(&mut self, name: &str) -> Result<Option<BoundQuery>> {
        let subject = match name {
            "pg_timezone_names" => return self.time_zones().map(Some),
            "sqlite_master" | "sqlite_schema" => return self.sqlite_schema().map(Some),
            _ if let Some(subject) = name.strip_prefix("duckdb_") => subject,
            _ => return Ok(None),
        };
        let table = match subject {
            "columns" => self.duckdb_columns(),
            "constraints" => self.duckdb_constraints(),
            "databases" => self.duckdb_databases(),
            "extensions" => {
                let is_there = Expr::boolean(true);
                let row =
                    |names: &&[&str]| vec![text(names[0]), is_there.clone(), is_there.clone()];
                let rows = EXTENSIONS.iter().map(row).collect();
                table_of("extension_name, loaded BOOLEAN, installed BOOLEAN", rows)
            }
            "indexes" => self.duckdb_indexes(),
            "schemas" => {
                let rows = self.context.names.schemas().into_iter().map(|it| {
                    let is_internal = Expr::boolean(&*it.schema == MAIN_SCHEMA);
                    vec![text(&*it.database), text(&*it.schema), is_internal]
                });
                table_of("database_name, schema_name, internal BOOLEAN", rows.collect())
            }
            "secrets" => self.duckdb_secrets(),
            "sequences" => self.duckdb_sequences(),
            "settings" => {
                let settings = self.context.names.settings().into_iter();
                let rows = settings.map(|(name, value)| vec![text(name), literal_of(&value)]);
                table_of("name, value", rows.collect())
            }
            "tables" => self.duckdb_tables(),
            "types" => {
                let rows = self.rows_of_objects(|name, object| match object {
                    Object::Type(ty) => {
                        vec![row_of(name, [text(&*ty.to_string()), Expr::boolean(false)])]
                    }
                    _ => Vec::new(),
                });
                table_of(
                    "database_name, schema_name, type_name, definition, internal BOOLEAN",
                    rows,
                )
            }
            "variables" => {
                let row = |(name, value): (String, Expr)| {
                    let ty = text(&*value.ty.to_string());
                    vec![text(&*name), value, ty]
                };
                table_of(
                    "name, value, type",
                    self.context.names.variables().into_iter().map(row).collect(),
                )
            }
            "views" => self.duckdb_views(),
            _ => return Ok(None),
        };
        table.map(Some)
    }

    fn rows_of_objects(&self, rows_of: impl Fn(&FullName, &Object) -> Vec<Row>) -> Vec<Row> {
        let objects = self.context.names.objects();
        objects.iter().flat_map(|Named { name, object }| rows_of(name, object)).collect()
    }

    fn duckdb_databases(&self) -> Result<BoundQuery> {
        let schemas = self.context.names.schemas().into_iter();
        let mains = schemas.filter(|it| &*it.schema == MAIN_SCHEMA);
        let rows = mains
            .map(|it| vec![text(&*it.database), Expr::boolean(&*it.database == TEMP_DATABASE)]);
        table_of("database_name, internal BOOLEAN", rows.collect())
    }

    fn duckdb_tables(&self) -> Result<BoundQuery> {
        let rows = self.rows_of_objects(|name, object| {
            let Object::Table(table) = object else { return Vec::new() };
            let size = match self.context.names.relation(name) {
                Ok(Relation::Table(rows)) => rows.row_count().get_value().map(|&rows| rows as i64),
                _ => None,
            };
            let has_primary_key = table.keys.iter().any(|key| key.kind == KeyKind::Primary);
            let mut row = row_of(name, remarks(name, table.comment.as_deref()));
            row.extend([Expr::boolean(has_primary_key), number(size)]);
            row.extend([table.columns.len(), table.keys.len(), table.checks.len()].map(count));
            row.push(text(&*redacted(&create_table(name, table))));
            vec![row]
        });
        let columns = format!(
            "database_name, schema_name, table_name, {REMARKS}, has_primary_key BOOLEAN,
             estimated_size BIGINT, column_count BIGINT, index_count BIGINT,
             check_constraint_count BIGINT, sql"
        );
        table_of(&columns, rows)
    }

    fn duckdb_views(&self) -> Result<BoundQuery> {
        let mut rows = Vec::new();
        for found in self.relations() {
            let Object::View(view) = &found.object else { continue };
            let mut row = row_of(&found.name, remarks(&found.name, view.comment.as_deref()));
            row.extend([count(self.columns_of(&found)?.len()), text(&*redacted(&view.sql))]);
            rows.push(row);
        }
        let columns =
            format!("database_name, schema_name, view_name, {REMARKS}, column_count BIGINT, sql");
        table_of(&columns, rows)
    }

    fn duckdb_columns(&self) -> Result<BoundQuery> {
        let mut rows = Vec::new();
        for found in self.relations() {
            for (position, column) in (1..).zip(self.columns_of(&found)?) {
                let mut row = row_of(&found.name, [text(&*column.name), number(position)]);
                row.extend([text(column.comment.as_deref()), Expr::boolean(false)]);
                row.extend([text(column.default.as_deref()), Expr::boolean(!column.is_required)]);
                row.push(text(&*column.ty.to_string()));
                row.extend(numeric_form(&column.ty).map(number));
                rows.push(row);
            }
        }
        let columns = "database_name, schema_name, table_name, column_name, column_index INTEGER,
                       comment, internal BOOLEAN, column_default, is_nullable BOOLEAN, data_type,
                       numeric_precision INTEGER, numeric_precision_radix INTEGER,
                       numeric_scale INTEGER";
        table_of(columns, rows)
    }

    fn duckdb_constraints(&self) -> Result<BoundQuery> {
        let mut rows = Vec::new();
        for it in self.constraints() {
            let names = it.columns.iter().map(|name| text(&**name)).collect();
            let names = self.call("list_value", names, None)?;
            let of_key = || format!("{}({})", it.kind, it.columns.join(", "));
            let written = it.condition.clone().unwrap_or_else(of_key);
            rows.push(row_of(&it.table, [text(it.kind), text(&*written), names, text(&*it.name)]));
        }
        let columns = "database_name, schema_name, table_name, constraint_type, constraint_text,
                       constraint_column_names VARCHAR[], constraint_name";
        table_of(columns, rows)
    }

    fn duckdb_indexes(&self) -> Result<BoundQuery> {
        let rows = self.rows_of_objects(|name, object| {
            let Object::Table(table) = object else { return Vec::new() };
            let rows = table.keys.iter().filter(|key| key.is_index()).map(|key| {
                let parts = format!("[{}]", table.part_names(key).join(", "));
                let mut row = named_in(name, &key.name);
                row.extend([text(&*name.table), text(key.comment.as_deref())]);
                row.extend([Expr::boolean(key.is_unique()), Expr::boolean(false), text(&*parts)]);
                row.push(text(&*redacted(&create_index(name, table, key))));
                row
            });
            rows.collect()
        });
        let columns = "database_name, schema_name, index_name, table_name, comment,
                       is_unique BOOLEAN, is_primary BOOLEAN, expressions, sql";
        table_of(columns, rows)
    }

    fn sqlite_schema(&mut self) -> Result<BoundQuery> {
        self.query(&*parse_query(
            "SELECT 'table' AS type, table_name AS name, table_name AS tbl_name, 0 AS rootpage, sql
             FROM duckdb_tables()
             UNION ALL SELECT 'view', view_name, view_name, 0, sql FROM duckdb_views()
             UNION ALL SELECT 'index', index_name, table_name, 0, sql FROM duckdb_indexes()",
        )?)
    }

    /// Each zone as it is at the start of the statement.
    fn time_zones(&self) -> Result<BoundQuery> {
        let now = self.environment.now;
        let row = |zone: Tz| {
            let offset = Interval::of_micros(i64::from(zone.utc_offset(now)) * MICROS_PER_SECOND);
            vec![
                text(zone.name()),
                text(&*zone.abbreviation(now)),
                Expr::literal(offset, Type::Interval),
                Expr::boolean(zone.is_summer_time(now)),
            ]
        };
        let rows = Tz::all_names().filter_map(Tz::named).map(row).collect();
        table_of("name, abbrev, utc_offset INTERVAL, is_dst BOOLEAN", rows)
    }

    fn duckdb_secrets(&self) -> Result<BoundQuery> {
        let mut rows = Vec::new();
        for SecretSummary { name, kind, provider, scopes } in self.context.names.secrets() {
            let scopes = scopes.iter().map(|scope| text(&*redacted(scope))).collect();
            let mut row = vec![text(&*name), text(&*kind), text(&*provider)];
            row.extend([Expr::boolean(false), text("memory")]);
            row.push(self.call("list_value", scopes, None)?);
            rows.push(row);
        }
        table_of("name, type, provider, persistent BOOLEAN, storage, scope VARCHAR[]", rows)
    }

    fn duckdb_sequences(&self) -> Result<BoundQuery> {
        let rows = self.rows_of_objects(|name, object| {
            let Object::Sequence(sequence) = object else { return Vec::new() };
            let it = &sequence.definition;
            let mut row = row_of(name, remarks(name, it.comment.as_deref()));
            row.extend([it.start, it.least, it.greatest, it.increment].map(number));
            row.extend([Expr::boolean(it.cycles), number(sequence.latest().ok())]);
            vec![row]
        });
        let columns = format!(
            "database_name, schema_name, sequence_name, {REMARKS}, start_value BIGINT,
             min_value BIGINT, max_value BIGINT, increment_by BIGINT, cycle BOOLEAN,
             last_value BIGINT"
        );
        table_of(&columns, rows)
    }
}

/// A setting has no list or struct for its value.
pub(in crate::sql::binder) fn literal_of(value: &SettingValue) -> Expr {
    match value {
        SettingValue::Boolean(value) => Expr::boolean(*value),
        SettingValue::Integer(value) => number(*value),
        SettingValue::Text(value) => text(&**value),
        _ => Expr::null(Type::Varchar),
    }
}
