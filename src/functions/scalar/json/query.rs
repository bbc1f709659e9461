//! Reading the part of a document that a path names. A list of paths, or a constant path with a
//! wildcard, gives a list of answers.

use arrow::array::{ArrayRef, AsArray};

use crate::data::Type::{self, BigInt, Boolean, Json, UBigInt, Varchar};
use crate::data::{Element, Storable, array_of, room};
use crate::functions::coercion::Operand;
use crate::functions::json::{Kind, Node, Path};
use crate::functions::scalar::lists::{Lists, Offsets};
use crate::functions::scalar::{Scalars, is_valid};
use crate::functions::{Call, Signature};
use crate::{Error, Result};

pub(super) fn register(functions: &mut Scalars) {
    functions
        .add("json_extract", "The JSON at a path such as `'$.a[0]'`, a pointer, a key or an index.")
        .aliases(&["->", "json_extract_path"])
        .generic("(JSON, path) -> JSON", |operands| with_path(operands, Json), extract);
    functions.extend("array_extract").generic(
        "(JSON, path) -> JSON",
        |operands| match operands {
            [Operand { ty: Json, .. }, _] => with_path(operands, Json),
            _ => Ok(None),
        },
        extract,
    );
    functions
        .add("json_extract_string", "The value at a path as text, so a string loses its quotes.")
        .aliases(&["->>", "json_extract_path_text"])
        .generic(
            "(JSON, path) -> VARCHAR",
            |operands| with_path(operands, Varchar),
            |call| answer(call, |node| node?.text()),
        );
    functions
        .add("json_value", "The JSON at a path if it is a string, a number or a boolean.")
        .generic(
            "(JSON, path) -> VARCHAR",
            |operands| with_path(operands, Varchar),
            |call| {
                let is_scalar = |node: &Node| {
                    matches!(node.kind(), Kind::String | Kind::Number | Kind::Boolean)
                };
                answer(call, |node| node.filter(is_scalar).map(Node::compact))
            },
        );
    functions.add("json_exists", "Whether the document has a value at the path.").generic(
        "(JSON, path) -> BOOLEAN",
        |operands| with_path(operands, Boolean),
        |call| answer(call, |node| Some(node.is_some())),
    );
    functions.add("json_type", "The kind of the value, such as OBJECT, ARRAY or VARCHAR.").generic(
        "(JSON[, path]) -> VARCHAR",
        |operands| maybe_with_path(operands, Varchar),
        |call| answer(call, |node| node.map(type_name)),
    );
    functions
        .add("json_array_length", "How many elements an array has; 0 for any other value.")
        .generic(
            "(JSON[, path]) -> UBIGINT",
            |operands| maybe_with_path(operands, UBigInt),
            |call| answer(call, |node| Some(node?.elements().count() as i128)),
        );
    functions.add("json_keys", "The keys of an object.").generic(
        "(JSON[, path]) -> VARCHAR[]",
        |operands| maybe_with_path(operands, Type::list(Varchar)),
        keys,
    );
}

fn maybe_with_path(operands: &[Operand], returns: Type) -> Result<Option<Signature>> {
    match operands {
        [document] => Ok(document.cost_as(&Varchar).map(|_| Signature::new([Varchar], returns))),
        _ => with_path(operands, returns),
    }
}

fn with_path(operands: &[Operand], returns: Type) -> Result<Option<Signature>> {
    let [document, path] = operands else { return Ok(None) };
    let forms = [Varchar, BigInt, Type::list(Varchar)];
    let Some(form) = forms.into_iter().find(|form| path.cost_as(form).is_some()) else {
        return Ok(None);
    };
    let constant = path.constant_text().map(Path::parse).transpose()?;
    let gives_many = form.is_nested() || constant.is_some_and(|path| path.has_wildcard());
    let returns = if gives_many { Type::list(returns) } else { returns };
    if document.ty.is_nested() {
        return Ok(Some(Signature::new([Json, form], returns)));
    }
    let accepted = if document.ty == Json { Json } else { Varchar };
    Ok(document.cost_as(&accepted).map(|_| Signature::new([accepted, form], returns)))
}

/// What one path gives in one document.
#[derive(Clone, Copy)]
enum Found<'a> {
    /// The document or the path is NULL.
    NullInput,
    /// The document has nothing at the path.
    Nothing,
    Value(Node<'a>),
}

impl<'a> Found<'a> {
    /// For a path without a wildcard.
    fn at(path: &Path, root: Node<'a>) -> Result<Self> {
        Ok(only(path, root)?.map_or(Self::Nothing, Self::Value))
    }

    fn node(self) -> Option<Node<'a>> {
        match self {
            Self::Value(node) => Some(node),
            Self::NullInput | Self::Nothing => None,
        }
    }
}

/// Gives `build` what the paths find, and makes its result into lists if the call `gives_many`.
fn search<'a>(
    call: &Call<'a>,
    gives_many: bool,
    build: impl FnOnce(Vec<Found<'a>>) -> Result<ArrayRef>,
) -> Result<ArrayRef> {
    let document = call.reader::<&str>(0);
    let nulls = call.nulls();
    let has_one_path = call.args.get(1).is_none_or(|arg| arg.is_constant);
    let path_lists =
        call.types.get(1).is_some_and(Type::is_nested).then(|| Lists::of(&call.args[1]));
    let mut found: Vec<Found> = Vec::new();
    let mut offsets = Offsets::new(call.rows);
    let mut path = None;
    for row in 0..call.rows {
        if !is_valid(&nulls, row) {
            if !gives_many {
                found.push(Found::NullInput);
            }
        } else if let Some(lists) = &path_lists {
            let root = Node::parse(document(row))?;
            for at in lists.span(row) {
                found.push(match <&str>::at(lists.elements.as_string_view(), at) {
                    Some(path) => Found::at(&Path::parse(path)?, root)?,
                    None => Found::NullInput,
                });
            }
        } else {
            let root = Node::parse(document(row))?;
            let path = match &mut path {
                Some(known) if has_one_path => known,
                stale => stale.insert(path_at(call, row)?),
            };
            if gives_many {
                found.extend(path.find(root)?.into_iter().map(Found::Value));
            } else {
                found.push(Found::at(path, root)?);
            }
        }
        offsets.end_list(found.len())?;
    }
    if gives_many {
        // The answers may overlap, and so be far larger than their documents.
        let nodes = found.iter().copied().filter_map(Found::node);
        room::check(nodes.map(|node| node.written().len()).sum())?;
    }
    let answers = build(found)?;
    Ok(if gives_many { offsets.finish(answers, nulls) } else { answers })
}

fn path_at(call: &Call, row: usize) -> Result<Path> {
    match call.types.get(1) {
        None => Ok(Path::default()),
        Some(BigInt) => Ok(Path::index(call.reader(1)(row))),
        Some(_) => Path::parse(call.reader(1)(row)),
    }
}

/// The value at `path`, which may not have a wildcard.
pub(super) fn only<'a>(path: &Path, root: Node<'a>) -> Result<Option<Node<'a>>> {
    if path.has_wildcard() {
        return Err(Error::value("a JSON path with a wildcard must be a single constant"));
    }
    Ok(path.find(root)?.pop())
}

/// `describe` is given `None` where the document has nothing at the path.
fn answer<'a, T: Storable>(
    call: &Call<'a>,
    describe: impl Fn(Option<Node<'a>>) -> Option<T>,
) -> Result<ArrayRef> {
    search(call, call.returns.is_nested(), |found| {
        Ok(array_of(found.into_iter().map(|found| match found {
            Found::NullInput => None,
            _ => describe(found.node()),
        })))
    })
}

fn extract(call: &Call) -> Result<ArrayRef> {
    answer(call, |node| node.map(Node::compact))
}

fn keys(call: &Call) -> Result<ArrayRef> {
    let gives_many = *call.returns != Type::list(Varchar);
    search(call, gives_many, |found| {
        let mut keys = Vec::new();
        let mut offsets = Offsets::new(found.len());
        for found in &found {
            if let Some(node) = found.node() {
                keys.extend(node.members().map(|(key, _)| Some(key)));
            }
            offsets.end_list(keys.len())?;
        }
        let nulls = found.iter().map(|found| found.node().is_some()).collect();
        Ok(offsets.finish(array_of(keys), Some(nulls)))
    })
}

pub(super) fn type_name(node: Node) -> &'static str {
    match node.kind() {
        Kind::Null => "NULL",
        Kind::Boolean => "BOOLEAN",
        Kind::String => "VARCHAR",
        Kind::Array => "ARRAY",
        Kind::Object => "OBJECT",
        Kind::Number if node.compact().parse::<u64>().is_ok() => "UBIGINT",
        Kind::Number if node.compact().parse::<i64>().is_ok() => "BIGINT",
        Kind::Number => "DOUBLE",
    }
}
