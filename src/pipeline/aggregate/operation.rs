//! An aggregate operation, its builder, and the ways to make one from others.

use std::sync::Arc;

type Create<A> = Arc<dyn Fn() -> A + Send + Sync>;
type Update<A, With> = Arc<dyn Fn(&mut A, &With) + Send + Sync>;

/// Reduces elements `T` to a result `R`, by way of an accumulator `A`. It is cheap to clone.
///
/// | step | what it does | what it allows |
/// | --- | --- | --- |
/// | `create` | Makes an accumulator that has seen nothing. | |
/// | `accumulate` | Adds one element. | |
/// | `combine` | Adds another accumulator. | Two phases: each worker accumulates alone. |
/// | `deduct` | Undoes a `combine`. | A sliding window whose cost does not grow with its length. |
/// | `export` | Gives the result so far, and leaves the accumulator usable. | |
/// | `finish` | Gives the last result, and may consume the accumulator. | |
///
/// With `combine`, elements are accumulated in no fixed order or grouping, so the result should
/// depend on neither. Without it, they are accumulated in the order of the input.
///
/// ```
/// use sipql::pipeline::Pipeline;
/// use sipql::pipeline::aggregate::Operation;
///
/// let letters = Operation::create(|| 0)
///     .accumulate(|letters: &mut usize, word: &&str| *letters += word.len())
///     .combine(|letters, part| *letters += part)
///     .deduct(|letters, part| *letters -= part)
///     .export(|letters| *letters);
/// assert_eq!(Pipeline::from_vec(vec!["tea", "oats"]).aggregate(letters).collect()?, [7]);
/// # Ok::<(), sipql::Error>(())
/// ```
pub struct Operation<T, A, R> {
    pub(crate) steps: Builder<T, A>,
    pub(crate) export: Arc<dyn Fn(&A) -> R + Send + Sync>,
    pub(crate) finish: Arc<dyn Fn(A) -> R + Send + Sync>,
}

/// An element of one of two inputs. [`accumulate2`](Start::accumulate2) takes it apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OneOf2<T, U> {
    /// From the first.
    First(T),
    /// From the second.
    Second(U),
}

/// An element of one of three inputs. [`accumulate3`](Start::accumulate3) takes it apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OneOf3<T, U, V> {
    /// From the first.
    First(T),
    /// From the second.
    Second(U),
    /// From the third.
    Third(V),
}

/// An [`Operation`] that has only its `create`.
#[must_use]
pub struct Start<A>(Create<A>);

/// An [`Operation`] that has yet to get its `export`.
#[must_use]
pub struct Builder<T, A> {
    pub(crate) create: Create<A>,
    pub(crate) accumulate: Update<A, T>,
    pub(crate) combine: Option<Update<A, A>>,
    pub(crate) deduct: Option<Update<A, A>>,
}

impl<T, A> Clone for Builder<T, A> {
    fn clone(&self) -> Self {
        let Self { create, accumulate, combine, deduct } = self;
        Self {
            create: create.clone(),
            accumulate: accumulate.clone(),
            combine: combine.clone(),
            deduct: deduct.clone(),
        }
    }
}

impl<T, A, R> Clone for Operation<T, A, R> {
    fn clone(&self) -> Self {
        Self { steps: self.steps.clone(), export: self.export.clone(), finish: self.finish.clone() }
    }
}

impl<A> Operation<(), A, ()> {
    /// Starts an operation, with what makes an accumulator that has seen nothing.
    pub fn create(create: impl Fn() -> A + Send + Sync + 'static) -> Start<A> {
        Start(Arc::new(create))
    }
}

impl<A: 'static> Start<A> {
    /// Sets how one element is added.
    pub fn accumulate<T>(self, add: impl Fn(&mut A, &T) + Send + Sync + 'static) -> Builder<T, A> {
        Builder { create: self.0, accumulate: Arc::new(add), combine: None, deduct: None }
    }

    /// Sets how an element of each of two inputs is added, for
    /// [`co_aggregate`](crate::pipeline::Pipeline::co_aggregate).
    pub fn accumulate2<T, U>(
        self,
        first: impl Fn(&mut A, &T) + Send + Sync + 'static,
        second: impl Fn(&mut A, &U) + Send + Sync + 'static,
    ) -> Builder<OneOf2<T, U>, A> {
        self.accumulate(move |accumulator, element| match element {
            OneOf2::First(element) => first(accumulator, element),
            OneOf2::Second(element) => second(accumulator, element),
        })
    }

    /// As [`accumulate2`](Self::accumulate2), for three inputs.
    pub fn accumulate3<T, U, V>(
        self,
        first: impl Fn(&mut A, &T) + Send + Sync + 'static,
        second: impl Fn(&mut A, &U) + Send + Sync + 'static,
        third: impl Fn(&mut A, &V) + Send + Sync + 'static,
    ) -> Builder<OneOf3<T, U, V>, A> {
        self.accumulate(move |accumulator, element| match element {
            OneOf3::First(element) => first(accumulator, element),
            OneOf3::Second(element) => second(accumulator, element),
            OneOf3::Third(element) => third(accumulator, element),
        })
    }
}

impl<T, A: 'static> Builder<T, A> {
    /// Sets how all that the second accumulator has seen is added to the first.
    pub fn combine(self, combine: impl Fn(&mut A, &A) + Send + Sync + 'static) -> Self {
        Self { combine: Some(Arc::new(combine)), ..self }
    }

    /// Sets how the second accumulator, which was combined into the first, is taken out again. It
    /// is used only beside a `combine`.
    pub fn deduct(self, deduct: impl Fn(&mut A, &A) + Send + Sync + 'static) -> Self {
        Self { deduct: Some(Arc::new(deduct)), ..self }
    }

    /// Sets how the result is read from an accumulator. It is also the `finish`, unless one is set.
    pub fn export<R>(self, export: impl Fn(&A) -> R + Send + Sync + 'static) -> Operation<T, A, R> {
        let export = Arc::new(export);
        let last = export.clone();
        Operation { steps: self, export, finish: Arc::new(move |accumulator| last(&accumulator)) }
    }
}

impl<T: 'static, A: 'static, R: 'static> Operation<T, A, R> {
    /// Sets a cheaper way to the result, for an accumulator that is not needed afterwards. It must
    /// give what `export` would.
    #[must_use]
    pub fn finish(self, finish: impl Fn(A) -> R + Send + Sync + 'static) -> Self {
        Self { finish: Arc::new(finish), ..self }
    }

    /// Runs this operation and `other` in one pass. It can combine, or deduct, if both can.
    pub fn and<B: 'static, S: 'static>(
        self,
        other: Operation<T, B, S>,
    ) -> Operation<T, (A, B), (R, S)> {
        let both = |first: Option<Update<A, A>>, second: Option<Update<B, B>>| {
            let (first, second) = first.zip(second)?;
            Some(Arc::new(move |(a, b): &mut (A, B), (part_a, part_b): &(A, B)| {
                first(a, part_a);
                second(b, part_b);
            }) as Update<_, _>)
        };
        let first = self.steps;
        let second = other.steps;
        let steps = Builder {
            create: Arc::new(move || ((first.create)(), (second.create)())),
            accumulate: Arc::new(move |(a, b): &mut (A, B), element: &T| {
                (first.accumulate)(a, element);
                (second.accumulate)(b, element);
            }),
            combine: both(first.combine, second.combine),
            deduct: both(first.deduct, second.deduct),
        };
        let exporting = steps.export(move |(a, b)| ((self.export)(a), (other.export)(b)));
        exporting.finish(move |(a, b)| ((self.finish)(a), (other.finish)(b)))
    }

    /// The same operation, with `f` of its result.
    pub fn map<S: 'static>(self, f: impl Fn(R) -> S + Send + Sync + 'static) -> Operation<T, A, S> {
        let f = Arc::new(f);
        let last = f.clone();
        let exporting = self.steps.export(move |accumulator| f((self.export)(accumulator)));
        exporting.finish(move |accumulator| last((self.finish)(accumulator)))
    }
}
