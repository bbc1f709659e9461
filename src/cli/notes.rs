//! Prints the notes of a statement. A continuous one has no end, so they are printed as they come.

use std::time::{Duration, Instant};

use sipql::text::printable;

use super::terminal::note;

/// A note whose count has changed is told again no sooner than this.
const PAUSE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Notes {
    told: Vec<String>,
    last_told: Option<Instant>,
}

impl Notes {
    pub fn tell_if_due(&mut self, notes: Vec<String>) {
        let has_a_new_note = notes.len() > self.told.len();
        let has_paused = self.last_told.is_some_and(|last| last.elapsed() > PAUSE);
        if has_a_new_note || has_paused {
            self.tell(notes);
        }
    }

    /// Prints the `notes` that are new or have changed.
    pub fn tell(&mut self, notes: Vec<String>) {
        for line in notes.iter().filter(|line| !self.told.contains(line)) {
            note(printable(line));
        }
        self.told = notes;
        self.last_told = Some(Instant::now());
    }
}
