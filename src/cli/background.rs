//! The continuous COPY statements of a script, which run side by side since none of them ends.

use std::thread::{self, JoinHandle};

use super::execution::Execution;
use super::failure::Failure;
use super::notes::Notes;
use super::terminal::report;
use crate::process::Status;

#[derive(Default)]
pub struct Background(Vec<JoinHandle<()>>);

impl Background {
    /// Its failure ends the program, unless that is to `keep_going`. The others lose nothing by
    /// that, as they would not by a crash.
    pub fn start(&mut self, mut execution: Execution, keep_going: bool) -> Result<(), Failure> {
        execution.stop_showing_progress();
        let run = move || {
            let mut notes = Notes::default();
            while let Some(batch) = execution.next() {
                if let Err(error) = batch {
                    notes.tell(error.notes().to_vec());
                    report(Failure::from(error));
                    break;
                }
                notes.tell_if_due(execution.remarks().notes);
            }
            if !keep_going {
                std::process::exit(Status::Failure as i32);
            }
        };
        let thread = thread::Builder::new().spawn(run);
        let thread =
            thread.map_err(|cause| Failure::new(format!("cannot start a thread: {cause}")))?;
        self.0.push(thread);
        Ok(())
    }

    /// Waits until all have failed. Tells whether there were any.
    pub fn wait(self) -> bool {
        let has_any = !self.0.is_empty();
        self.0.into_iter().for_each(|thread| _ = thread.join());
        has_any
    }
}
