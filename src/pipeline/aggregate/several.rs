//! Co-aggregation: two or three pipelines into one accumulator.

use std::hash::Hash;

use super::{OneOf2, OneOf3, Operation, phases};
use crate::pipeline::Pipeline;

fn tagged<T: Send + 'static, U: Send + 'static>(
    input: &Pipeline<T>,
    tag: fn(T) -> U,
) -> Pipeline<U> {
    input.step(move |element| Ok(Some(tag(element))))
}

fn tagged_by_key<K: Send + 'static, T: Send + 'static, U: Send + 'static>(
    input: &Pipeline<(K, T)>,
    tag: fn(T) -> U,
) -> Pipeline<(K, U)> {
    input.step(move |(key, value)| Ok(Some((key, tag(value)))))
}

impl<T: Send + 'static> Pipeline<T> {
    /// As [`aggregate`](Self::aggregate), over the elements of this pipeline and then of `second`.
    ///
    /// ```
    /// use sipql::pipeline::Pipeline;
    /// use sipql::pipeline::aggregate::Operation;
    ///
    /// let balance = Operation::create(|| 0)
    ///     .accumulate2(
    ///         |sum, paid: &i64| *sum += paid,
    ///         |sum, bought: &(&str, i64)| *sum -= bought.1,
    ///     )
    ///     .combine(|sum, part| *sum += part)
    ///     .export(|sum| *sum);
    /// let paid = Pipeline::from_vec(vec![10, 5]);
    /// let bought = Pipeline::from_vec(vec![("tea", 3)]);
    /// assert_eq!(paid.co_aggregate(&bought, balance).collect()?, [12]);
    /// # Ok::<(), sipql::Error>(())
    /// ```
    #[track_caller]
    pub fn co_aggregate<U: Send + 'static, A: Send + 'static, R: Send + 'static>(
        &self,
        second: &Pipeline<U>,
        operation: Operation<OneOf2<T, U>, A, R>,
    ) -> Pipeline<R> {
        let all =
            Pipeline::in_turn(vec![tagged(self, OneOf2::First), tagged(second, OneOf2::Second)]);
        let kind = phases("co_aggregate", operation.steps.combine.is_some());
        all.aggregated(operation).described(kind, &[self.as_parent(), second.as_parent()])
    }

    /// As [`co_aggregate`](Self::co_aggregate), over three pipelines.
    #[track_caller]
    pub fn co_aggregate3<
        U: Send + 'static,
        V: Send + 'static,
        A: Send + 'static,
        R: Send + 'static,
    >(
        &self,
        second: &Pipeline<U>,
        third: &Pipeline<V>,
        operation: Operation<OneOf3<T, U, V>, A, R>,
    ) -> Pipeline<R> {
        let all = Pipeline::in_turn(vec![
            tagged(self, OneOf3::First),
            tagged(second, OneOf3::Second),
            tagged(third, OneOf3::Third),
        ]);
        let kind = phases("co_aggregate3", operation.steps.combine.is_some());
        all.aggregated(operation)
            .described(kind, &[self.as_parent(), second.as_parent(), third.as_parent()])
    }
}

impl<K: Hash + Eq + Send + 'static, T: Send + 'static> Pipeline<(K, T)> {
    /// As [`aggregate_by_key`](Self::aggregate_by_key), over the values that each key has in this
    /// pipeline and in `second`.
    #[track_caller]
    pub fn co_aggregate_by_key<U: Send + 'static, A: Send + 'static, R: Send + 'static>(
        &self,
        second: &Pipeline<(K, U)>,
        operation: Operation<OneOf2<T, U>, A, R>,
    ) -> Pipeline<(K, R)> {
        let all = self.keyed_beside(second);
        let is_rebalanced = self.is_rebalanced() || second.is_rebalanced();
        let (results, kind) = all.by_key("co_aggregate_by_key", operation, is_rebalanced);
        results.described(kind, &[self.as_parent(), second.as_parent()])
    }

    /// As [`co_aggregate_by_key`](Self::co_aggregate_by_key), over three pipelines.
    #[track_caller]
    pub fn co_aggregate3_by_key<
        U: Send + 'static,
        V: Send + 'static,
        A: Send + 'static,
        R: Send + 'static,
    >(
        &self,
        second: &Pipeline<(K, U)>,
        third: &Pipeline<(K, V)>,
        operation: Operation<OneOf3<T, U, V>, A, R>,
    ) -> Pipeline<(K, R)> {
        let all = Pipeline::in_turn(vec![
            tagged_by_key(self, OneOf3::First),
            tagged_by_key(second, OneOf3::Second),
            tagged_by_key(third, OneOf3::Third),
        ]);
        let is_rebalanced = self.is_rebalanced() || second.is_rebalanced() || third.is_rebalanced();
        let (results, kind) = all.by_key("co_aggregate3_by_key", operation, is_rebalanced);
        results.described(kind, &[self.as_parent(), second.as_parent(), third.as_parent()])
    }

    pub(in crate::pipeline) fn keyed_beside<U: Send + 'static>(
        &self,
        second: &Pipeline<(K, U)>,
    ) -> Pipeline<(K, OneOf2<T, U>)> {
        Pipeline::in_turn(vec![
            tagged_by_key(self, OneOf2::First),
            tagged_by_key(second, OneOf2::Second),
        ])
    }
}
