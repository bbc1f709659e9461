//! Functions of lists, against DuckDB's results.

use crate::functions::scalar::testing::check;

#[test]
fn building() {
    check(
        r#"
        [] => "NULL"[] []
        [1, NULL, 2.5] => DECIMAL(11,1)[] [1.0, NULL, 2.5]
        [[1], [], NULL] => INTEGER[][] [[1], [], NULL]
        [1, 'a'::VARCHAR] => error: VARCHAR and INTEGER values cannot be combined
        list_concat([1], NULL, [3.5]) => DECIMAL(11,1)[] [1.0, 3.5]
        [1] + [2] => INTEGER[] [1, 2]
        list_append(NULL, 1) => INTEGER[] [1]
        list_append([1], NULL) => INTEGER[] [1, NULL]
        list_prepend('a', ['b']) => VARCHAR[] [a, b]
        array_push_front([1], 2) => INTEGER[] [2, 1]
        flatten([[1], NULL, [2, NULL]]) => INTEGER[] [1, 2, NULL]
        flatten([]) => "NULL"[] []
        repeat([1, 2], 2) => INTEGER[] [1, 2, 1, 2]
        list_resize([1], 3) => INTEGER[] [1, NULL, NULL]
        list_resize([1], 3, 0) => INTEGER[] [1, 0, 0]
        list_resize([1, 2], 1) => INTEGER[] [1]
        list_zip([1, 2], ['a']) => STRUCT(INTEGER, VARCHAR)[] [(1, a), (2, NULL)]
        list_zip([1, 2], ['a'], true) => STRUCT(INTEGER, VARCHAR)[] [(1, a)]
        range(3) => BIGINT[] [0, 1, 2]
        range(3, 0, -2) => BIGINT[] [3, 1]
        range(1, 3, 0) => BIGINT[] []
        generate_series(3) => BIGINT[] [0, 1, 2, 3]
        generate_series(3, 1) => BIGINT[] []
        generate_series(9223372036854775806, 9223372036854775807) => BIGINT[] [9223372036854775806, 9223372036854775807]
        range(10000000000) => error: the lists of one batch cannot hold more than 100,000,000
        "#,
    );
}

#[test]
fn access_by_position() {
    check(
        "
        len([1, NULL]) => BIGINT 2
        array_length([1], 1) => BIGINT 1
        list_extract([1, 2], -1) => INTEGER 2
        list_extract([1, 2], 0) => INTEGER NULL
        list_extract([['a'], ['b']], 2) => VARCHAR[] [b]
        list_first([]::VARCHAR[]) => VARCHAR NULL
        list_last([true, false]) => BOOLEAN false
        list_slice([1, 2, 3], 2, -1) => INTEGER[] [2, 3]
        list_slice([1, 2, 3], -5, 2) => INTEGER[] [1, 2]
        list_slice([1, 2, 3], 2, 0) => INTEGER[] []
        list_slice([1, 2, 3, 4, 5], 1, 5, 2) => INTEGER[] [1, 3, 5]
        list_slice([1, 2, 3, 4, 5], 9, 0, -2) => INTEGER[] [5, 3, 1]
        list_slice([1], 1, 2, 0) => error: the step of a slice cannot be 0
        array_pop_back([1]) => INTEGER[] []
        array_pop_front([1, 2]) => INTEGER[] [2]
        list_reverse([1, NULL, 3]) => INTEGER[] [3, NULL, 1]
        list_select([1, 2], [2, 0, 3, -1]) => INTEGER[] [2, NULL, NULL, NULL]
        list_select([1], [NULL]) => error: the list that chooses elements cannot hold NULL
        list_where([1, 2], [false, true, true]) => INTEGER[] [2, NULL]
        ",
    );
}

#[test]
fn searching_and_sorting() {
    check(
        "
        list_contains([1, NULL], 2) => BOOLEAN false
        list_contains([1, NULL], NULL) => BOOLEAN NULL
        list_contains([0e0], -0e0) => BOOLEAN true
        contains([[1, NULL]], [1, NULL]) => BOOLEAN true
        list_position(['a', NULL], NULL) => INTEGER 2
        list_position([1], 2) => INTEGER NULL
        list_has_any([1, NULL], [NULL]) => BOOLEAN false
        list_has_all([1, 2], [2, NULL]) => BOOLEAN true
        [1] <@ [1, 2] => BOOLEAN true
        list_sort(list_distinct([3, 1, NULL, 3])) => INTEGER[] [1, 3]
        list_unique([1, NULL, 1]) => UBIGINT 1
        list_intersect([3, 1, 2, 1, NULL], [1, 3, NULL]) => INTEGER[] [3, 1]
        list_sort(['nan'::DOUBLE, NULL, -1, 2]) => DOUBLE[] [-1.0, 2.0, nan, NULL]
        list_sort([2, NULL, 1], 'desc', 'nulls first') => INTEGER[] [NULL, 2, 1]
        list_sort([[1, NULL], [1, 2], [1], NULL], 'DESC') => INTEGER[][] [[1, NULL], [1, 2], [1], NULL]
        list_sort([1], 'up') => error: the order 'up' is neither 'ASC' nor 'DESC'
        list_reverse_sort(['a', NULL, 'b']) => VARCHAR[] [b, a, NULL]
        ",
    );
}

#[test]
fn vectors() {
    check(
        "
        list_dot_product([1, 2], [3, 4]) => DOUBLE 11.0
        list_dot_product([1::FLOAT], [3]) => FLOAT 3.0
        list_dot_product([1], [3, 4]) => error: the vectors differ in length: 1 and 2
        list_dot_product([1, NULL], [3, 4]) => error: a vector cannot hold NULL
        list_cosine_similarity([1, 2], [3, 4]) => DOUBLE 0.9838699100999074
        list_cosine_similarity([], []) => DOUBLE NULL
        list_distance([0, 0], [3, 4]) => DOUBLE 5.0
        ",
    );
}
