//! Functions of numbers, against DuckDB's results.

use crate::functions::scalar::testing::check;

#[test]
fn arithmetic_types_follow_duckdb() {
    check(
        r#"
        1 + 1 => INTEGER 2
        1::TINYINT + 1 => TINYINT 2
        1::TINYINT + 1000 => INTEGER 1001
        1::UTINYINT + 1::TINYINT => BIGINT 2
        1::UBIGINT + -1 => HUGEINT 0
        1::UBIGINT * 2 => UBIGINT 2
        NULL + NULL => BIGINT NULL
        NULL + 1 => INTEGER NULL
        NULL * 1.5 => "NULL" NULL
        '2' * 3 => INTEGER 6
        '1.55' + 1.5 => DOUBLE 3.05
        true + 1 => error: `+` cannot take (BOOLEAN, INTEGER)
        7 / 2 => DOUBLE 3.5
        -7 // 2 => INTEGER -3
        -7 % 2 => INTEGER -1
        7.5 // 2 => DOUBLE 3.75
        -7.5e0 % 2 => DOUBLE -1.5
        1::FLOAT / 3 => FLOAT 0.33333334
        0.1::FLOAT + 0.2 => FLOAT 0.3
        -(0e0) => DOUBLE -0.0
        -(1.5) => DECIMAL(2,1) -1.5
        add(2) => INTEGER 2
        1.5 + 1 => DECIMAL(12,1) 2.5
        1.5 - 1.25 => DECIMAL(4,2) 0.25
        1.5 * 1.25 => DECIMAL(5,3) 1.875
        7.5 % 2 => DECIMAL(11,1) 1.5
        1.5 % 1::HUGEINT => DOUBLE 0.5
        2::DECIMAL(15, 2) * 3::DECIMAL(15, 2) => DECIMAL(18,4) 6.0000
        2::DECIMAL(19, 2) * 3::DECIMAL(15, 2) => DECIMAL(34,4) 6.0000
        1::DECIMAL(38, 20) + 1::DECIMAL(38, 2) => DECIMAL(38,20) 2.00000000000000000000
        "#,
    );
}

#[test]
fn arithmetic_refuses_what_does_not_fit() {
    check(
        "
        2147483646 + 1 => INTEGER 2147483647
        2147483647 + 1 => error: overflow: 2147483647 + 1 does not fit in INTEGER
        9223372036854775807 + 1 => error: overflow: 9223372036854775807 + 1 does not fit in BIGINT
        -9223372036854775807 - 2 => error: overflow: -9223372036854775807 - 2 does not fit in
        1::UTINYINT - 2 => error: overflow: 1 - 2 does not fit in UTINYINT
        127::TINYINT * 2 => error: overflow: 127 * 2 does not fit in TINYINT
        4294967295::UINTEGER * 4294967295::UINTEGER => error: overflow: 4294967295 * 4294967295
        -(1::UBIGINT) => error: overflow: 0 - 1 does not fit in UBIGINT
        '-2147483648'::INTEGER // -1 => error: overflow: -2147483648 // -1 does not fit in INTEGER
        '-9223372036854775808'::BIGINT % -1 => BIGINT 0
        '1e20'::HUGEINT * '1e20'::HUGEINT => error: overflow: 100000000000000000000 *
        999999999999999999::DECIMAL(18, 0) * 1.5 => error: overflow: 999999999999999999 * 1.5 does
        1::DECIMAL(38, 20) * 1::DECIMAL(38, 20) => error: the product of DECIMAL(38,20) and
        1 / 0 => DOUBLE inf
        1 // 0 => error: division by zero in 1 // 0
        1.5 % 0 => error: division by zero in 1.5 % 0.0
        1e0 // 0 => error: division by zero in 1.0 // 0.0
        NULL // 0 => INTEGER NULL
        3e38::FLOAT * 10 => FLOAT inf
        ",
    );
}

#[test]
fn rounding() {
    check(
        "
        floor(1) => DOUBLE 1.0
        floor(-1.5) => DECIMAL(2,0) -2
        ceil(9.5) => DECIMAL(2,0) 10
        ceil(-0.5e0) => DOUBLE -0.0
        round(1::UTINYINT) => BIGINT 1
        round(-9.5) => DECIMAL(2,0) -10
        round(9.95, 1) => DECIMAL(3,1) 10.0
        round(1.25, 5) => DECIMAL(3,2) 1.25
        round(95.5, -1) => DECIMAL(3,0) 100
        round(55.5, -3) => DECIMAL(3,0) 0
        round(95::DECIMAL(2, 0), -1) => DECIMAL(3,0) 100
        round(125, -1) => INTEGER 130
        round(125, -99) => INTEGER 0
        round(127::TINYINT, -1) => error: overflow: round(127, -1) does not fit in TINYINT
        round(2.5e0) => DOUBLE 3.0
        round(1.005e0, 2) => DOUBLE 1.0
        round(1e300, 300) => DOUBLE 1e+300
        round(1234e0, -2) => DOUBLE 1200.0
        round(1234e0, -400) => DOUBLE 0.0
        round(1.2345::FLOAT, 2) => FLOAT 1.23
        trunc(1.59, 1) => DECIMAL(3,1) 1.5
        trunc(-159, -1) => INTEGER -150
        trunc(1.59e0, 1) => DOUBLE 1.5
        round_even(2.45, 1) => DECIMAL(3,1) 2.4
        round_even(-35, -1) => INTEGER -40
        round_even(2.5e0, 0) => DOUBLE 2.0
        ",
    );
}

#[test]
fn math() {
    check(
        "
        abs(-1.5) => DECIMAL(2,1) 1.5
        abs('-128'::TINYINT) => error: overflow: abs(-128) does not fit in TINYINT
        sign(-1.5) => TINYINT -1
        sign('nan'::DOUBLE) => TINYINT 0
        sqrt(2) => DOUBLE 1.4142135623730951
        cbrt(-8) => DOUBLE -2.0
        ln(0) => DOUBLE -inf
        log(1000) => DOUBLE 3.0
        log(2, 8) => DOUBLE 3.0
        2 ^ 10 => DOUBLE 1024.0
        exp(1000) => DOUBLE inf
        cot(0) => DOUBLE inf
        atan2(1, 1) => DOUBLE 0.7853981633974483
        asinh(1) => DOUBLE 0.881373587019543
        degrees(1) => DOUBLE 57.29577951308232
        radians(33) => DOUBLE 0.5759586531581288
        pi() => DOUBLE 3.141592653589793
        gamma(5) => DOUBLE 24.0
        lgamma(0) => DOUBLE inf
        even(-2.1) => DOUBLE -4.0
        even(4) => DOUBLE 4.0
        fmod(-7, 2) => DOUBLE 1.0
        fdiv(7, 2) => DOUBLE 3.0
        signbit(-0e0) => BOOLEAN true
        isnan(1) => BOOLEAN false
        isinf('inf'::FLOAT) => BOOLEAN true
        nextafter(1::FLOAT, 2::FLOAT) => FLOAT 1.0000001
        ",
    );
}

#[test]
fn integers() {
    check(
        "
        6 & 3 => INTEGER 2
        6 | 3 => INTEGER 7
        xor(5, 3) => INTEGER 6
        ~(1) => INTEGER -2
        ~(1::UTINYINT) => UTINYINT 254
        ~(1::UBIGINT) => UBIGINT 18446744073709551614
        1 << 30 => INTEGER 1073741824
        1 << 31 => error: overflow: 1 << 31 does not fit in INTEGER
        0 << 99 => INTEGER 0
        1 << 999 => error: overflow: 1 << 999 does not fit in INTEGER
        -1 << 1 => error: -1 << 1 is not defined, because of the negative number
        1::HUGEINT << 126 => HUGEINT 85070591730234615865843651857942052864
        -8 >> 1 => INTEGER -4
        -8 >> 40 => INTEGER 0
        bit_count(-1) => TINYINT 32
        bit_count(-1::HUGEINT) => SMALLINT 128
        bit_count(255::UTINYINT) => TINYINT 8
        gcd(-4, 6) => BIGINT 2
        lcm(-4, 6) => BIGINT 12
        lcm(0, 0) => BIGINT 0
        lcm(9223372036854775807, 2) => error: overflow: lcm(9223372036854775807, 2) does not fit in
        factorial(33) => HUGEINT 8683317618811886495518194401280000000
        factorial(34) => error: overflow: factorial(34) does not fit in HUGEINT
        factorial(-1) => error: factorial(-1) is not defined, because of the negative number
        ",
    );
}
