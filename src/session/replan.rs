//! The one loop that takes a statement from its text to its first rows.
//!
//! A plan rests on guesses about files, and binding or running may show one to be wrong. The step
//! that finds out returns [`Outcome::Replan`], and the loop plans again. It ends, because each turn
//! settles some column, copies some pipe or refreshes some view for good.

use super::context::Context;
use super::planned::Planned;
use super::planner::plan_as_guessed;
use crate::error::Replan;
use crate::io::Needed;
use crate::{Error, ErrorKind, Result};

pub(super) enum Outcome<T> {
    Done(T),
    Replan(Replan),
}

impl Context {
    /// Plans the statement, and runs nothing of it.
    pub fn plan(&self) -> Result<Planned> {
        let (planned, ()) = self.drive(None, |_| Ok(Outcome::Done(())))?;
        Ok(planned)
    }

    /// Calls `step` with a plan, starting with any that is `known`, until it is done. Gives the plan
    /// that held too.
    pub fn drive<T>(
        &self,
        known: Option<Planned>,
        step: impl Fn(&Planned) -> Result<Outcome<T>>,
    ) -> Result<(Planned, T)> {
        let done =
            self.run.cancel.watching(|| self.until_done(known, || plan_as_guessed(self), step));
        done.map_err(|error| self.explained(error))
    }

    /// As [`drive`](Self::drive), for what `plan` plans.
    pub fn until_done<T>(
        &self,
        mut known: Option<Planned>,
        plan: impl Fn() -> Result<Planned>,
        step: impl Fn(&Planned) -> Result<Outcome<T>>,
    ) -> Result<(Planned, T)> {
        loop {
            let reason = match known.take().map_or_else(&plan, Ok) {
                Ok(planned) => match step(&planned)? {
                    Outcome::Done(result) => return Ok((planned, result)),
                    Outcome::Replan(reason) => reason,
                },
                Err(error) => self.reason_to_bind_again(error)?,
            };
            match reason {
                // The files have their true types by now, and the views their rows.
                Replan::TypesChanged | Replan::ViewsRefreshed => {}
                Replan::PipesReadTwice(paths) => self.copy_pipes(&paths)?,
            }
        }
    }

    /// Gives back an `error` of the binder, unless a wrong guess may be its cause.
    fn reason_to_bind_again(&self, error: Error) -> Result<Replan> {
        if let Some(reason) = error.replan() {
            return Ok(reason.clone());
        }
        let may_rest_on_a_guess = match error.kind() {
            ErrorKind::Type | ErrorKind::Value => true,
            // The name that it lacks may be that of a key further down.
            ErrorKind::Name => self.files.guess_names(),
            _ => false,
        };
        if !may_rest_on_a_guess {
            return Err(error);
        }
        self.settle(Needed::All)?.ok_or(error)
    }

    fn copy_pipes(&self, paths: &[String]) -> Result<()> {
        for path in paths {
            let pipe = self.state.input(&self.program_storage, path)?;
            self.state.keep_input(path, pipe.spooled(&self.settings.temp_dir, &self.run)?);
            self.files.close(path);
        }
        Ok(())
    }
}
