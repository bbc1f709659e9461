//! A pipeline's aggregate [`Operation`] as a SQL aggregate.
//!
//! An operation that can combine keeps an accumulator for each group, which leaves a worker as
//! bytes. An operation that cannot, or a call with ORDER BY, gathers each group's rows as `list`
//! does, and folds them at the end.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{AGGREGATES, Accumulator, Aggregation, CustomAggregate, Factory, cannot_deduct};
use crate::data::{Batch, Element, Type, array_of, struct_array};
use crate::functions::typed::{Arguments, RowType};
use crate::functions::{Environment, Function, Signature, lasting_name};
use crate::pipeline::aggregate::Operation;
use crate::pipeline::catching_panics;
use crate::{Error, Result};

/// What can be sent between workers as bytes.
pub(crate) trait Saved: Serialize + DeserializeOwned + Send + 'static {}

impl<T: Serialize + DeserializeOwned + Send + 'static> Saved for T {}

impl CustomAggregate {
    pub fn new<T: DeserializeOwned + 'static, A: Saved, R: Saved>(
        name: &str,
        operation: Operation<T, A, R>,
        environment: Environment,
    ) -> Result<Self> {
        let arguments = Arguments::of::<T>()?;
        let output = RowType::of::<R>()?;
        let signature = Signature::new(arguments.types(), output.ty.clone());
        let function = interned_function(name, signature);
        let list = AGGREGATES.find("list").ok_or_else(|| Error::internal("no aggregate `list`"))?;
        let name = function.name;
        let typed = Arc::new(Typed { name, operation, arguments, output, environment });
        let create = move |call: &Aggregation| -> Box<dyn Accumulator> {
            let typed = typed.clone();
            if typed.operation.steps.combine.is_some() && call.order.is_empty() {
                return Box::new(Combining { typed, accumulators: Vec::new(), groups: 0 });
            }
            let row = Type::Struct(typed.arguments.fields.as_slice().into());
            let listing = Aggregation {
                factory: list.overloads[0].kernel,
                custom: None,
                signature: Signature::new([row.clone()], Type::list(row)),
                constants: vec![None],
                ..call.clone()
            };
            Box::new(Listing { typed, rows: listing.create_plain() })
        };
        Ok(Self { function, create: Arc::new(create) })
    }
}

/// Plans refer to `'static` functions, so each name and signature is leaked, but only once.
fn interned_function(name: &str, signature: Signature) -> &'static Function<Factory> {
    static MADE: Mutex<Vec<(Signature, &Function<Factory>)>> = Mutex::new(Vec::new());
    let mut made = MADE.lock();
    let known = made.iter().find(|(own, function)| *own == signature && function.name == name);
    if let Some((_, function)) = known {
        return function;
    }
    let Signature { parameters, returns } = signature.clone();
    let function = Box::leak(Box::new(Function::<Factory>::new(lasting_name(name), "")));
    // The factory is only a placeholder: a call has its `custom` set, which takes precedence.
    let function = &*function.form(parameters, returns, Aggregation::create_plain);
    made.push((signature, function));
    function
}

/// The operation, and what converts its input `T` and its result `R`. `A` is its accumulator.
struct Typed<T, A, R> {
    name: &'static str,
    operation: Operation<T, A, R>,
    arguments: Arguments,
    output: RowType,
    environment: Environment,
}

impl<T: DeserializeOwned, A, R: Serialize> Typed<T, A, R> {
    /// Runs the program's code, and names the aggregate in any error or panic.
    fn guarded<U>(&self, work: impl FnOnce() -> Result<U>) -> Result<U> {
        catching_panics(work)
            .map_err(|error| error.within(format_args!("the aggregate `{}`", self.name)))
    }

    /// Calls `add` with the number and value of each row that has no NULL where `T` forbids one.
    fn each_row(&self, rows: &Batch, mut add: impl FnMut(usize, T)) -> Result<()> {
        self.arguments.each_row(rows, &self.environment, |row, value| {
            add(row, value);
            Ok(())
        })
    }
}

/// For an operation that can combine: one of its accumulators for each group.
struct Combining<T, A, R> {
    typed: Arc<Typed<T, A, R>>,
    /// May be shorter than `groups`: each is made at first use, where a panic can be reported.
    accumulators: Vec<A>,
    groups: usize,
}

impl<T: DeserializeOwned, A: Saved, R: Saved> Combining<T, A, R> {
    fn update(
        &mut self,
        change: impl FnOnce(&Typed<T, A, R>, &mut [A]) -> Result<()>,
    ) -> Result<()> {
        let Self { typed, accumulators, groups } = self;
        typed.guarded(|| {
            accumulators.resize_with(*groups, &*typed.operation.steps.create);
            change(typed, accumulators)
        })
    }

    fn merge(&mut self, groups: &[u32], saved: &ArrayRef, how: &dyn Fn(&mut A, &A)) -> Result<()> {
        self.update(|_, accumulators| {
            for (row, &group) in groups.iter().enumerate() {
                let bytes = <&[u8]>::at(saved, row).unwrap_or_default();
                let part = postcard::from_bytes(bytes).map_err(unsavable)?;
                how(&mut accumulators[group as usize], &part);
            }
            Ok(())
        })
    }

    /// Applies `read` to the accumulator of each group, or to a fresh one if the group has none.
    fn each<U>(&self, read: impl Fn(&A) -> Result<U>) -> Result<Vec<U>> {
        let fresh = (self.accumulators.len()..self.groups)
            .map(|_| read(&(self.typed.operation.steps.create)()));
        self.typed.guarded(|| self.accumulators.iter().map(&read).chain(fresh).collect())
    }
}

fn unsavable(cause: postcard::Error) -> Error {
    Error::types(format!("its accumulator cannot be saved and read back: {cause}"))
}

impl<T: DeserializeOwned, A: Saved, R: Saved> Accumulator for Combining<T, A, R> {
    fn create(&mut self, groups: usize) {
        self.groups = groups;
    }

    fn accumulate(&mut self, groups: &[u32], args: &[ArrayRef]) -> Result<()> {
        self.update(|typed, accumulators| {
            typed.each_row(&Batch::new(args.to_vec(), groups.len()), |row, value| {
                (typed.operation.steps.accumulate)(&mut accumulators[groups[row] as usize], &value)
            })
        })
    }

    fn combine(&mut self, groups: &[u32], states: &[ArrayRef]) -> Result<()> {
        let combine = self.typed.operation.steps.combine.clone();
        combine.map_or(Ok(()), |combine| self.merge(groups, &states[0], &*combine))
    }

    fn deduct(&mut self, groups: &[u32], states: &[ArrayRef]) -> Result<()> {
        let deduct = self.typed.operation.steps.deduct.clone().ok_or_else(cannot_deduct)?;
        self.merge(groups, &states[0], &*deduct)
    }

    fn save(&self) -> Result<Vec<ArrayRef>> {
        let saved =
            self.each(|accumulator| postcard::to_allocvec(accumulator).map_err(unsavable))?;
        Ok(vec![array_of(saved.iter().map(|bytes| Some(bytes.as_slice())))])
    }

    fn export(&self) -> Result<ArrayRef> {
        let results = self.each(|accumulator| Ok((self.typed.operation.export)(accumulator)))?;
        self.typed.output.array(&results)
    }

    fn export_some(&self, groups: &[u32]) -> Option<Result<ArrayRef>> {
        let Operation { steps, export, .. } = &self.typed.operation;
        let result = |&group: &u32| match self.accumulators.get(group as usize) {
            Some(accumulator) => export(accumulator),
            None => export(&(steps.create)()),
        };
        Some(self.typed.guarded(|| {
            let results: Vec<R> = groups.iter().map(result).collect();
            self.typed.output.array(&results)
        }))
    }

    fn finish(mut self: Box<Self>) -> Result<ArrayRef> {
        // Makes the accumulators that are still missing.
        self.update(|_, _| Ok(()))?;
        let Self { typed, accumulators, .. } = *self;
        typed.guarded(|| {
            let results: Vec<R> = accumulators.into_iter().map(&*typed.operation.finish).collect();
            typed.output.array(&results)
        })
    }

    fn bytes(&self) -> usize {
        self.accumulators.capacity() * size_of::<A>()
    }
}

/// For an operation that must see all rows of a group in order.
struct Listing<T, A, R> {
    typed: Arc<Typed<T, A, R>>,
    /// A list for each group, of structs of the arguments.
    rows: Box<dyn Accumulator>,
}

impl<T: DeserializeOwned, A: Saved, R: Saved> Accumulator for Listing<T, A, R> {
    fn create(&mut self, groups: usize) {
        self.rows.create(groups);
    }

    fn accumulate(&mut self, groups: &[u32], args: &[ArrayRef]) -> Result<()> {
        let (values, order) = args.split_at(self.typed.arguments.fields.len());
        let mut columns = vec![struct_array(values.to_vec(), None)];
        columns.extend_from_slice(order);
        self.rows.accumulate(groups, &columns)
    }

    fn combine(&mut self, groups: &[u32], states: &[ArrayRef]) -> Result<()> {
        self.rows.combine(groups, states)
    }

    fn save(&self) -> Result<Vec<ArrayRef>> {
        self.rows.save()
    }

    fn export(&self) -> Result<ArrayRef> {
        let lists = self.rows.export()?;
        let typed = &self.typed;
        let operation = &self.typed.operation;
        let fold = |rows: Option<ArrayRef>| {
            let mut accumulator = (operation.steps.create)();
            if let Some(rows) = rows {
                let rows = Batch::new(rows.as_struct().columns().to_vec(), rows.len());
                typed.each_row(&rows, |_, value| {
                    (operation.steps.accumulate)(&mut accumulator, &value)
                })?;
            }
            Ok((operation.finish)(accumulator))
        };
        typed.guarded(|| {
            let results: Vec<R> = lists.as_list::<i32>().iter().map(fold).collect::<Result<_>>()?;
            typed.output.array(&results)
        })
    }

    fn bytes(&self) -> usize {
        self.rows.bytes()
    }

    fn reads_order(&self) -> bool {
        true
    }

    fn grows_with_input(&self) -> bool {
        true
    }
}
