//! The encoding that a text is written in, and its byte order mark.

use encoding_rs::{EncoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use super::given::Given;
use crate::plan::Setting;
use crate::storage::decoding::encoding_of;
use crate::{Error, Result};

#[derive(Clone)]
pub(in crate::io) struct Charset {
    encoding: &'static Encoding,
    /// As the user wrote it.
    name: String,
    /// The Encoding Standard takes ASCII and Latin-1 for Windows-1252, which has more characters.
    last_character: char,
    pub has_mark: bool,
}

impl Default for Charset {
    fn default() -> Self {
        Self { encoding: UTF_8, name: String::new(), last_character: char::MAX, has_mark: false }
    }
}

impl Charset {
    /// `wants_mark` is the option BOM. Without it, only UTF-16 has one.
    pub fn new(given: &mut Given, wants_mark: Option<bool>) -> Result<Self> {
        let charset = given.read("encoding", Self::named)?.unwrap_or_default();
        let is_utf16 = [UTF_16LE, UTF_16BE].contains(&charset.encoding);
        if wants_mark == Some(true) && !is_utf16 && charset.encoding != UTF_8 {
            return Err(Error::value("only UTF-8 and UTF-16 have a byte order mark"));
        }
        Ok(Self { has_mark: wants_mark.unwrap_or(is_utf16), ..charset })
    }

    fn named(option: &Setting) -> Result<Self> {
        let encoding = encoding_of(option)?;
        let name = option.text()?.to_ascii_lowercase();
        let last_character = match encoding == WINDOWS_1252 && !name.contains("1252") {
            true if name.contains("ascii") => '\x7f',
            true => '\u{ff}',
            false => char::MAX,
        };
        Ok(Self { encoding, name, last_character, has_mark: false })
    }

    /// A character that it lacks is an error, and never a question mark.
    pub fn encode(&self, text: String) -> Result<Vec<u8>> {
        if self.encoding == UTF_8 {
            return Ok(text.into_bytes());
        }
        // The library writes no UTF-16.
        if self.encoding == UTF_16LE {
            return Ok(text.encode_utf16().flat_map(u16::to_le_bytes).collect());
        }
        if self.encoding == UTF_16BE {
            return Ok(text.encode_utf16().flat_map(u16::to_be_bytes).collect());
        }
        let mut encoder = self.encoding.new_encoder();
        let room = encoder.max_buffer_length_from_utf8_without_replacement(text.len());
        let mut bytes = Vec::with_capacity(room.unwrap_or(0));
        let (outcome, _) =
            encoder.encode_from_utf8_to_vec_without_replacement(&text, &mut bytes, true);
        let lacking = match outcome {
            EncoderResult::Unmappable(character) => Some(character),
            _ => text.chars().find(|character| *character > self.last_character),
        };
        let Some(lacking) = lacking else { return Ok(bytes) };
        let hint = "leave out ENCODING; with BOM, a spreadsheet opens UTF-8 too".to_owned();
        Err(Error::value(format!("the encoding {} has no `{lacking}`", self.name)).with_hint(hint))
    }
}
