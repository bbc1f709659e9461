//! What is left to do after a look at the files.

use std::collections::VecDeque;

use super::neighbours::Found;
use crate::storage::Version;

/// The kinds are done in this order. A file that is known is read first, so that any copy of it can
/// be told, and one that is missing is given up last, once no newcomer has turned out to be it.
pub(super) enum Task {
    Read { id: u64, version: Version },
    Admit { found: Found, is_second_try: bool },
    Retire(u64),
}

#[derive(Default)]
pub(super) struct Agenda {
    to_read: VecDeque<(u64, Version)>,
    to_admit: VecDeque<Found>,
    /// Those that seem to be a change of a file that another newcomer may account for.
    to_admit_later: VecDeque<Found>,
    to_retire: VecDeque<u64>,
}

impl Agenda {
    pub fn is_empty(&self) -> bool {
        !self.may_have_rows() && self.to_retire.is_empty()
    }

    pub fn may_have_rows(&self) -> bool {
        !(self.to_read.is_empty() && self.to_admit.is_empty() && self.to_admit_later.is_empty())
    }

    pub fn read(&mut self, id: u64, version: Version) {
        self.to_read.push_back((id, version));
    }

    pub fn read_first(&mut self, id: u64, version: Version) {
        self.to_read.push_front((id, version));
    }

    pub fn admit(&mut self, found: Found) {
        self.to_admit.push_back(found);
    }

    pub fn admit_first(&mut self, found: Found) {
        self.to_admit.retain(|waiting| waiting.path != found.path);
        self.to_admit.push_front(found);
    }

    pub fn admit_later(&mut self, found: Found) {
        self.to_admit_later.push_back(found);
    }

    pub fn retire(&mut self, id: u64) {
        self.to_retire.push_back(id);
    }

    pub fn next(&mut self) -> Option<Task> {
        let admit = |found, is_second_try| Task::Admit { found, is_second_try };
        let read = self.to_read.pop_front().map(|(id, version)| Task::Read { id, version });
        read.or_else(|| Some(admit(self.to_admit.pop_front()?, false)))
            .or_else(|| Some(admit(self.to_admit_later.pop_front()?, true)))
            .or_else(|| self.to_retire.pop_front().map(Task::Retire))
    }
}
