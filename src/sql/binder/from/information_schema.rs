//! The catalog as tables: the views of `information_schema`, the forms of SHOW that rest on them,
//! and `table_files`.

use sqlparser::ast::{self, FunctionArg};

use crate::data::Type;
use crate::plan::{Column, Expr, Plan};
use crate::redaction::redacted;
use crate::sql::binder::{Binder, BoundQuery, place_of};
use crate::sql::objects::{
    ColumnDefinition, FullName, KeyKind, Named, Namespace, Object, TEMP_DATABASE, TableDefinition,
};
use crate::sql::parser::definition::Kind;
use crate::sql::parser::parse_query;
use crate::{Error, Result};

const VIEWS: [&str; 7] = [
    "check_constraints",
    "columns",
    "key_column_usage",
    "schemata",
    "table_constraints",
    "tables",
    "views",
];

const OF_TABLE: &str = "table_catalog table_schema table_name";
const OF_CONSTRAINT: &str = "constraint_catalog constraint_schema constraint_name";

/// A column is text, unless its name is among these.
const NUMBERS: &str = "ordinal_position character_maximum_length numeric_precision \
                       numeric_precision_radix numeric_scale rows bytes";

pub(super) type Row = Vec<Expr>;

pub(super) fn text<'a>(value: impl Into<Option<&'a str>>) -> Expr {
    value.into().map_or(Expr::null(Type::Varchar), |value| Expr::literal(value, Type::Varchar))
}

pub(super) fn number(value: impl Into<Option<i64>>) -> Expr {
    value.into().map_or(Expr::null(Type::BigInt), |value| Expr::literal(value, Type::BigInt))
}

fn yes_or_no(is_so: bool) -> Expr {
    text(if is_so { "YES" } else { "NO" })
}

/// The database and schema of `place`, and then `name`.
pub(super) fn named_in(place: &FullName, name: &str) -> Row {
    vec![text(&*place.catalog), text(&*place.schema), text(name)]
}

pub(super) fn row_of(table: &FullName, rest: impl IntoIterator<Item = Expr>) -> Row {
    named_in(table, &table.table).into_iter().chain(rest).collect()
}

/// `names` have white space between them.
fn table_of(names: &[&str], rows: Vec<Row>) -> BoundQuery {
    let column = |name: &str| match NUMBERS.split(' ').any(|own| own == name) {
        true => Column::new(name, Type::BigInt),
        false if name == "is_current" => Column::new(name, Type::Boolean),
        false => Column::new(name, Type::Varchar),
    };
    let columns = Vec::from_iter(names.iter().flat_map(|some| some.split_whitespace()).map(column));
    BoundQuery { plan: Plan::Values { columns: columns.clone(), rows }, columns }
}

/// Its precision, the base that this counts in, and its scale.
pub(super) fn numeric_form(ty: &Type) -> [Option<i64>; 3] {
    let bits = match ty {
        Type::Decimal { precision, scale } => {
            return [i64::from(*precision), 10, i64::from(*scale)].map(Some);
        }
        Type::TinyInt => 8,
        Type::SmallInt => 16,
        Type::Integer => 32,
        Type::BigInt => 64,
        Type::HugeInt => 128,
        Type::Float => 24,
        Type::Double => 53,
        _ => return [None; 3],
    };
    [bits, 2, 0].map(Some)
}

fn column_row(table: &FullName, position: i64, column: &ColumnDefinition) -> Row {
    let generated = column.generated.as_deref();
    let mut row = row_of(table, [text(&*column.name), number(position)]);
    row.extend([text(column.default.as_deref()), yes_or_no(!column.is_required)]);
    row.extend([text(&*column.ty.to_string()), number(None)]);
    row.extend(numeric_form(&column.ty).map(number));
    row.extend([text(if generated.is_some() { "ALWAYS" } else { "NEVER" }), text(generated)]);
    row.push(text(column.comment.as_deref()));
    row
}

/// A constraint of a table. NOT NULL counts as a CHECK.
pub(super) struct Constraint {
    pub table: FullName,
    pub name: String,
    pub kind: &'static str,
    pub columns: Vec<String>,
    pub condition: Option<String>,
}

fn constraints_of(table: &FullName, definition: &TableDefinition) -> Vec<Constraint> {
    let check = |name: String, condition: String| Constraint {
        table: table.clone(),
        name,
        kind: "CHECK",
        columns: Vec::new(),
        condition: Some(condition),
    };
    let mut all = Vec::new();
    for key in definition.keys.iter().filter(|key| !key.is_index()) {
        all.push(Constraint {
            table: table.clone(),
            name: key.name.clone(),
            kind: if key.kind == KeyKind::Primary { "PRIMARY KEY" } else { "UNIQUE" },
            columns: definition.part_names(key).into_iter().map(str::to_owned).collect(),
            condition: None,
        });
    }
    for own in &definition.checks {
        all.push(check(own.name.clone(), format!("CHECK({})", own.condition)));
    }
    for ColumnDefinition { name, .. } in definition.columns.iter().filter(|it| it.is_required) {
        all.push(check(format!("{}_{name}_not_null", table.table), format!("{name} IS NOT NULL")));
    }
    all
}

impl Binder<'_> {
    pub(super) fn information_schema(&mut self, view: &ast::Ident) -> Result<BoundQuery> {
        Ok(match view.value.to_ascii_lowercase().as_str() {
            "schemata" => {
                let schemas = self.context.names.schemas().into_iter();
                let rows = schemas.map(|it| vec![text(&*it.database), text(&*it.schema)]);
                table_of(&["catalog_name schema_name"], rows.collect())
            }
            "tables" => self.table_list(),
            "views" => {
                let row = |Named { name, object }| match object {
                    Object::View(view) => Some(row_of(&name, [text(&*redacted(&view.sql))])),
                    _ => None,
                };
                let rows = self.relations().filter_map(row).collect();
                table_of(&[OF_TABLE, "view_definition"], rows)
            }
            "columns" => self.column_list()?,
            "table_constraints" => {
                let row = |it: Constraint| {
                    [named_in(&it.table, &it.name), row_of(&it.table, [text(it.kind)])].concat()
                };
                let rows = self.constraints().map(row).collect();
                table_of(&[OF_CONSTRAINT, OF_TABLE, "constraint_type"], rows)
            }
            "key_column_usage" => {
                let mut rows = Vec::new();
                for key in self.constraints() {
                    for (position, column) in (1..).zip(&key.columns) {
                        let own = row_of(&key.table, [text(&**column), number(position)]);
                        rows.push([named_in(&key.table, &key.name), own].concat());
                    }
                }
                table_of(&[OF_CONSTRAINT, OF_TABLE, "column_name ordinal_position"], rows)
            }
            "check_constraints" => {
                let row = |it: Constraint| {
                    Some([named_in(&it.table, &it.name), vec![text(&*it.condition?)]].concat())
                };
                let rows = self.constraints().filter_map(row).collect();
                table_of(&[OF_CONSTRAINT, "check_clause"], rows)
            }
            _ => {
                let error = Error::name(format!("information_schema has no `{}`", view.value));
                return Err(error
                    .at(place_of(view))
                    .with_hint(format!("it has {}", VIEWS.join(", "))));
            }
        })
    }

    pub(super) fn relations(&self) -> impl Iterator<Item = Named> + use<> {
        let all = self.context.names.objects().into_iter();
        all.filter(|found| found.object.namespace() == Namespace::Relation)
    }

    pub(super) fn constraints(&self) -> impl Iterator<Item = Constraint> + use<> {
        self.relations().flat_map(|Named { name, object }| match object {
            Object::Table(definition) => constraints_of(&name, &definition),
            _ => Vec::new(),
        })
    }

    /// A file or a table of the program's counts as a view, since it cannot be changed.
    fn table_list(&self) -> BoundQuery {
        let row = |Named { name, object }| {
            let (kind, comment) = match &object {
                Object::Table(table) if &*name.catalog == TEMP_DATABASE => {
                    ("LOCAL TEMPORARY", table.comment.as_deref())
                }
                Object::Table(table) => ("BASE TABLE", table.comment.as_deref()),
                Object::View(view) if view.is_materialized => {
                    ("MATERIALIZED VIEW", view.comment.as_deref())
                }
                Object::View(view) => ("VIEW", view.comment.as_deref()),
                _ => ("VIEW", None),
            };
            row_of(&name, [text(kind), yes_or_no(!kind.ends_with("VIEW")), text(comment)])
        };
        let rows = self.relations().map(row).collect();
        table_of(&[OF_TABLE, "table_type is_insertable_into TABLE_COMMENT"], rows)
    }

    fn column_list(&mut self) -> Result<BoundQuery> {
        let mut rows = Vec::new();
        for found in self.relations() {
            let columns = self.columns_of(&found)?;
            let numbered = (1..).zip(&columns);
            rows.extend(
                numbered.map(|(position, column)| column_row(&found.name, position, column)),
            );
        }
        let names = "column_name ordinal_position column_default is_nullable data_type \
                     character_maximum_length numeric_precision numeric_precision_radix \
                     numeric_scale is_generated generation_expression COLUMN_COMMENT";
        Ok(table_of(&[OF_TABLE, names], rows))
    }

    /// A view that no longer binds has none, so that it does not hide the other tables.
    pub(super) fn columns_of(&self, found: &Named) -> Result<Vec<ColumnDefinition>> {
        if let Object::Table(definition) = &found.object {
            return Ok(definition.columns.clone());
        }
        let mut binder = Binder::new(self.context, self.environment);
        let fields = match binder.relation(&found.name, &found.name.table) {
            Ok(query) => query.fields(),
            Err(error) if error.replan().is_some() => return Err(error),
            Err(_) => Vec::new(),
        };
        let mut columns = TableDefinition::of(fields, Vec::new()).columns;
        if let Object::View(view) = &found.object {
            for column in &mut columns {
                column.comment =
                    view.column_comments.get(&column.name.to_ascii_lowercase()).cloned();
            }
        }
        Ok(columns)
    }

    pub(super) fn databases(&mut self) -> Result<BoundQuery> {
        self.query(&*parse_query(
            "SELECT DISTINCT catalog_name AS database_name FROM information_schema.schemata
             WHERE catalog_name <> 'temp' ORDER BY 1",
        )?)
    }

    /// A view that cannot be bound now, as its files are missing, has NULL for its columns.
    pub(super) fn all_tables(&mut self) -> Result<BoundQuery> {
        self.query(&*parse_query(
            "SELECT table_catalog AS database, table_schema AS schema, table_name AS name,
                 column_names, column_types, table_catalog = 'temp' AS temporary
             FROM information_schema.tables LEFT JOIN (
                 SELECT table_catalog, table_schema, table_name,
                     list(column_name ORDER BY ordinal_position) AS column_names,
                     list(data_type ORDER BY ordinal_position) AS column_types
                 FROM information_schema.columns GROUP BY ALL
             ) USING (table_catalog, table_schema, table_name)
             ORDER BY 1, 2, 3",
        )?)
    }

    pub(super) fn table_files(&mut self, args: &[FunctionArg]) -> Result<BoundQuery> {
        let name = self.table_name_in("table_files", args)?;
        let files = self.context.names.table_files(&self.required(Kind::Table, &name)?.name)?;
        let rows = files.iter().map(|file| {
            let sizes = [file.rows as i64, file.bytes as i64].map(number);
            [&[text(&*file.path)], &sizes[..], &[Expr::boolean(file.is_current)]].concat()
        });
        Ok(table_of(&["file rows bytes is_current"], rows.collect()))
    }
}
