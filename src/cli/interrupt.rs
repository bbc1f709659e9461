//! What Ctrl-C does: it ends a script, and in the REPL only the query that is running.

use std::sync::Arc;

use parking_lot::Mutex;
use sipql::CancelHandle;

use crate::process::{Status, tell};

#[derive(Clone, Default)]
pub struct Interrupt {
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    was_pressed: bool,
    statement: CancelHandle,
}

impl Interrupt {
    /// Makes Ctrl-C exit at once, even from a read that waits on a pipe.
    pub fn exits() -> Self {
        on_ctrl_c(|| std::process::exit(Status::Interrupted as i32));
        Self::default()
    }

    /// Makes Ctrl-C cancel the statement that is running.
    pub fn cancels_query() -> Self {
        let interrupt = Self::default();
        let state = interrupt.state.clone();
        on_ctrl_c(move || {
            let mut state = state.lock();
            state.was_pressed = true;
            state.statement.cancel();
        });
        interrupt
    }

    /// The handle for a new statement, already cancelled if Ctrl-C came since the last `reset`.
    pub fn next_statement(&self) -> CancelHandle {
        let mut state = self.state.lock();
        if !state.was_pressed {
            state.statement = CancelHandle::default();
        }
        state.statement.clone()
    }

    pub fn was_pressed(&self) -> bool {
        self.state.lock().was_pressed
    }

    /// Forgets any Ctrl-C so far.
    pub fn reset(&self) {
        self.state.lock().was_pressed = false;
    }
}

fn on_ctrl_c(action: impl FnMut() + Send + 'static) {
    if let Err(cause) = ctrlc::set_handler(action) {
        tell(format_args!("warning: Ctrl-C cannot be caught: {cause}"));
    }
}
