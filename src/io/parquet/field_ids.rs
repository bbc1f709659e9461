//! The numbers by which a table format knows the columns of a file, whatever they are called.

use parquet::schema::types::Type as Node;

use super::source::ParquetSource;

pub(in crate::io) struct FieldId {
    pub id: i64,
    pub name: String,
    /// Its position, if it is a column and not a field inside one.
    pub column: Option<usize>,
}

impl ParquetSource {
    pub(in crate::io) fn field_ids(&self) -> Vec<FieldId> {
        let columns = self.file.declared.root_schema().get_fields().iter().enumerate();
        columns.flat_map(|(position, node)| ids_in(node, Some(position))).collect()
    }
}

fn ids_in(node: &Node, column: Option<usize>) -> Vec<FieldId> {
    let info = node.get_basic_info();
    let own =
        info.has_id().then(|| FieldId { id: info.id().into(), name: info.name().into(), column });
    let inner = if node.is_group() { node.get_fields() } else { &[] };
    own.into_iter().chain(inner.iter().flat_map(|field| ids_in(field, None))).collect()
}
