//! Finds the messages of a seekable file: from its footer, or else by walking their headers.

use std::io::{self, BufReader, Read};

use arrow::ipc;

use super::message::{
    IpcSchema, MAGIC, Message, damaged, invalid, is_arrow, non_negative, not_arrow, truncated,
    unverified,
};
use crate::storage::StoredFile;

/// Enough for the header of a batch of some dozens of columns to take one read.
const HEADER_READ_BYTES: usize = 4096;

/// The magic word is padded with zeros to at most this length.
const HEAD_BYTES: usize = 64;

/// The file form ends with the length of its footer, then the magic word.
const TAIL_BYTES: usize = size_of::<i32>() + MAGIC.len();

/// Where a message is in a file.
#[derive(Clone, Copy)]
pub(super) struct Block {
    pub start: u64,
    pub body_start: u64,
    pub end: u64,
}

/// A message that starts a dictionary anew, or as a delta adds to it.
pub(super) struct DictionaryBlock {
    pub id: i64,
    pub is_delta: bool,
    pub block: Block,
}

/// The contents of a file. Every block lies within it.
pub(super) struct Index {
    pub schema: IpcSchema,
    pub dictionaries: Vec<DictionaryBlock>,
    pub batches: Vec<Block>,
}

impl Index {
    pub fn read(file: &StoredFile) -> io::Result<Self> {
        let head = file.read_vec_at(HEAD_BYTES, 0)?;
        let length = file.length();
        match head.strip_prefix(MAGIC) {
            Some(rest) => {
                let padding = rest.iter().take_while(|&&byte| byte == 0).count();
                Self::from_footer(file, (MAGIC.len() + padding) as u64, length)
            }
            None if is_arrow(&head) => Self::from_headers(file, length),
            None => Err(not_arrow(&head)),
        }
    }

    fn from_headers(file: &StoredFile, length: u64) -> io::Result<Self> {
        let mut cursor = Cursor::new(file, 0);
        let schema = Message::read_schema(&mut cursor)?;
        let mut dictionaries = Vec::new();
        let mut batches = Vec::new();
        let mut start = cursor.offset;
        while let Some(message) = Message::read_data(&mut cursor, &schema)? {
            let body_start = cursor.offset;
            let end = body_start + message.body_length() as u64;
            if end > length {
                return Err(truncated());
            }
            let block = Block { start, body_start, end };
            match message {
                Message::Dictionary { id, is_delta, .. } => {
                    dictionaries.push(DictionaryBlock { id, is_delta, block });
                }
                _ => batches.push(block),
            }
            start = end;
            cursor = Cursor::new(file, end);
        }
        Ok(Self { schema, dictionaries, batches })
    }

    fn from_footer(file: &StoredFile, first_message: u64, length: u64) -> io::Result<Self> {
        let (footer_start, footer) = read_footer(file, length)?;
        let footer = ipc::root_as_footer(&footer).map_err(unverified)?;
        let schema = footer.schema().ok_or_else(|| damaged("the footer has no schema"))?;
        let schema = IpcSchema::parse(schema)?;
        let block = |block: &ipc::Block| {
            let start: u64 = non_negative(block.offset())?;
            let body_start = start + non_negative::<u64>(block.metaDataLength())?;
            let end = body_start.saturating_add(non_negative(block.bodyLength())?);
            let is_sound = start < body_start && end <= footer_start;
            if is_sound { Ok(Block { start, body_start, end }) } else { Err(misplaced()) }
        };
        let dictionary = |listed: &ipc::Block| {
            let block = block(listed)?;
            match block.message(file, &schema)? {
                Message::Dictionary { id, is_delta, .. } => {
                    Ok(DictionaryBlock { id, is_delta, block })
                }
                _ => Err(misplaced()),
            }
        };
        let dictionaries = footer.dictionaries().into_iter().flatten().map(dictionary);
        let dictionaries = dictionaries.collect::<io::Result<_>>()?;
        let batches = footer.recordBatches().into_iter().flatten().map(block);
        let index = Self { batches: batches.collect::<io::Result<_>>()?, dictionaries, schema };
        if index.omits_last_batch(file, first_message) {
            return Err(damaged("the footer does not list every batch"));
        }
        Ok(index)
    }

    /// Whether a batch follows the last one listed, as when the count in the footer is damaged.
    fn omits_last_batch(&self, file: &StoredFile, first_message: u64) -> bool {
        let mut offset = self.batches.iter().map(|block| block.end).max().unwrap_or(first_message);
        loop {
            let mut cursor = Cursor::new(file, offset);
            match Message::read(&mut cursor) {
                Ok(Some(Message::Batch(_))) => return true,
                Ok(Some(Message::End) | None) | Err(_) => return false,
                Ok(Some(other)) => offset = cursor.offset + other.body_length() as u64,
            }
        }
    }
}

/// Where the footer starts, and its bytes.
fn read_footer(file: &StoredFile, length: u64) -> io::Result<(u64, Vec<u8>)> {
    let mut tail = [0; TAIL_BYTES];
    let tail_start = length.saturating_sub(TAIL_BYTES as u64);
    file.read_at(&mut tail, tail_start)?;
    let [a, b, c, d, magic @ ..] = tail;
    if magic != MAGIC {
        return Err(invalid("the Arrow file has no footer; it may have been cut short"));
    }
    let footer_length: usize = non_negative(i32::from_le_bytes([a, b, c, d]))?;
    let start = tail_start.checked_sub(footer_length as u64);
    let start = start.ok_or_else(|| damaged("the footer is longer than the file"))?;
    Ok((start, file.read_vec_at(footer_length, start)?))
}

pub(super) fn misplaced() -> io::Error {
    damaged("a message is not where it should be")
}

impl Block {
    /// Reads the header of this dictionary or batch.
    pub fn message(self, file: &StoredFile, schema: &IpcSchema) -> io::Result<Message> {
        let mut cursor = Cursor::new(file, self.start);
        let message = Message::read_data(&mut cursor, schema)?.ok_or_else(truncated)?;
        let fits = message.body_length() as u64 == self.end - self.body_start;
        if fits && cursor.offset == self.body_start { Ok(message) } else { Err(misplaced()) }
    }
}

/// Reads a file from some offset on, without moving the file's own position.
struct Cursor<'a> {
    reader: BufReader<Unbuffered<'a>>,
    /// Where the next byte comes from.
    offset: u64,
}

impl<'a> Cursor<'a> {
    fn new(file: &'a StoredFile, offset: u64) -> Self {
        Self {
            reader: BufReader::with_capacity(HEADER_READ_BYTES, Unbuffered { file, offset }),
            offset,
        }
    }
}

impl Read for Cursor<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.reader.read(buffer).inspect(|&count| self.offset += count as u64)
    }
}

struct Unbuffered<'a> {
    file: &'a StoredFile,
    offset: u64,
}

impl Read for Unbuffered<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(buffer, self.offset).inspect(|&count| self.offset += count as u64)
    }
}
