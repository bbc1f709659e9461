//! The state of materialised views that no database has taken, which lasts as long as the session.

use foldhash::HashMap;
use parking_lot::Mutex;

use crate::sql::objects::FullName;
use crate::views::Contents;

#[derive(Default)]
pub(super) struct KeptViews(Mutex<HashMap<FullName, Contents>>);

impl KeptViews {
    pub fn get(&self, view: &FullName) -> Option<Contents> {
        self.0.lock().get(view).cloned()
    }

    pub fn set(&self, view: &FullName, contents: Option<Contents>) {
        let mut all = self.0.lock();
        all.remove(view);
        all.extend(contents.map(|contents| (view.clone(), contents)));
    }

    pub fn retain(&self, exists: impl Fn(&FullName) -> bool) {
        self.0.lock().retain(|view, _| exists(view));
    }
}
