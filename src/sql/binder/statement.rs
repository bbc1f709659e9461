//! The statements besides queries: EXPLAIN, CREATE, INSERT, DROP and SET.

use sqlparser::ast::helpers::stmt_create_table::CreateTableBuilder;
use sqlparser::ast::{
    self, ColumnOption, DescribeAlias, ObjectType, SetExpr, TableConstraint, TableObject,
};

use super::lift::{forbid, lift_subqueries};
use super::query::refuse_query_extras;
use super::scope::{NameIndex, Scope};
use super::select::Item;
use super::types::bind_type;
use super::typing::cast;
use super::{
    Binder, BoundQuery, counted, parts, place, place_of, refuse, refuse_syntax, simple_name,
};
use crate::data::{Field, Type, same_name, unique_names};
use crate::functions::cast::OnFailure;
use crate::plan::{Column, Expr, Plan, Relation, Setting, Stored};
use crate::sql::Statement;
use crate::sql::parser::{
    COPY_MARK, IF_NEW_MARK, TABLE_MACRO_MARK, VARIABLE_MARK, is_mark, is_marked, is_nothing,
    parse_expr, parse_stored,
};
use crate::{Error, Result};

/// What a statement asks for.
pub(crate) enum Command {
    Query(BoundQuery),
    Explain(BoundQuery),
    /// Runs the query, and gives its plan with what each node did.
    Analyze(BoundQuery),
    /// With `rows`, whose columns are those of the table.
    CreateTable {
        creation: Creation,
        definition: TableDefinition,
        rows: Option<BoundQuery>,
    },
    CreateView {
        creation: Creation,
        view: Stored,
    },
    /// `rows` has the columns of the table.
    Insert {
        table: String,
        rows: BoundQuery,
    },
    /// Writes `rows` to a file.
    Copy {
        rows: BoundQuery,
        path: String,
        options: Vec<Setting>,
    },
    Drop {
        names: Vec<String>,
        is_view: bool,
    },
    Set(Setting),
    /// One row of one column, which has the variable's name.
    SetVariable(BoundQuery),
    CreateMacro {
        creation: Creation,
        definition: Stored,
    },
    DropMacro(String),
}

impl Command {
    /// The rows that it reads, if any.
    pub fn query(&self) -> Option<&BoundQuery> {
        match self {
            Self::Query(query)
            | Self::Explain(query)
            | Self::Analyze(query)
            | Self::SetVariable(query)
            | Self::Copy { rows: query, .. }
            | Self::Insert { rows: query, .. } => Some(query),
            Self::CreateTable { rows, .. } => rows.as_ref(),
            _ => None,
        }
    }

    pub fn query_mut(&mut self) -> Option<&mut BoundQuery> {
        match self {
            Self::Query(query)
            | Self::Explain(query)
            | Self::Analyze(query)
            | Self::SetVariable(query)
            | Self::Copy { rows: query, .. }
            | Self::Insert { rows: query, .. } => Some(query),
            Self::CreateTable { rows, .. } => rows.as_mut(),
            _ => None,
        }
    }
}

/// A new name, and what to do if it is taken.
pub(crate) struct Creation {
    pub name: String,
    pub or_replace: bool,
    pub if_not_exists: bool,
}

/// The columns of a table and the rules for its rows. Numbers are positions among `fields`.
#[derive(Clone, Default)]
pub(crate) struct TableDefinition {
    pub fields: Vec<Field>,
    /// As SQL, since a default such as `now()` is bound for each INSERT.
    pub defaults: Vec<(usize, String)>,
    pub not_null: Vec<usize>,
    pub primary_key: Vec<usize>,
    /// The primary key is among them.
    pub unique_keys: Vec<Vec<usize>>,
}

impl TableDefinition {
    fn add_key(&mut self, key: Vec<usize>, is_primary: bool) -> Result<()> {
        if is_primary {
            if !self.primary_key.is_empty() {
                return Err(Error::syntax("a table can have only one PRIMARY KEY"));
            }
            self.not_null.extend(&key);
            self.primary_key.clone_from(&key);
        }
        self.unique_keys.push(key);
        Ok(())
    }
}

/// Finds the position of a name among `fields`.
fn finder(fields: &[Field]) -> impl Fn(&ast::Ident) -> Result<usize> {
    let names = NameIndex::of(fields.iter().map(|field| &*field.name));
    move |name| {
        let unknown = || Scope::unknown_column(name, fields.iter().map(|field| &*field.name));
        names.positions(&name.value).first().copied().ok_or_else(unknown)
    }
}

/// A stored column needs a real type, where a query can leave that of NULL open.
fn storable(ty: &Type) -> Type {
    match ty {
        Type::Null => Type::Integer,
        Type::List(element) => Type::list(storable(element)),
        Type::Map(key, value) => Type::map(storable(key), storable(value)),
        Type::Struct(fields) => Type::Struct(
            fields.iter().map(|field| Field::new(&*field.name, storable(&field.ty))).collect(),
        ),
        other => other.clone(),
    }
}

/// `values`, computed over `input` and cast to the types of `fields`.
fn conformed(input: Plan, values: Vec<Expr>, fields: &[Field]) -> Result<BoundQuery> {
    let columns: Vec<Column> =
        fields.iter().map(|field| Column::new(field.name.as_str(), field.ty.clone())).collect();
    let conform = |(column, value): (&Column, Expr)| {
        Ok((column.clone(), cast(value, &column.ty, OnFailure::Error, None)?))
    };
    Ok(BoundQuery {
        plan: input.map(columns.iter().zip(values).map(conform).collect::<Result<_>>()?),
        columns,
    })
}

impl Binder<'_> {
    pub(super) fn statement(
        &mut self,
        syntax: ast::Statement,
        written: &Statement,
    ) -> Result<Command> {
        use ast::Statement as S;
        let command = match syntax {
            S::Query(query) => self.query(&query).map(Command::Query),
            S::Explain {
                describe_alias: DescribeAlias::Explain,
                analyze,
                verbose,
                query_plan,
                estimate,
                statement,
                format,
                options,
            } => match *statement {
                _ if verbose || query_plan || estimate || format.is_some() || options.is_some() => {
                    Err(Error::unsupported("an option of EXPLAIN"))
                }
                statement => match self.statement(statement, written)? {
                    Command::Query(query) if analyze => Ok(Command::Analyze(query)),
                    _ if analyze => {
                        Err(Error::unsupported("EXPLAIN ANALYZE of what is not a query"))
                    }
                    Command::Query(query)
                    | Command::Copy { rows: query, .. }
                    | Command::Insert { rows: query, .. }
                    | Command::CreateTable { rows: Some(query), .. } => Ok(Command::Explain(query)),
                    _ => Err(Error::unsupported("EXPLAIN of a statement that reads no rows")),
                },
            },
            S::CreateTable(create) => self.create_table(create),
            S::CreateView(create) => self.create_view(&create, written),
            S::Call(call) if is_marked(&call.name, COPY_MARK) => self.copy_to(&call),
            S::Insert(insert) => self.insert(&insert),
            S::Drop {
                object_type: kind @ (ObjectType::Table | ObjectType::View),
                if_exists,
                names,
                purge: false,
                table: None,
                ..
            } => {
                let name = |name: &ast::ObjectName| {
                    let name = simple_name(name)?;
                    let exists = self
                        .catalog
                        .relation_names()
                        .iter()
                        .any(|known| same_name(known, &name.value));
                    if exists || if_exists {
                        Ok(name.value.clone())
                    } else {
                        Err(self.unknown_relation(&name.value).at(place_of(name)))
                    }
                };
                Ok(Command::Drop {
                    names: names.iter().map(name).collect::<Result<_>>()?,
                    is_view: kind == ObjectType::View,
                })
            }
            S::Set(ast::Set::SingleAssignment { hivevar: false, variable, values, scope })
                if values.len() == 1 && scope != Some(ast::ContextModifier::Local) =>
            {
                match parts(&variable)?[..] {
                    [mark, name] if is_mark(mark, VARIABLE_MARK) => {
                        self.set_variable(name, &values[0])
                    }
                    _ => self.setting(simple_name(&variable)?, &values[0]).map(Command::Set),
                }
            }
            S::Set(ast::Set::SetTimeZone { value, local: false }) => {
                self.setting(&ast::Ident::new("timezone"), &value).map(Command::Set)
            }
            S::CreateMacro { or_replace, temporary: _, name, args, definition } => {
                self.check_macro(&args.unwrap_or_default(), &definition)?;
                let (name, if_not_exists) = match parts(&name)?[..] {
                    [mark, name] if is_mark(mark, IF_NEW_MARK) => (name, true),
                    _ => (simple_name(&name)?, false),
                };
                let creation = Creation { name: name.value.clone(), or_replace, if_not_exists };
                Ok(Command::CreateMacro {
                    creation,
                    definition: Stored { sql: written.text().into() },
                })
            }
            S::DropFunction(ast::DropFunction { if_exists, func_desc, .. })
                if func_desc.len() == 1 =>
            {
                self.drop_macro(&func_desc[0], if_exists)
            }
            _ => {
                let words: Vec<&str> = written.text().split_whitespace().take(2).collect();
                let is_two_words = matches!(
                    words[0].to_ascii_uppercase().as_str(),
                    "CREATE" | "DROP" | "ALTER" | "SHOW" | "SET"
                );
                Err(Error::unsupported(
                    words[..if is_two_words { words.len() } else { 1 }].join(" ").to_uppercase(),
                ))
            }
        };
        command.map_err(|error| error.at(written.span()))
    }

    fn drop_macro(&self, written: &ast::FunctionDesc, if_exists: bool) -> Result<Command> {
        refuse(&[(written.args.is_some(), "a signature in DROP")], &written.name)?;
        let wants_table = is_marked(&written.name, TABLE_MACRO_MARK);
        let path = ast::ObjectName(written.name.0[usize::from(wants_table)..].to_vec());
        let name = simple_name(&path)?;
        let exists = match self.catalog.macro_named(&name.value) {
            Some(stored) if wants_table => matches!(
                parse_stored(&stored.sql)?,
                ast::Statement::CreateMacro { definition: ast::MacroDefinition::Table(_), .. }
            ),
            found => found.is_some(),
        };
        if exists {
            Ok(Command::DropMacro(name.value.clone()))
        } else if if_exists {
            // A scalar macro of that name stays.
            Ok(Command::Drop { names: Vec::new(), is_view: false })
        } else {
            let kind = if wants_table { "table macro" } else { "macro" };
            Err(Error::name(format!("no {kind} named `{}`", name.value)).at(place_of(name)))
        }
    }

    fn set_variable(&mut self, name: &ast::Ident, written: &ast::Expr) -> Result<Command> {
        let mut item = Item { name: name.value.clone(), expr: self.expr(written)? };
        forbid(&item.expr, "SET VARIABLE")?;
        Ok(Command::SetVariable(BoundQuery::of(
            lift_subqueries(Plan::unit(), [&mut item.expr]),
            vec![item],
        )))
    }

    fn create_table(&mut self, mut create: ast::CreateTable) -> Result<Command> {
        let (columns, constraints, query) = (
            std::mem::take(&mut create.columns),
            std::mem::take(&mut create.constraints),
            create.query.take(),
        );
        // Every table lasts as long as the session, so TEMPORARY changes nothing.
        let understood = CreateTableBuilder::new(create.name.clone())
            .or_replace(create.or_replace)
            .temporary(create.temporary)
            .if_not_exists(create.if_not_exists);
        if understood.build().to_string() != create.to_string() {
            return Err(Error::unsupported(format!("`{}`", create.to_string().replace(" ()", ""))));
        }
        let creation = Creation {
            name: simple_name(&create.name)?.value.clone(),
            or_replace: create.or_replace,
            if_not_exists: create.if_not_exists,
        };
        let Some(query) = query else {
            return Ok(Command::CreateTable {
                creation,
                definition: self.definition(&columns, &constraints)?,
                rows: None,
            });
        };
        refuse(
            &[(
                !columns.is_empty() || !constraints.is_empty(),
                "CREATE TABLE with both column definitions and a query",
            )],
            &create.name,
        )?;
        let BoundQuery { plan, columns } = self.query(&query)?;
        let names = unique_names(columns.iter().map(|column| column.name.to_string()));
        let fields: Vec<Field> = names
            .into_iter()
            .zip(&columns)
            .map(|(name, column)| Field::new(name, storable(&column.ty)))
            .collect();
        let rows = conformed(plan, columns.iter().map(Column::expr).collect(), &fields)?;
        Ok(Command::CreateTable {
            creation,
            definition: TableDefinition { fields, ..Default::default() },
            rows: Some(rows),
        })
    }

    fn definition(
        &mut self,
        columns: &[ast::ColumnDef],
        constraints: &[TableConstraint],
    ) -> Result<TableDefinition> {
        let (mut table, mut names) = (TableDefinition::default(), foldhash::HashSet::default());
        if !(1..=crate::data::MAX_COLUMNS).contains(&columns.len()) {
            return Err(Error::limit("a table must have from 1 to 50,000 columns"));
        }
        for (index, ast::ColumnDef { name, data_type, options }) in columns.iter().enumerate() {
            if !names.insert(name.value.to_ascii_lowercase()) {
                return Err(Error::name(format!("two columns are named `{}`", name.value))
                    .at(place_of(name)));
            }
            let ty = bind_type(data_type).map_err(|error| error.at(place_of(name)))?;
            for option in options {
                match &option.option {
                    ColumnOption::Null => {}
                    ColumnOption::NotNull => table.not_null.push(index),
                    ColumnOption::PrimaryKey(_) if option.option.to_string() == "PRIMARY KEY" => {
                        table
                            .add_key(vec![index], true)
                            .map_err(|error| error.at(place_of(name)))?
                    }
                    ColumnOption::Unique(_) if option.option.to_string() == "UNIQUE" => {
                        table.add_key(vec![index], false)?
                    }
                    ColumnOption::Default(value)
                        if table.defaults.last().is_none_or(|(of, _)| *of != index) =>
                    {
                        let bound = cast(self.expr(value)?, &ty, OnFailure::Error, place(value))?;
                        super::lift::forbid_where(&bound, "DEFAULT", |kind| kind.needs_a_node())?;
                        table.defaults.push((index, as_sql(value)));
                    }
                    other => {
                        return Err(Error::unsupported(format!("`{other}`")).at(place_of(name)));
                    }
                }
            }
            table.fields.push(Field::new(name.value.as_str(), ty));
        }
        for constraint in constraints {
            let (key, is_primary) = match constraint {
                TableConstraint::PrimaryKey(key) => (&key.columns, true),
                TableConstraint::Unique(key) => (&key.columns, false),
                other => return Err(refuse_syntax(other)),
            };
            let names =
                Vec::from_iter(key.iter().map(|member| member.column.expr.to_string())).join(", ");
            if !constraint
                .to_string()
                .ends_with(&format!("{} ({names})", if is_primary { "KEY" } else { "UNIQUE" }))
            {
                return Err(refuse_syntax(constraint));
            }
            let member = |member: &ast::IndexColumn| match &member.column.expr {
                ast::Expr::Identifier(name) => finder(&table.fields)(name),
                other => Err(refuse_syntax(other)),
            };
            let key = key.iter().map(member).collect::<Result<_>>()?;
            table.add_key(key, is_primary).map_err(|error| error.at(place(constraint)))?;
        }
        Ok(table)
    }

    fn create_view(&mut self, create: &ast::CreateView, written: &Statement) -> Result<Command> {
        let ast::CreateView {
            or_alter,
            or_replace,
            materialized,
            secure,
            name,
            name_before_not_exists: _,
            columns,
            query,
            options,
            cluster_by,
            comment,
            with_no_schema_binding,
            if_not_exists,
            temporary: _,
            copy_grants,
            to,
            params,
        } = create;
        let has_options = *options != ast::CreateTableOptions::None
            || !cluster_by.is_empty()
            || comment.is_some()
            || to.is_some()
            || params.is_some();
        let has_flags = *or_alter || *secure || *with_no_schema_binding || *copy_grants;
        refuse(
            &[
                (*materialized, "CREATE MATERIALIZED VIEW"),
                (has_options || has_flags, "an option of CREATE VIEW"),
            ],
            name,
        )?;
        let name = simple_name(name)?.value.clone();
        self.views.push(name.clone());
        let available = self.query(query)?.columns.len();
        if let Some(extra) = columns.get(available) {
            return Err(Error::name(format!(
                "the view has {}, but {} names",
                counted(available, "column"),
                columns.len()
            ))
            .at(place_of(&extra.name)));
        }
        let creation = Creation { name, or_replace: *or_replace, if_not_exists: *if_not_exists };
        Ok(Command::CreateView { creation, view: Stored { sql: written.text().into() } })
    }

    fn insert(&mut self, insert: &ast::Insert) -> Result<Command> {
        let TableObject::TableName(written) = &insert.table else {
            return Err(refuse_syntax(&insert.table));
        };
        let has_conflict_clause =
            insert.or.is_some() || insert.ignore || insert.on.is_some() || insert.replace_into;
        let has_other_clause = insert.overwrite
            || !insert.assignments.is_empty()
            || insert.partitioned.is_some()
            || insert.overriding.is_some()
            || insert.priority.is_some()
            || insert.insert_alias.is_some()
            || insert.settings.is_some()
            || insert.format_clause.is_some()
            || insert.multi_table_insert_type.is_some()
            || !insert.after_columns.is_empty();
        let extras = [
            (has_conflict_clause, "a conflict clause in INSERT"),
            (insert.returning.is_some() || insert.output.is_some(), "RETURNING"),
            (has_other_clause, "this form of INSERT"),
        ];
        refuse(&extras, written)?;
        let has_values =
            insert.source.as_ref().is_some_and(|query| matches!(*query.body, SetExpr::Values(_)));
        let is_by_position = has_values || !insert.columns.is_empty();
        refuse(
            &[(insert.by_name && is_by_position, "BY NAME with VALUES or a list of columns")],
            written,
        )?;
        insert.source.as_deref().map_or(Ok(()), refuse_query_extras)?;
        let name = simple_name(written)?;
        let table = match self.catalog.relation(&name.value)? {
            Some(Relation::Table(table)) => table,
            Some(Relation::View(_) | Relation::Recast(..)) => {
                return Err(Error::types(format!("`{}` is a view, and takes no rows", name.value))
                    .at(place_of(name)));
            }
            None => return Err(self.unknown_relation(&name.value).at(place_of(name))),
        };
        let fields = table.fields();
        let position = finder(fields);
        let default = |binder: &mut Self, target: usize| match table.rules(target).default_sql {
            Some(sql) => binder.expr(&parse_expr(&sql)?),
            None => Ok(Expr::null(fields[target].ty.clone())),
        };
        let mut targets = insert
            .columns
            .iter()
            .map(|column| position(simple_name(column)?))
            .collect::<Result<Vec<_>>>()?;
        if targets.is_empty() && insert.source.is_some() {
            targets.extend(0..fields.len());
        }
        let source = match insert.source.as_deref() {
            None => BoundQuery { plan: Plan::unit(), columns: Vec::new() },
            // Each cell is cast to its column, so the rows need no type in common.
            Some(ast::Query {
                with: None,
                body,
                order_by: None,
                limit_clause: None,
                fetch: None,
                ..
            }) if let SetExpr::Values(values) = &**body => {
                let rows = self.rows(values, |binder, column, cell| {
                    let Some(&target) = targets.get(column) else { return binder.expr(cell) };
                    let is_default = matches!(cell, ast::Expr::Identifier(word) if word.quote_style.is_none() && same_name(&word.value, "default"));
                    let value = if is_default { default(binder, target)? } else { binder.expr(cell)? };
                    let span = value.span;
                    cast(value, &fields[target].ty, OnFailure::Error, span)
                })?;
                self.values(rows)?
            }
            Some(query) => self.query(query)?,
        };
        if insert.by_name {
            targets = source
                .columns
                .iter()
                .map(|column| position(&ast::Ident::new(&*column.name)))
                .collect::<Result<_>>()?;
        }
        if source.columns.len() != targets.len() {
            let (wanted, given) = (counted(targets.len(), "value"), source.columns.len());
            return Err(Error::types(format!(
                "`{}` takes {wanted} for each row here, not {given}",
                name.value
            ))
            .at(place_of(name)));
        }
        let mut values: Vec<Option<Expr>> = vec![None; fields.len()];
        for (&target, column) in targets.iter().zip(&source.columns) {
            if values[target].replace(column.expr()).is_some() {
                return Err(Error::name(format!(
                    "the column `{}` is given twice",
                    fields[target].name
                ))
                .at(place_of(name)));
            }
        }
        let values = values
            .into_iter()
            .enumerate()
            .map(|(target, value)| value.map_or_else(|| default(self, target), Ok));
        Ok(Command::Insert {
            table: name.value.clone(),
            rows: conformed(source.plan, values.collect::<Result<_>>()?, fields)?,
        })
    }
}

/// sqlparser prints a quote in a string as it is if it follows a backslash or another quote.
fn as_sql(expr: &ast::Expr) -> String {
    let mut expr = expr.clone();
    _ = ast::visit_expressions_mut(&mut expr, |node| {
        if let ast::Expr::Value(literal) = node
            && let ast::Value::SingleQuotedString(text) = &literal.value
        {
            literal.value = ast::Value::Placeholder(format!("'{}'", text.replace('\'', "''")));
        }
        // No one can write the mark, but `a[1:-:2]` is a slice with no end too.
        if is_nothing(node) {
            *node = ast::Expr::Identifier(ast::Ident::new("-"));
        }
        std::ops::ControlFlow::<()>::Continue(())
    });
    expr.to_string()
}
