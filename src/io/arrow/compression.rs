//! Compressed buffers: the length of the content in 8 bytes, then an LZ4 or ZSTD frame.

use std::io::{self, Read};

use arrow::buffer::Buffer;
use arrow::ipc::CompressionType;

use super::message::{TRUSTED_BYTES, damaged, non_negative, read_up_to};

/// Stands for the length when compression would not have paid.
const STORED_AS_IS: i64 = -1;

pub(super) fn decompress(buffer: &Buffer, codec: CompressionType) -> io::Result<Buffer> {
    let Some((prefix, frame)) = buffer.split_first_chunk() else {
        return Err(damaged("a compressed buffer has no length"));
    };
    let length: usize = match i64::from_le_bytes(*prefix) {
        STORED_AS_IS => return Ok(buffer.slice(prefix.len())),
        0 => return Ok(Buffer::default()),
        length => non_negative(length)?,
    };
    // Asking for one byte too many reaches the frame's checksum, and shows if there is more.
    let drain = |decoder: &mut dyn Read| read_up_to(decoder, length.saturating_add(1));
    let content = match codec {
        CompressionType::LZ4_FRAME => drain(&mut lz4_flex::frame::FrameDecoder::new(frame)),
        CompressionType::ZSTD if length <= TRUSTED_BYTES => zstd::bulk::decompress(frame, length),
        CompressionType::ZSTD => drain(&mut zstd::Decoder::with_buffer(frame)?),
        other => return Err(damaged(format!("compression method {} is unknown", other.0))),
    };
    let content =
        content.map_err(|cause| damaged(format!("a buffer cannot be decompressed: {cause}")))?;
    if content.len() != length {
        let cause = format!("a compressed buffer does not hold the {length} bytes it claims");
        return Err(damaged(cause));
    }
    Ok(Buffer::from_vec(content))
}
