//! The tables that tell what the served session has. Each is a query of its own catalog.

use std::error::Error;

use sipql::arrow::datatypes::SchemaRef;
use sipql::extend::{BatchStream, Scan, TableProvider};
use sipql::{Result, Session};

/// PostgreSQL has one database in view. Another that is attached shows as a schema of its name.
const SCHEMA: &str = "
    CASE WHEN table_catalog NOT IN ('temp', current_database())
             THEN if(table_schema = 'main', table_catalog, NULL)
         WHEN table_schema = 'main' THEN '{default_schema}'
         ELSE table_schema END";

/// What tells one table from all others.
const TABLE_KEY: &str = "to_json([table_catalog, table_schema, table_name])::VARCHAR";

const TABLES: [(&str, &str); 4] = [
    (
        "served_schemas",
        "SELECT DISTINCT {schema} AS schema
         FROM (SELECT catalog_name AS table_catalog, schema_name AS table_schema FROM information_schema.schemata)
         WHERE schema IS NOT NULL",
    ),
    (
        "served_relations",
        "SELECT {key} AS key, {schema} AS schema, table_name AS name, table_comment AS comment,
             if(view_definition IS NULL, 'r', 'v') AS kind, view_definition AS definition
         FROM information_schema.tables
         LEFT JOIN information_schema.views USING (table_catalog, table_schema, table_name)
         WHERE schema IS NOT NULL
         QUALIFY row_number() OVER (PARTITION BY schema, lower(name) ORDER BY table_catalog <> 'temp') = 1",
    ),
    (
        "served_columns",
        "SELECT {key} AS key, column_name AS name, ordinal_position AS position, data_type AS type,
             is_nullable = 'NO' AS is_required, column_default AS default_sql, column_comment AS comment
         FROM information_schema.columns",
    ),
    (
        "served_keys",
        "SELECT {key} AS key, constraint_name AS name, constraint_type = 'PRIMARY KEY' AS is_primary,
             list(column_name ORDER BY ordinal_position) AS columns
         FROM information_schema.table_constraints
         JOIN information_schema.key_column_usage USING (table_catalog, table_schema, table_name, constraint_name)
         GROUP BY ALL",
    ),
];

struct Served {
    session: Session,
    sql: String,
    schema: SchemaRef,
}

impl TableProvider for Served {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn scan(&self, _: &Scan) -> Result<BatchStream, Box<dyn Error + Send + Sync>> {
        Ok(Box::new(self.session.execute(&self.sql)?.into_iter().map(Ok)))
    }

    fn estimated_rows(&self) -> Option<u64> {
        Some(100)
    }
}

pub fn register(catalog: &Session, served: &Session, default_schema: &str) -> Result<()> {
    for (name, sql) in TABLES {
        let sql = sql.replace("{key}", TABLE_KEY).replace("{schema}", SCHEMA);
        let sql = sql.replace("{default_schema}", default_schema);
        let schema = served.sql(&sql)?.schema();
        catalog.register_provider(name, Served { session: served.clone(), sql, schema })?;
    }
    Ok(())
}
