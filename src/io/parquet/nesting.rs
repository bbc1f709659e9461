//! Measures how deep the schema in a footer is. The decoder recurses for each level without a
//! limit, and an overflow of the stack cannot be caught.
//!
//! A footer is a struct in Thrift's compact form. Its schema is a list of the nodes, depth first,
//! each with the number of its children.

use parquet::errors::Result;

use super::stored::damaged;

/// A list takes two levels, and SQL can nest a thousand lists.
const MOST_LEVELS: usize = 2048;
/// How deep the decoder follows Thrift's own structs.
const MOST_THRIFT_LEVELS: usize = 64;

/// The ids of a field of the footer, and of one of a node.
const SCHEMA: i64 = 2;
const CHILDREN: i64 = 5;

/// Thrift's types.
const STOP: u8 = 0;
const TRUE: u8 = 1;
const FALSE: u8 = 2;
const BYTE: u8 = 3;
const I16: u8 = 4;
const I64: u8 = 6;
const DOUBLE: u8 = 7;
const BINARY: u8 = 8;
const LIST: u8 = 9;
const STRUCT: u8 = 12;

pub(super) fn check_nesting(footer: &[u8]) -> Result<()> {
    match Thrift(footer).schema_levels() {
        Some(..=MOST_LEVELS) => Ok(()),
        Some(_) => Err(damaged(format!("its schema nests more than {MOST_LEVELS} levels deep"))),
        None => Err(damaged("its schema is damaged")),
    }
}

/// The bytes that are not yet read. Each method gives `None` if they are malformed.
struct Thrift<'a>(&'a [u8]);

impl Thrift<'_> {
    fn schema_levels(&mut self) -> Option<usize> {
        let mut id = 0;
        let mut ty = self.field(&mut id)?;
        while id != SCHEMA {
            self.skip(ty, 0)?;
            ty = self.field(&mut id)?;
        }
        // For each group that is open, how many of its children are yet to come.
        let mut open = Vec::<i64>::new();
        let mut levels = 0;
        for _ in 0..self.list()?.0 {
            while open.pop_if(|left| *left <= 0).is_some() {}
            if let Some(left) = open.last_mut() {
                *left -= 1;
            }
            levels = levels.max(open.len());
            open.push(self.children_of_node()?);
        }
        Some(levels)
    }

    fn children_of_node(&mut self) -> Option<i64> {
        let mut id = 0;
        let mut children = 0;
        loop {
            match self.field(&mut id)? {
                STOP => return Some(children),
                _ if id == CHILDREN => children = self.integer()?,
                ty => self.skip(ty, 0)?,
            }
        }
    }

    /// The type of the next field of a struct. `id` goes from that of the last field to its own.
    fn field(&mut self, id: &mut i64) -> Option<u8> {
        let header = self.byte()?;
        match (header >> 4, header & 0xf) {
            (_, STOP) => {}
            (0, _) => *id = self.integer()?,
            (step, _) => *id = id.checked_add(step.into())?,
        }
        Some(header & 0xf)
    }

    /// The length of a list, and the type of its elements.
    fn list(&mut self) -> Option<(u64, u8)> {
        let header = self.byte()?;
        let length = if header >> 4 == 0xf { self.varint()? } else { u64::from(header >> 4) };
        Some((length, header & 0xf))
    }

    fn skip(&mut self, ty: u8, depth: usize) -> Option<()> {
        match ty {
            _ if depth == MOST_THRIFT_LEVELS => None,
            TRUE | FALSE => Some(()),
            BYTE => self.skip_bytes(1),
            I16..=I64 => self.varint().map(drop),
            DOUBLE => self.skip_bytes(8),
            BINARY => self.varint().and_then(|length| self.skip_bytes(length)),
            LIST => match self.list()? {
                (length, TRUE | FALSE) => self.skip_bytes(length),
                (length, element) => (0..length).try_for_each(|_| self.skip(element, depth + 1)),
            },
            STRUCT => loop {
                match self.field(&mut 0)? {
                    STOP => return Some(()),
                    member => self.skip(member, depth + 1)?,
                }
            },
            _ => None,
        }
    }

    fn skip_bytes(&mut self, count: u64) -> Option<()> {
        self.0 = self.0.get(usize::try_from(count).ok()?..)?;
        Some(())
    }

    fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    fn varint(&mut self) -> Option<u64> {
        let mut number = 0;
        for shift in (0..u64::BITS).step_by(7) {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(number);
            }
        }
        None
    }

    /// The lowest bit is the sign.
    fn integer(&mut self) -> Option<i64> {
        self.varint().map(|bits| (bits >> 1).cast_signed() ^ -(bits & 1).cast_signed())
    }
}
