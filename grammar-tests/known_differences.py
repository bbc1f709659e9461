"""The kinds of difference from DuckDB that are meant. docs/sql.md lists each of them."""

import re
from dataclasses import dataclass

from function_calls import Call

ERROR = "an error"


@dataclass(frozen=True)
class Difference:
    call: Call
    ours: str
    theirs: str
    # Whether both engines refuse the call even when all its arguments are ordinary ones.
    is_wrong_anyway: bool


@dataclass(frozen=True)
class Known:
    """Each regular expression must be found for a difference to be of this kind."""

    kind: str
    # The names of the functions, with spaces between them.
    names: str
    arguments: str = ""
    ours: str = ""
    theirs: str = ""

    def covers(self, difference: Difference) -> bool:
        return bool(
            difference.call.name in self.names.split()
            and re.search(self.arguments, ", ".join(difference.call.arguments))
            and re.search(self.ours, difference.ours)
            and re.search(self.theirs, difference.theirs)
        )


NOT_FINITE = "'inf'|'nan'"
WIDEST_BIGINT = "922337203685477580[78]"
WIDEST_HUGEINT = "9{38}"
A_NULL = r"CAST\(NULL AS"
NOTHING = "^$"

KNOWN = [
    Known("HUGEINT has 38 digits", "+ - ~", WIDEST_HUGEINT, ours=ERROR),
    Known("negating the least integer", "-", r"^CAST\(-\d+ AS \w+\)$", ours=ERROR),
    Known(
        "the extremes of dates and timestamps",
        "make_date make_timestamp make_timestamp_ns make_timestamptz",
        rf"^CAST\(-?(214748364[78]|{WIDEST_BIGINT}) AS \w+\)$",
    ),
    Known("a field out of its range", "make_timestamptz", r"CAST\((0|-1|-1.5) ", ours=ERROR),
    Known(
        "positions and counts beyond 32 bits",
        "array_extract left left_grapheme list_extract substring substring_grapheme"
        " approx_top_k arg_max arg_max_nulls_last arg_min arg_min_nulls_last max min",
        WIDEST_BIGINT,
        theirs=ERROR,
    ),
    Known("a group beyond 9", "regexp_extract", "2147483647", theirs=ERROR),
    Known("a NULL group", "regexp_extract", "NULL AS INTEGER", ours="NULL", theirs=NOTHING),
    Known(
        "a NULL that would decide the type",
        "array_extract date_part datepart from_json from_json_strict json_transform"
        " json_transform_strict struct_extract struct_extract_at union_extract",
        A_NULL,
        ours=ERROR,
        theirs="^NULL$",
    ),
    Known("a NULL number of places", "round round_even trunc", A_NULL, ours="^NULL$", theirs=ERROR),
    Known(
        "a NULL pattern or options",
        "regexp_extract regexp_extract_all regexp_full_match regexp_matches regexp_replace"
        " string_split_regex",
        r"NULL AS VARCHAR\)",
        theirs=ERROR,
    ),
    Known(
        "a NULL in a list of JSON paths",
        "->> json_array_length json_exists json_extract json_extract_path json_extract_path_text"
        " json_extract_string json_keys json_type json_value",
        r"\[NULL, ''\]",
        theirs=ERROR,
    ),
    Known(
        "the variance of one infinity or NaN",
        "regr_intercept regr_r2 regr_sxx regr_syy stddev_pop var_pop",
        NOT_FINITE,
    ),
    Known("approximate quantiles are exact", "approx_quantile", f"{NOT_FINITE}|{WIDEST_HUGEINT}"),
    Known("approximate quantiles are exact", "reservoir_quantile", "INTEGER\\)$", theirs=ERROR),
    Known("to the microsecond", "approx_quantile avg mean", "TIMESTAMP_NS", ours=r"\.123456$"),
    Known("the order of list_distinct", "array_distinct list_distinct", ours=r"^\[3, 1, 2\]$"),
    Known("other hashes", "hash", r"INTERVAL|MAP|STRUCT|\[\]|-1.5 AS DOUBLE|-[\d.]+ AS DECIMAL"),
    Known("floats in JSON", "array_to_json json_quote row_to_json to_json", f"{NOT_FINITE}|1e308"),
    Known("no arguments", "+ add array_cat array_concat list_cat list_concat", NOTHING, ours=ERROR),
    Known("no arguments", "row struct_pack", NOTHING, ours=ERROR),
    Known("switch needs a key", "switch", r"^CAST\((MAP|NULL AS MAP)", ours=ERROR),
    Known("switch with no cases", "switch", r"MAP \{\}|NULL AS MAP", theirs=ERROR),
    Known("round bins", "equi_width_bins", "TIMESTAMP.*true", ours="04-16", theirs="04-15"),
    Known("DuckDB refuses more", "array_to_json row_to_json", theirs=ERROR),
    Known("DuckDB refuses more", "epoch_ms", "TIMESTAMP_NS", theirs=ERROR),
    Known("DuckDB refuses more", "try_strptime", r"CAST\(\[\]", theirs=ERROR),
    Known("DuckDB refuses more", "wavg weighted_avg", "214748364[78]", theirs=ERROR),
    Known("the version of a UUID", "uuid_extract_version", "ffffffff", ours="^15$"),
]


def known_kind(difference: Difference) -> str | None:
    has_a_null = any(re.match(A_NULL, argument) for argument in difference.call.arguments)
    answers = {difference.ours, difference.theirs}
    if difference.is_wrong_anyway and has_a_null and answers == {ERROR, "NULL"}:
        return "a wrong argument beside a NULL"
    return next((known.kind for known in KNOWN if known.covers(difference)), None)
