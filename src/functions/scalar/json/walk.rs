//! The values in a document as a list of structs, which `json_each` and `json_tree` give as rows.

use arrow::array::ArrayRef;

use super::query::{only, type_name};
use crate::Result;
use crate::data::Type::{self, Json, UBigInt, Varchar};
use crate::data::room::Made;
use crate::data::{Field, array_of, struct_array};
use crate::functions::Call;
use crate::functions::json::{Kind, Node, Path};
use crate::functions::scalar::lists::Offsets;
use crate::functions::scalar::{Scalars, is_valid};

pub(super) fn register(functions: &mut Scalars) {
    let fields = [
        ("key", Varchar),
        ("value", Json),
        ("type", Varchar),
        ("atom", Json),
        ("id", UBigInt),
        ("parent", UBigInt),
        ("fullkey", Varchar),
        ("path", Varchar),
    ];
    let entries = Type::list(Type::Struct(fields.map(|(name, ty)| Field::new(name, ty)).into()));
    functions
        .add("json_children", "The rows of `json_each` for a document and a path, as a list.")
        .form([Varchar, Varchar], entries.clone(), |call| walk(call, Entry::add_children));
    functions
        .add("json_descendants", "The rows of `json_tree` for a document and a path, as a list.")
        .form([Varchar, Varchar], entries, |call| walk(call, Entry::add_descendants));
}

/// A value, and its place in the document.
struct Entry<'a> {
    key: Option<String>,
    value: Node<'a>,
    /// How many values and keys of the document begin before it.
    id: usize,
    parent: Option<usize>,
    full_key: String,
    /// The full key of its parent.
    path: String,
}

impl<'a> Entry<'a> {
    fn is_container(&self) -> bool {
        matches!(self.value.kind(), Kind::Array | Kind::Object)
    }

    /// Each child repeats the keys above it, so they can be far larger than the document.
    fn children(&self, made: &mut Made) -> Result<Vec<Self>> {
        let mut children = Vec::new();
        let mut next_id = self.id + 1;
        let has_keys = self.value.kind() == Kind::Object;
        let mut add = |key: String, step: String, value: Node<'a>| -> Result<()> {
            // A key takes an id of its own, just before its value.
            let id = next_id + usize::from(has_keys);
            next_id = id + value.size();
            let full_key = format!("{}{step}", self.full_key);
            let path = self.full_key.clone();
            made.add(size_of::<Self>() + full_key.len() + path.len() + value.written().len())?;
            children.push(Self {
                key: Some(key),
                value,
                id,
                parent: Some(self.id),
                full_key,
                path,
            });
            Ok(())
        };
        for (index, value) in self.value.elements().enumerate() {
            add(index.to_string(), format!("[{index}]"), value)?;
        }
        for (key, value) in self.value.members() {
            add(key.to_string(), member_step(&key), value)?;
        }
        Ok(children)
    }

    /// Any other value than an array or an object stands for itself.
    fn add_children(self, found: &mut Vec<Self>, made: &mut Made) -> Result<()> {
        if self.is_container() {
            found.extend(
                self.children(made)?.into_iter().map(|child| Self { parent: None, ..child }),
            );
        } else {
            found.push(self);
        }
        Ok(())
    }

    fn add_descendants(self, found: &mut Vec<Self>, made: &mut Made) -> Result<()> {
        let children = self.children(made)?;
        found.push(self);
        children.into_iter().try_for_each(|child| child.add_descendants(found, made))
    }
}

/// The step of a path to the member `key`: `.name`, or `."two words"`.
fn member_step(key: &str) -> String {
    let is_plain = key.starts_with(|c: char| c.is_ascii_alphabetic())
        && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if is_plain { format!(".{key}") } else { format!(".\"{key}\"") }
}

type Add<'a> = fn(Entry<'a>, &mut Vec<Entry<'a>>, &mut Made) -> Result<()>;

fn walk<'a>(call: &Call<'a>, add: Add<'a>) -> Result<ArrayRef> {
    let documents = call.reader::<&str>(0);
    let paths = call.reader::<&str>(1);
    let nulls = call.nulls();
    let mut found = Vec::new();
    let mut offsets = Offsets::new(call.rows);
    let mut made = Made::default();
    for row in 0..call.rows {
        if is_valid(&nulls, row) {
            let root = Node::parse(documents(row))?;
            let path = paths(row);
            if let Some(value) = only(&Path::parse(path)?, root)? {
                let is_key = !path.starts_with(['$', '/']);
                let path = if is_key { format!("$.\"{path}\"") } else { path.to_owned() };
                let id = root.items_before(value);
                let full_key = path.clone();
                let start = Entry { key: None, value, id, parent: None, full_key, path };
                add(start, &mut found, &mut made)?;
            }
        }
        offsets.end_list(found.len())?;
    }
    let is_atom = |entry: &Entry| !entry.is_container() && entry.value.kind() != Kind::Null;
    let entries = || found.iter();
    let fields = vec![
        array_of(entries().map(|entry| entry.key.as_deref())),
        array_of(entries().map(|entry| Some(entry.value.compact()))),
        array_of(entries().map(|entry| Some(type_name(entry.value)))),
        array_of(entries().map(|entry| is_atom(entry).then(|| entry.value.compact()))),
        array_of(entries().map(|entry| Some(entry.id as i128))),
        array_of(entries().map(|entry| entry.parent.map(|id| id as i128))),
        array_of(entries().map(|entry| Some(entry.full_key.as_str()))),
        array_of(entries().map(|entry| Some(entry.path.as_str()))),
    ];
    Ok(offsets.finish(struct_array(fields, None), nulls))
}
