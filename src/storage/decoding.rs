//! The one place where bytes become text: by their byte order mark, else by the encoding that was
//! given, else as UTF-8. Nothing is guessed, and no byte is replaced.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};

use crate::plan::Setting;
use crate::{Error, Result};

/// The longest byte order mark.
pub(crate) const MARK_BYTES: usize = 4;

pub(crate) const NOT_UTF8: &str = "the text is not UTF-8";

const NAME_IT: &str = "name its encoding, as in ";

/// The next step for that error, where `reader` is the function that reads the file.
pub(crate) fn encoding_hint(reader: &str) -> String {
    format!("{NAME_IT}{reader}(…, encoding => 'windows-1252'); --encoding names that of every file")
}

/// The Encoding Standard has no UTF-32, and would take one of its marks for that of UTF-16.
pub(crate) fn refuse_utf32(start: &[u8], path: &str) -> Result<()> {
    if !matches!(start, [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..]) {
        return Ok(());
    }
    let hint = "convert it first, as with: iconv -f UTF-32 -t UTF-8".to_owned();
    Err(Error::file(path, "the text is in UTF-32, which cannot be read").with_hint(hint))
}

/// The encoding with this name, in any of its usual spellings.
pub(crate) fn encoding_named(name: &str) -> Option<&'static Encoding> {
    let spellings = [name.to_owned(), name.replace('_', "-"), name.replace(['-', '_'], "")];
    spellings.iter().find_map(|label| Encoding::for_label_no_replacement(label.as_bytes()))
}

pub(crate) fn encoding_of(option: &Setting) -> Result<&'static Encoding> {
    let wanted = "the name of an encoding, such as 'utf-8', 'utf-16' or 'windows-1252'";
    encoding_named(option.text()?).ok_or_else(|| option.must_be(wanted))
}

/// The encoding that `options` give, and the other options.
pub(crate) fn take_option(
    options: &[Setting],
) -> Result<(Option<&'static Encoding>, Vec<Setting>)> {
    let (own, others): (Vec<_>, _) =
        options.iter().cloned().partition(|option| option.name == "encoding");
    Ok((own.last().map(encoding_of).transpose()?, others))
}

/// How a text is encoded.
#[derive(Clone, Copy)]
pub(crate) struct Decoding {
    pub encoding: &'static Encoding,
    /// The length of its byte order mark, which is no part of the text.
    pub mark_bytes: usize,
}

impl Decoding {
    /// The bytes as they are.
    pub fn none() -> Self {
        Self { encoding: UTF_8, mark_bytes: 0 }
    }

    /// For a text that starts with `head`.
    pub fn of(head: &[u8], given: Option<&'static Encoding>) -> Self {
        let (encoding, mark_bytes) = Encoding::for_bom(head).unwrap_or((given.unwrap_or(UTF_8), 0));
        Self { encoding, mark_bytes }
    }

    /// `error`, with a hint that works. No option overrules a byte order mark.
    pub fn explain(self, error: Error) -> Error {
        let reader = error.hint().and_then(|hint| hint.strip_prefix(NAME_IT)?.split_once('('));
        let Some((reader, _)) = reader.filter(|_| self.mark_bytes > 0) else { return error };
        let hint = format!(
            "its byte order mark says UTF-8, so text in another encoding was added to it; \
             {reader}(…, ignore_errors => true) skips such rows"
        );
        error.with_hint(hint)
    }

    /// Whether the stored bytes are the text. The readers then check them, and know the line.
    pub fn is_utf8(self) -> bool {
        self.encoding == UTF_8
    }

    pub fn reader(self, mut stored: Box<dyn Read + Send>) -> io::Result<Box<dyn Read + Send>> {
        io::copy(&mut stored.by_ref().take(self.mark_bytes as u64), &mut io::sink())?;
        if self.is_utf8() {
            return Ok(stored);
        }
        let decoder = self.encoding.new_decoder_without_bom_handling();
        let stored = BufReader::with_capacity(1 << 16, stored);
        Ok(Box::new(Decoded {
            stored,
            decoder,
            text: io::Cursor::default(),
            state: DecoderResult::OutputFull,
            has_ended: false,
        }))
    }
}

/// Gives UTF-8 up to the first bytes that are not in the encoding, and then fails.
struct Decoded {
    stored: BufReader<Box<dyn Read + Send>>,
    decoder: Decoder,
    text: io::Cursor<Vec<u8>>,
    state: DecoderResult,
    has_ended: bool,
}

impl Read for Decoded {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.text.fill_buf()?.is_empty() {
            if let DecoderResult::Malformed(..) = self.state {
                let name = self.decoder.encoding().name();
                return Err(io::Error::other(format!("the text is not in the encoding {name}")));
            } else if self.has_ended {
                return Ok(0);
            }
            let stored = self.stored.fill_buf()?;
            self.has_ended = stored.is_empty();
            let room = self.decoder.max_utf8_buffer_length_without_replacement(stored.len());
            let mut text = vec![0; room.unwrap_or(0)];
            let (state, read, written) =
                self.decoder.decode_to_utf8_without_replacement(stored, &mut text, self.has_ended);
            text.truncate(written);
            self.stored.consume(read);
            self.text = io::Cursor::new(text);
            self.state = state;
        }
        self.text.read(buffer)
    }
}
