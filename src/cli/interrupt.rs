//! What Ctrl-C does: it ends a script, and in the REPL only the query that is running.

use std::sync::Arc;

use parking_lot::Mutex;
use sipql::pipeline::CancelHandle;

use super::{Status, tell};

#[derive(Clone, Default)]
pub struct Interrupt(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    was_pressed: bool,
    query: Option<CancelHandle>,
}

impl Interrupt {
    /// Makes Ctrl-C exit at once, even from a read that waits on a pipe.
    pub fn exits() -> Self {
        on_ctrl_c(|| std::process::exit(Status::Interrupted as i32));
        Self::default()
    }

    /// Makes Ctrl-C cancel the query last given to [`Self::watch`].
    pub fn cancels_query() -> Self {
        let interrupt = Self::default();
        let state = interrupt.0.clone();
        on_ctrl_c(move || {
            let mut state = state.lock();
            // Ends the line on which the terminal has shown `^C`.
            tell("");
            state.was_pressed = true;
            if let Some(query) = &state.query {
                query.cancel();
            }
        });
        interrupt
    }

    /// Cancels `query` on Ctrl-C, or now if that was pressed while the query was being planned.
    pub fn watch(&self, query: CancelHandle) {
        let mut state = self.0.lock();
        if state.was_pressed {
            query.cancel();
        }
        state.query = Some(query);
    }

    /// Forgets the last query, and any Ctrl-C so far.
    pub fn reset(&self) {
        *self.0.lock() = State::default();
    }
}

fn on_ctrl_c(action: impl FnMut() + Send + 'static) {
    if let Err(cause) = ctrlc::set_handler(action) {
        tell(format_args!("warning: Ctrl-C cannot be caught: {cause}"));
    }
}
