//! Functions of text, against DuckDB's results.

use crate::functions::scalar::testing::check;

#[test]
fn joining() {
    check(
        "
        1 || 'é' => VARCHAR '1é'
        'a' || NULL::VARCHAR => VARCHAR NULL
        'a'::BLOB || 'b'::BLOB => BLOB ab
        [1] || [2.5] => DECIMAL(11,1)[] [1.0, 2.5]
        [1] || NULL::INTEGER[] => INTEGER[] NULL
        [1] || 'a' => error: `||` cannot take (INTEGER[], VARCHAR)
        concat(1, NULL, true) => VARCHAR '1true'
        concat(NULL) => VARCHAR ''
        concat([1], NULL, [2]) => INTEGER[] [1, 2]
        concat_ws(NULL, 'a') => VARCHAR NULL
        concat_ws(',', NULL, 'a', [1, NULL, 2]) => VARCHAR 'a,1,2'
        array_to_string([1, NULL, 2], '-') => VARCHAR '1-2'
        array_to_string([], '-') => VARCHAR ''
        array_to_string([NULL], '-') => VARCHAR NULL
        ",
    );
}

#[test]
fn cutting() {
    check(
        r"
        length('héllo') => BIGINT 5
        length(123) => error: `length` cannot take (INTEGER)
        strlen('héllo') => BIGINT 6
        bit_length('é') => BIGINT 16
        octet_length('ab'::BLOB) => BIGINT 2
        length_grapheme('🤦🏼‍♂️!') => BIGINT 2
        substring('hello', 0, 2) => VARCHAR 'h'
        substring('héllo', -7, 3) => VARCHAR 'h'
        substring('héllo', 7, -3) => VARCHAR 'lo'
        substring('hello', -2) => VARCHAR 'lo'
        substring('a text too long to be inlined', 3, 20) => VARCHAR 'text too long to be '
        substring('a text too long to be inlined', 3, 4) => VARCHAR 'text'
        substring_grapheme('🤦🏼‍♂️ab', 2, 1) => VARCHAR 'a'
        left('héllo', 2) => VARCHAR 'hé'
        left('héllo', -2) => VARCHAR 'hél'
        right('héllo', 4) => VARCHAR 'éllo'
        right('héllo', -2) => VARCHAR 'llo'
        right('héllo', 0) => VARCHAR ''
        right_grapheme('a🤦🏼‍♂️b', 1) => VARCHAR 'b'
        array_extract('héllo', -4) => VARCHAR 'é'
        array_extract('abc', 5) => VARCHAR ''
        array_slice('héllo', 2, -2) => VARCHAR 'éll'
        array_slice('abc'::BLOB, 0, 2) => BLOB ab
        trim(concat(' ', chr(9), 'a', chr(160))) => VARCHAR '\ta'
        ltrim('xyaxy', 'yx') => VARCHAR 'axy'
        rtrim('xyaéy', 'yé') => VARCHAR 'xya'
        ",
    );
}

#[test]
fn editing() {
    check(
        "
        upper('straße ﬁ ᾳ') => VARCHAR 'STRAẞE ﬁ ᾼ'
        lower('İΣAΣ') => VARCHAR 'iσaσ'
        reverse('héllo') => VARCHAR 'olléh'
        strip_accents('éñøß한') => VARCHAR 'enøß한'
        length(nfc_normalize(concat('e', chr(769)))) => BIGINT 1
        translate('abca', 'aab', '12') => VARCHAR '1c1'
        repeat('ab', 2) => VARCHAR 'abab'
        repeat('a', -1) => VARCHAR ''
        repeat('', 9223372036854775807) => VARCHAR ''
        repeat('ab', 9223372036854775807) => error: a function cannot make more than 1 GiB of text
        lpad('abc', 2, 'x') => VARCHAR 'ab'
        lpad('é', 4, 'xy') => VARCHAR 'xyxé'
        rpad('abc', 6, 'xé') => VARCHAR 'abcxéx'
        lpad('abc', 5, '') => error: cannot pad 'abc' to 5 characters with ''
        overlay('hello', 'XY', 2, 1) => VARCHAR 'hXYllo'
        overlay('hello', 'XY', 0) => VARCHAR 'XYello'
        ",
    );
}

#[test]
fn searching_and_splitting() {
    check(
        "
        starts_with('abc', 'ab') => BOOLEAN true
        ends_with('abc', 'ab') => BOOLEAN false
        contains('abc', '') => BOOLEAN true
        strpos('héllo', 'l') => BIGINT 3
        instr('abc', 'x') => BIGINT 0
        replace('aaa', 'aa', 'b') => VARCHAR 'ba'
        replace('abc', '', 'x') => VARCHAR 'abc'
        string_split('a,,b,', ',') => VARCHAR[] [a, '', b, '']
        string_split('the incomprehensibilities of a sentence', ' ') => VARCHAR[] [the, incomprehensibilities, of, a, sentence]
        string_split('aaa', 'aa') => VARCHAR[] ['', a]
        string_split('hé', '') => VARCHAR[] [h, é]
        string_split('', ',') => VARCHAR[] ['']
        string_split('a,b', NULL) => VARCHAR[] ['a,b']
        split_part('a,b', ',', -1) => VARCHAR 'b'
        split_part('a,b', ',', 3) => VARCHAR ''
        ",
    );
}

#[test]
fn wildcard_patterns() {
    check(
        r"
        '' ~~ '' => BOOLEAN true
        '' ~~ '%' => BOOLEAN true
        'abc' ~~ 'ab' => BOOLEAN false
        'aba' ~~ 'ab%ba' => BOOLEAN false
        'slyly ironic foxes nag' ~~ '%ironic foxes%' => BOOLEAN true
        'b a' ~~ '%a%b%' => BOOLEAN false
        'héllo' ~~ 'h_l%o' => BOOLEAN true
        'xaéb' ~~ '%a_b%' => BOOLEAN true
        'a' ~~ '%_%_' => BOOLEAN false
        'a%' ~~ 'a\%' => BOOLEAN false
        'École' ~~* 'éC%' => BOOLEAN true
        like_escape('a%', 'a$%', '$') => BOOLEAN true
        not_like_escape('ab', 'a$%', '$') => BOOLEAN true
        ilike_escape('A%', 'aX%', 'X') => BOOLEAN true
        like_escape('a', 'a$', '$') => error: the pattern 'a$' ends with its escape
        like_escape('a', 'a', 'ab') => error: the escape 'ab' is more than one character
        concat(repeat('ab', 99), 'c!') ~~ concat('%', repeat('a_', 70), 'c%') => BOOLEAN true
        concat(repeat('ab', 69), 'c!') ~~ concat('%', repeat('a_', 70), 'c%') => BOOLEAN false
        'é.csv' ~~~ '?.*' => BOOLEAN true
        'b' ~~~ '[!a]' => BOOLEAN true
        'c' ~~~ '[a-d]' => BOOLEAN true
        ']' ~~~ '[]]' => BOOLEAN true
        '-' ~~~ '[a-]' => BOOLEAN true
        '[' ~~~ '[' => BOOLEAN false
        '*' ~~~ '\*' => BOOLEAN true
        ",
    );
}

#[test]
fn regular_expressions() {
    check(
        r"
        regexp_matches('é', '\w') => BOOLEAN false
        regexp_matches('ABC', 'b', 'i') => BOOLEAN true
        regexp_matches('a{,2}', '^a{,2}$') => BOOLEAN true
        regexp_matches('aa', '^a{2}$') => BOOLEAN true
        regexp_matches('a.', '\Qa.\E') => BOOLEAN true
        regexp_matches('[&-', '^[[][a&&b][\w-.]$') => BOOLEAN true
        regexp_matches('<é', '\<\p{L}') => BOOLEAN true
        regexp_matches('a1', '^[[:alpha:]][^\D]$') => BOOLEAN true
        regexp_matches('a', '\141') => BOOLEAN true
        regexp_matches('aa', '(a)\1') => error: invalid regular expression '(a)\1': unrecognized
        regexp_matches('a', '(') => error: invalid regular expression '(': unclosed group
        regexp_matches('a', 'a', 'g') => error: 'g' is not an option of this function
        regexp_full_match('ab', 'a|ab') => BOOLEAN true
        regexp_full_match('abc', 'b') => BOOLEAN false
        regexp_replace('abcb', '(b)', '[\1\0\\$1]') => VARCHAR 'a[bb\$1]cb'
        regexp_replace('abc', 'b*', '-', 'g') => VARCHAR '-a-c-'
        regexp_replace('a.c', '.', '-', 'l') => VARCHAR 'a-c'
        regexp_replace('abc', 'b', '\2') => error: there is no group 2: the regular expression has
        regexp_extract('abc', 'x') => VARCHAR ''
        regexp_extract('abc', '(b)(c)', 2) => VARCHAR 'c'
        regexp_extract('abc', 'B', 'i') => VARCHAR 'b'
        regexp_extract('abc', '(a)(x)?', ['p', 'q']) => STRUCT(p VARCHAR, q VARCHAR) {'p': a, 'q': ''}
        regexp_extract('abc', '(a)', ['p', 'q']) => error: there is no group 2: the regular
        regexp_extract_all('abc', 'b*') => VARCHAR[] ['', b, '', '']
        regexp_extract_all('xbb', '(x)?b', 1) => VARCHAR[] [x, NULL]
        string_split_regex('a1b22', '\d+') => VARCHAR[] [a, b, '']
        string_split_regex('a1b22c', '\d*') => VARCHAR[] [a, '', b, '', c]
        string_split_regex('ab cd', '\b') => VARCHAR[] [a, b, ' ', c, d, '']
        string_split_regex('abc', '') => VARCHAR[] [a, b, c]
        regexp_escape('a.b c-é_') => VARCHAR 'a\.b\ c\-é_'
        ",
    );
}

#[test]
fn templates() {
    check(
        "
        printf('%5d|%-5d|%05d|%+d|%.3d|%,d|%%', 1, 2, -3, 4, 7, 1234567) => VARCHAR '    1|2    |-0003|+4|007|1,234,567|%'
        printf('%x|%#X|%#o|%b|%c', -1, 255, 8, 5, 65) => VARCHAR 'ffffffffffffffff|0XFF|010|101|A'
        printf('%f|%.2f|%e|%,.1f', 1.5, 2.675, 1234.5, 1234.56) => VARCHAR '1.500000|2.67|1.234500e+03|1,234.6'
        printf('%g|%G|%g|%g|%#g', 0.00001, 1e20, 100000.0, 1234567.0, 1.0) => VARCHAR '1e-05|1E+20|100000|1.23457e+06|1.00000'
        printf('%6.2s|%s|%s', 'héllo', true, [1]) => VARCHAR '    hé|true|[1]'
        printf('%2$s %1$s', 'a', 'b') => VARCHAR 'b a'
        printf('%*d', 5, 1) => VARCHAR '    1'
        printf('%s', NULL) => VARCHAR NULL
        printf('%d', 1.5) => error: a field of kind `d` cannot show the floating-point number 1.5
        printf('%d') => error: the template '%d' asks for a value that is not among the 0 given
        format('{} {} {} {} {}', 1, 1.50, 1e0, 1e16, 1e-5) => VARCHAR '1 1.5 1.0 1e+16 1e-05'
        format('{1}{0}{{}}', 'a', 'b') => VARCHAR 'ba{}'
        format('{:>5}|{:*^5}|{:3}|{:3}|{:05}|{:=+4}', 1, 'a', 1, 'a', -1, 5) => VARCHAR '    1|**a**|  1|a  |-0001|+  5'
        format('{:.2f}|{:,}|{:t.}|{:#b}|{:.3}|{:x}', 1.005, 1234567, 1234.5, 5, 1234.5678, -255) => VARCHAR '1.00|1,234,567|1.234,5|0b101|1.23e+03|-ff'
        format('{:{}}', 1, 5) => VARCHAR '    1'
        format('{', 1) => error: the template '{' has a field that does not end in `}` where it
        format('{:9999999999999999999999}', 1) => error: a function cannot make more than 1 GiB of
        format_bytes(1) => VARCHAR '1 byte'
        format_bytes(-1048575) => VARCHAR '-1023.9 KiB'
        format_bytes(9223372036854775807) => VARCHAR '8191.9 PiB'
        formatReadableDecimalSize(1999) => VARCHAR '1.9 kB'
        bar(5.5, 0, 10, 10) => VARCHAR '█████▌    '
        bar(11, 0, 10, 3.5) => VARCHAR '███▌'
        bar(1, 0, 10, 0.5) => error: a bar is from 1 to 1000 wide, not 0.5
        ",
    );
}

#[test]
fn encodings() {
    check(
        r"
        ascii('') => INTEGER 0
        unicode('é') => INTEGER 233
        chr(233) => VARCHAR 'é'
        chr(55296) => error: 55296 is not the code point of a character
        hex(-1) => VARCHAR 'FFFFFFFFFFFFFFFF'
        hex('é') => VARCHAR 'C3A9'
        hex(255::UBIGINT) => VARCHAR 'FF'
        bin(5) => VARCHAR '101'
        bin('a') => VARCHAR '01100001'
        unhex('F41') => BLOB \x0FA
        unhex('zz') => error: 'zz' is not valid hexadecimal
        unbin('100000001') => BLOB \x01\x01
        to_base(255, 16, 4) => VARCHAR '00FF'
        to_base(-1, 2) => error: `to_base` needs a number from 0, a radix from 2 to 36 and a length
        base64('a') => VARCHAR 'YQ=='
        from_base64('YR==') => BLOB a
        from_base64('YQ') => error: 'YQ' is not valid Base64
        url_encode('a b/é~') => VARCHAR 'a%20b%2F%C3%A9~'
        url_decode('a+b%20%zz%2') => VARCHAR 'a+b %zz%2'
        url_decode('%ff') => error: '%ff' is not valid UTF-8 once it is decoded
        encode('é') => BLOB \xC3\xA9
        decode('a\xFFb'::BLOB) => error: the blob is not UTF-8: byte 2 is \xFF
        decode('a\xFFb'::BLOB, 'replace') => VARCHAR 'a?b'
        md5('a') => VARCHAR '0cc175b9c0f1b6a831c399e269772661'
        sha1('a'::BLOB) => VARCHAR '86f7e437faa5a7fce15d1ddcb9eaeaea377667b8'
        sha256('') => VARCHAR 'e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855'
        ",
    );
}

#[test]
fn similarity_and_paths() {
    check(
        r"
        levenshtein('é', 'ea') => BIGINT 2
        damerau_levenshtein('ca', 'abc') => BIGINT 2
        hamming('duck', 'luck') => BIGINT 1
        hamming('a', 'bb') => error: `hamming` needs texts of one length above 0, not 'a' and 'bb'
        jaccard('Ab', 'ab') => DOUBLE 0.3333333333333333
        jaro_similarity('', '') => DOUBLE 0.0
        jaro_similarity('duck', 'duckdb') => DOUBLE 0.8888888888888888
        jaro_similarity('duck', 'duckdb', 0.9) => DOUBLE 0.0
        jaro_winkler_similarity('duck', 'duckdb') => DOUBLE 0.9333333333333333
        jaro_winkler_similarity('abcdxxxxxxxx', 'abcdyyyyyyyy') => DOUBLE 0.5555555555555555
        jaro_winkler_similarity('dixon', 'dicksonx') => DOUBLE 0.8133333333333332
        jaro_similarity('abcdef', 'bcadfe') => DOUBLE 0.8888888888888888
        parse_filename('a/b.tar.gz', true) => VARCHAR 'b.tar'
        parse_filename('a/c\d', 'forward_slash') => VARCHAR 'c\d'
        parse_dirname('/a/b') => VARCHAR '/'
        parse_dirname('a/b/c') => VARCHAR 'a'
        parse_dirpath('/a/b/') => VARCHAR '/a/b'
        parse_path('/a//b/') => VARCHAR[] [/, a, b]
        ",
    );
}
