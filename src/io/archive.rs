//! Compressed input: gzip with any number of members, Zstandard, and a zip of one file.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::ops::Range;

use flate2::CrcReader;
use flate2::bufread::{DeflateDecoder, MultiGzDecoder};
use zip::{CompressionMethod, ZipArchive};

const BUFFER_BYTES: usize = 1 << 17;

#[derive(Clone, Copy)]
pub(super) enum Codec {
    Gzip,
    Zstd,
    Zip { is_deflated: bool, checksum: u32 },
}

impl Codec {
    /// The codec of a stream that starts with `magic`.
    pub(super) fn of(magic: &[u8]) -> Option<Self> {
        match magic {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            // A frame, or one that is to be skipped.
            [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => Some(Self::Zstd),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Zstd => "zstd",
            Self::Zip { .. } => "zip",
        }
    }

    pub(super) fn decompress(
        self,
        stored: impl Read + Send + 'static,
    ) -> io::Result<Box<dyn Read + Send>> {
        let stored = BufReader::with_capacity(BUFFER_BYTES, stored);
        let checked = |bytes: Box<dyn Read + Send>, checksum| {
            Box::new(Checked { bytes: CrcReader::new(bytes), checksum })
        };
        let bytes: Box<dyn Read + Send> = match self {
            Self::Gzip => Box::new(MultiGzDecoder::new(stored)),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(stored)?),
            Self::Zip { is_deflated: true, checksum } => {
                checked(Box::new(DeflateDecoder::new(stored)), checksum)
            }
            Self::Zip { is_deflated: false, checksum } => checked(Box::new(stored), checksum),
        };
        Ok(Box::new(Explained { bytes, codec: self }))
    }
}

/// Says which kind of archive an error is in.
struct Explained {
    bytes: Box<dyn Read + Send>,
    codec: Codec,
}

impl Read for Explained {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.bytes.read(buffer).map_err(|cause| {
            io::Error::other(format!(
                "the {} data is truncated or damaged ({cause})",
                self.codec.name()
            ))
        })
    }
}

/// Fails at the end unless the bytes had this CRC-32.
struct Checked {
    bytes: CrcReader<Box<dyn Read + Send>>,
    checksum: u32,
}

impl Read for Checked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.bytes.read(buffer)? {
            0 if !buffer.is_empty() && self.bytes.crc().sum() != self.checksum => {
                Err(io::Error::other("wrong checksum"))
            }
            length => Ok(length),
        }
    }
}

/// Where the data of the only file in a zip is, and how it is stored. Folders and the notes that
/// macOS adds do not count.
pub(super) fn only_zip_entry(file: &File) -> Result<(Range<u64>, Codec), String> {
    let damaged =
        |cause: zip::result::ZipError| format!("the zip data is truncated or damaged ({cause})");
    let mut archive = ZipArchive::new(file).map_err(damaged)?;
    let (mut names, mut found) = (Vec::new(), Err("the zip has no file in it".to_owned()));
    for index in 0..archive.len() {
        let entry = archive.by_index_raw(index).map_err(damaged)?;
        let name = entry.name().map_err(damaged)?;
        if entry.is_dir() || name.starts_with("__MACOSX/") || name.ends_with(".DS_Store") {
            continue;
        }
        names.push(name.into_owned());
        let is_deflated = entry.compression() == CompressionMethod::DEFLATE;
        let is_readable =
            !entry.encrypted() && (is_deflated || entry.compression() == CompressionMethod::STORE);
        found = match entry.data_start().filter(|_| is_readable) {
            Some(start) => Ok((
                start..start.saturating_add(entry.compressed_size()),
                Codec::Zip { is_deflated, checksum: entry.crc32() },
            )),
            None => {
                Err("the zip is encrypted, or compressed by another method than deflate".to_owned())
            }
        };
    }
    match names.as_slice() {
        _ if names.iter().any(|name| name == "[Content_Types].xml" || name == "mimetype") => {
            Err("this is a spreadsheet or another office document: save it as CSV".to_owned())
        }
        [first, second, ..] => Err(format!(
            "the zip has {} files, such as {first} and {second}, but only a zip of one can be read",
            names.len()
        )),
        _ => found,
    }
}
