//! From syntax tree to typed plan: resolves each name to a column id or a function, inserts casts,
//! and lays the clauses of a query out as nodes.
//!
//! Every part of the syntax tree is either bound or refused by name; none is ignored.
//!
//! A `statement` has queries, each `select` has its `from`, and all have `expr`essions. A `scope`
//! says which names mean which columns, and `names` which mean which tables. The `context` is the
//! session. `custom` binds the embedder's functions, `unsettled` follows columns whose type is in
//! doubt, and `dialect_hints` has advice for the SQL of other engines.

mod context;
mod custom;
mod dialect_hints;
mod expr;
mod from;
mod names;
mod scope;
mod select;
mod statement;
mod unsettled;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use sqlparser::ast::{self, Spanned};

pub(crate) use self::context::{
    Authority, BindContext, Files, Mask, Names, Relation, Runner, SecretSummary, SeededRandom,
    TableFile, TableRules,
};
pub(crate) use self::expr::literal;
use self::expr::many_keys::Origins;
pub(crate) use self::expr::types::type_named;
use self::from::filename::misses_filename;
use self::names::Home;
use self::scope::{Copies, Scope};
use self::select::Item;
use self::select::columns::Expansion;
use self::select::cte::Cte;
pub(crate) use self::statement::command::{Command, Edit, KeyCheck, Modification};
use self::statement::macros::Parameters;
use self::unsettled::UnsettledColumns;
use super::Statement;
use super::objects::{FullName, MAIN_SCHEMA};
use super::parser::{MAX_NESTING, parse_statement, span_of, too_deep};
use crate::data::{Field, same_name};
use crate::functions::Environment;
use crate::pipeline::cancel;
use crate::plan::{Column, Expr, Plan, Substitution, UnsettledList};
use crate::sql::objects::Stored;
use crate::{Error, Result, Span};

/// The most items in an IN list, or rows in VALUES.
const MAX_LIST: usize = 100_000;

/// The most tables in one FROM, or queries in one WITH.
const MAX_TABLES: usize = 10_000;

/// Parses and binds one statement. It needs a [deep stack](crate::pipeline::with_deep_stack).
pub(crate) fn bind(
    statement: &Statement,
    context: BindContext,
    environment: &Environment,
) -> Result<BoundStatement> {
    bind_command(context, environment, |binder| {
        binder.statement(parse_statement(statement.tokens()?)?, statement)
    })
}

/// Binds the query of a view, as a statement of its own.
pub(crate) fn bind_view(
    name: &FullName,
    view: &Stored,
    context: BindContext,
    environment: &Environment,
) -> Result<BoundStatement> {
    bind_command(context, environment, |binder| binder.view(name, view).map(Command::Query))
}

/// A scan is slower with the column `filename`, so files get one only once it has been missed,
/// or found where that of a file may be a rival.
fn bind_command(
    context: BindContext,
    environment: &Environment,
    bind: impl Fn(&mut Binder) -> Result<Command>,
) -> Result<BoundStatement> {
    let filename_has_rivals = Rc::new(Cell::new(false));
    let attempt = |offers_filename| {
        let filename_has_rivals = filename_has_rivals.clone();
        let mut binder =
            Binder { offers_filename, filename_has_rivals, ..Binder::new(context, environment) };
        let command = bind(&mut binder)?;
        binder.finish(command)
    };
    let first = attempt(false);
    let wants_filename = filename_has_rivals.get() || first.as_ref().is_err_and(misses_filename);
    if wants_filename { attempt(true) } else { first }
}

impl Binder<'_> {
    fn finish(self, command: Command) -> Result<BoundStatement> {
        let mut unsettled = Vec::new();
        if let Some(query) = command.query() {
            self.unsettled.check(&query.plan)?;
            unsettled.extend(query.columns.iter().map(|column| self.unsettled.of(&column.expr())));
        }
        let runs_its_query = command.query().is_some() && !matches!(command, Command::Explain(_));
        let sequences = if runs_its_query { self.sequences.take() } else { Vec::new() };
        Ok(BoundStatement { command, unsettled, sequences })
    }
}

pub(crate) struct BoundStatement {
    pub command: Command,
    /// For each column of the command's query.
    pub unsettled: UnsettledList,
    /// Those that it advances.
    pub sequences: Vec<FullName>,
}

/// A plan, and those of its columns that the query gives, under their names and in their order.
#[derive(Clone)]
pub(crate) struct BoundQuery {
    pub plan: Plan,
    pub columns: Vec<Column>,
}

impl BoundQuery {
    /// `items`, computed over `input`.
    fn of(input: Plan, items: Vec<Item>) -> Self {
        let plan = input.map(
            items
                .into_iter()
                .map(|item| (Column::new(item.name, item.expr.ty.clone()), item.expr))
                .collect(),
        );
        Self { columns: plan.columns(), plan }
    }

    pub fn fields(&self) -> Vec<Field> {
        self.columns.iter().map(Column::field).collect()
    }
}

struct Binder<'a> {
    context: BindContext<'a>,
    environment: &'a Environment,
    /// The names that an expression can see, innermost last.
    scopes: Vec<Scope>,
    /// The WITH queries in reach, innermost last.
    ctes: Vec<Cte>,
    /// The views that are being expanded, to catch one that reads itself.
    views: Vec<FullName>,
    home: Option<Home>,
    /// Those that `nextval` or `setval` is called on. The binder of a view shares them.
    sequences: Rc<RefCell<Vec<FullName>>>,
    /// The parameters of each lambda around an expression, innermost last.
    lambdas: Vec<Vec<Field>>,
    /// What each column that a FULL join's USING made is computed from.
    merged: Substitution,
    origins: Origins,
    unsettled: UnsettledColumns,
    macros: Parameters,
    /// How many views and macro calls have been expanded.
    expansions: usize,
    /// Of the arguments of those calls.
    copies: Copies,
    /// Set where `COLUMNS(…)` may stand.
    expansion: Option<Expansion>,
    /// Those of the EXECUTE that is being bound, by the names of their parameters.
    arguments: Option<Vec<(String, Expr)>>,
    /// The columns that the INSERT being bound fills, whose types `COPY … FROM` reads.
    inserted: Vec<Field>,
    /// Whether each file has a column `filename`, which `*` does not show.
    offers_filename: bool,
    /// Whether `filename` has meant a column that a nearer file, or a joined one, may have too.
    filename_has_rivals: Rc<Cell<bool>>,
    depth: usize,
}

impl<'a> Binder<'a> {
    fn new(context: BindContext<'a>, environment: &'a Environment) -> Self {
        Self {
            context,
            environment,
            scopes: Vec::new(),
            ctes: Vec::new(),
            views: Vec::new(),
            home: None,
            sequences: Rc::default(),
            lambdas: Vec::new(),
            merged: Substitution::default(),
            origins: Origins::default(),
            unsettled: UnsettledColumns::default(),
            macros: Vec::new(),
            expansions: 0,
            copies: Copies::default(),
            expansion: None,
            arguments: None,
            inserted: Vec::new(),
            offers_filename: false,
            filename_has_rivals: Rc::default(),
            depth: 0,
        }
    }

    /// Binds something one level further in.
    fn nested<T>(&mut self, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        // One level as written can be several here: `1 + (SELECT …)` is a sum, a subquery and a
        // query.
        if self.depth > 4 * MAX_NESTING {
            return Err(too_deep());
        }
        cancel::poll();
        self.depth += 1;
        let bound = bind(self);
        self.depth -= 1;
        bound
    }

    /// Binds something that can see `scope`, and hands the scope back.
    fn within<T>(
        &mut self,
        scope: Scope,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(T, Scope)> {
        self.scopes.push(scope);
        let bound = bind(self);
        let scope = self.scopes.pop().unwrap_or_default();
        Ok((bound?, scope))
    }
}

/// Where a piece of syntax was written. It walks the whole piece, so it is for errors and leaves.
fn place(node: &impl Spanned) -> Option<Span> {
    span_of(node.span())
}

fn place_of(name: &ast::Ident) -> Option<Span> {
    span_of(name.span)
}

/// Refuses the first of `features` that is present.
fn refuse(features: &[(bool, &str)], node: &impl Spanned) -> Result<()> {
    match features.iter().find(|(is_present, _)| *is_present) {
        Some((_, name)) => Err(Error::unsupported(name).at(place(node))),
        None => Ok(()),
    }
}

/// Refuses a piece of syntax, and calls it by its first words.
fn refuse_syntax(node: &(impl Spanned + ToString)) -> Error {
    const SHOWN_LENGTH: usize = 40;
    let text = node.to_string();
    let cut = text.floor_char_boundary(SHOWN_LENGTH);
    Error::unsupported(format!("`{}{}`", &text[..cut], if cut < text.len() { "…" } else { "" }))
        .at(place(node))
}

/// "1 column" or "2 columns".
fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The parts of a dotted name.
fn parts(name: &ast::ObjectName) -> Result<Vec<&ast::Ident>> {
    name.0.iter().map(|part| part.as_ident().ok_or_else(|| refuse_syntax(name))).collect()
}

/// A name that must have one part, after the `main.` that DuckDB allows before it.
fn simple_name(name: &ast::ObjectName) -> Result<&ast::Ident> {
    match parts(name)?[..] {
        [only] => Ok(only),
        [schema, last] if same_name(&schema.value, MAIN_SCHEMA) => Ok(last),
        _ => Err(Error::unsupported(format!("the qualified name `{name}`")).at(place(name))),
    }
}
