//! A user's own operator, which each worker makes, opens and closes for itself.

use std::any::Any;
use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use super::lineage::Blame;
use super::transform::flatten;
use super::{Cause, Pipeline, catching_panics, partition};
use crate::{Error, Result};

/// A node with state, or with something to set up and to release: see [`Pipeline::operator`].
///
/// Each worker makes its own, when it first has a partition for it. It never leaves that thread,
/// so it need not be `Send`.
///
/// ```
/// use sipql::pipeline::{Cause, Operator, Pipeline};
///
/// /// Gives its elements in pairs.
/// #[derive(Default)]
/// struct Pairs(Option<u8>);
///
/// impl Operator<u8> for Pairs {
///     type Output = Vec<u8>;
///
///     fn process(&mut self, element: u8, out: &mut Vec<Vec<u8>>) -> Result<(), Cause> {
///         match self.0.take() {
///             Some(first) => out.push(vec![first, element]),
///             None => self.0 = Some(element),
///         }
///         Ok(())
///     }
///
///     fn flush(&mut self, out: &mut Vec<Vec<u8>>) -> Result<(), Cause> {
///         out.extend(self.0.take().map(|last| vec![last]));
///         Ok(())
///     }
/// }
///
/// let pairs = Pipeline::from_partitions(1, |_| 1..=3).operator(Pairs::default);
/// assert_eq!(pairs.collect()?, [vec![1, 2], vec![3]]);
/// # Ok::<(), sipql::Error>(())
/// ```
pub trait Operator<T>: 'static {
    /// What it gives.
    type Output: Send + 'static;

    /// Is called once, before any element.
    fn open(&mut self) -> Result<(), Cause> {
        Ok(())
    }

    /// Takes one element, and adds any number to `out`.
    fn process(&mut self, element: T, out: &mut Vec<Self::Output>) -> Result<(), Cause>;

    /// Is called at the end of each partition, to give whatever it has held back.
    fn flush(&mut self, _out: &mut Vec<Self::Output>) -> Result<(), Cause> {
        Ok(())
    }

    /// Is called once, when its worker is done: also after an error, a panic or a cancel, even if
    /// `open` failed, and always before the action returns. Its error fails a run that had none,
    /// unless the run was cut short by `take` or by dropping its iterator.
    fn close(&mut self) -> Result<(), Cause> {
        Ok(())
    }
}

/// An operator that lives on this thread.
struct Resident {
    /// Identifies, by its address, the one opening of the node that the operator belongs to.
    owner: Arc<()>,
    operator: Rc<dyn Any>,
    close: Box<dyn FnOnce() -> Result<()>>,
}

thread_local! {
    static RESIDENTS: RefCell<Vec<Resident>> = const { RefCell::new(Vec::new()) };
}

/// Calls `work`, which is all that a worker does in a stage, and then closes the operators that it
/// made, the last first.
pub(super) fn hosting<R>(work: impl FnOnce() -> Result<R>) -> Result<R> {
    let outer = RESIDENTS.take();
    let outcome = catching_panics(work);
    let residents = RESIDENTS.replace(outer).into_iter().rev();
    residents.fold(outcome, |outcome, resident| {
        let closed = (resident.close)();
        outcome.and_then(|result| closed.map(|()| result))
    })
}

/// This worker's operator for `owner`, which is made and opened if it has none.
fn resident<T, O: Operator<T>>(
    owner: &Arc<()>,
    make: &impl Fn() -> O,
    blame: &Blame,
) -> Result<Rc<RefCell<O>>> {
    let is_own = |resident: &&Resident| Arc::ptr_eq(&resident.owner, owner);
    let known = RESIDENTS.with_borrow(|all| Some(all.iter().find(is_own)?.operator.clone()));
    if let Some(known) = known {
        return known.downcast().map_err(|_| Error::internal("an operator has changed its type"));
    }
    let operator = Rc::new(RefCell::new(blame.call(make)?));
    let closing = operator.clone();
    let blamed = blame.clone();
    let close = Box::new(move || blamed.try_call(|| closing.borrow_mut().close()));
    let resident = Resident { owner: owner.clone(), operator: operator.clone(), close };
    RESIDENTS.with_borrow_mut(|all| all.push(resident));
    blame.try_call(|| operator.borrow_mut().open())?;
    Ok(operator)
}

impl<T: Send + 'static> Pipeline<T> {
    /// Passes the elements through an [`Operator`], which each worker makes for itself with `make`.
    #[track_caller]
    pub fn operator<O: Operator<T>>(
        &self,
        make: impl Fn() -> O + Send + Sync + 'static,
    ) -> Pipeline<O::Output> {
        let make = Arc::new(make);
        let operated = self.above(move |parent, run| {
            let source = parent.open(run)?;
            let owner = Arc::new(());
            let make = make.clone();
            let run = run.clone();
            Ok(Box::new(source.map(move |open| {
                let owner = owner.clone();
                let make = make.clone();
                let run = run.clone();
                partition(move || {
                    // A last `None` marks the end of the partition, where the operator is flushed.
                    let input = open().map(|element| element.map(Some)).chain([Ok(None)]);
                    let operator = resident(&owner, &*make, &run.blame)?;
                    let blame = run.blame.clone();
                    Ok(flatten(Box::new(input), run, move |element| {
                        let mut operator = operator.borrow_mut();
                        let mut out = Vec::new();
                        blame.try_call(|| match element {
                            Some(element) => operator.process(element, &mut out),
                            None => operator.flush(&mut out),
                        })?;
                        Ok(out.into_iter().map(Ok))
                    }))
                })
            })))
        });
        operated.streamed_from("operator", self)
    }
}
