//! What the errors and notes of a restricted statement leave out.

use crate::Error;
use crate::storage::anchored::anchor_of;

#[derive(Clone, Default)]
pub(super) struct Discretion {
    /// Whether it reads a table that has rules, so that nothing may quote its data.
    pub is_ruled: bool,
    /// Where its stored views were created, which is no business of a client's.
    anchors: Vec<String>,
}

impl Discretion {
    pub fn hide_anchor_of(&mut self, path: &str) {
        let anchor = anchor_of(path).filter(|anchor| !self.anchors.iter().any(|own| own == anchor));
        self.anchors.extend(anchor.map(str::to_owned));
    }

    fn text(&self, text: String) -> String {
        self.anchors.iter().fold(text, |text, anchor| text.replace(anchor, ""))
    }

    pub fn error(&self, error: Error) -> Error {
        if self.is_ruled { error.without_data() } else { error }.map_text(|text| self.text(text))
    }

    pub fn notes(&self, notes: Vec<String>) -> Vec<String> {
        if self.is_ruled {
            Vec::new()
        } else {
            notes.into_iter().map(|note| self.text(note)).collect()
        }
    }
}
