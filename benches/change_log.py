"""Times `read_debezium` against `read_json` on the same logs, and prints their ratio.

The logs have PostgreSQL's events, with and without the `schema` wrapper. Those with few or some
keys have inserts, updates and deletes. In those with many, every event has a new key. Both queries
count the rows and add up one column. `read_json` does so for every event, and `read_debezium` for
the last of each key.

Usage: python3 benches/change_log.py [the binary]
"""

import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

LOG_BYTES = 400_000_000
KEY_RANGES = [1_000, 100_000, 1 << 40]
# Of the events that find a row under their key.
DELETE_SHARE = 0.1
RUNS = 5
COLUMNS = [
    {"type": "int64", "optional": False, "field": "id"},
    {"type": "int32", "optional": True, "field": "units"},
    {"type": "double", "optional": True, "field": "price"},
    {"type": "string", "optional": True, "field": "status"},
    {"type": "string", "optional": True, "field": "email"},
    {"type": "int32", "optional": True, "name": "io.debezium.time.Date", "field": "due"},
    {"type": "int64", "optional": True, "name": "io.debezium.time.MicroTimestamp", "field": "at"},
]


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def source(number: int, is_full: bool) -> dict[str, object]:
    lsn = 24_000_000 + 200 * number
    if not is_full:
        return {"table": "orders", "lsn": lsn}
    return {
        "version": "2.5.0.Final",
        "connector": "postgresql",
        "name": "shop",
        "ts_ms": 1_700_000_000_000 + number,
        "snapshot": "false",
        "db": "shop",
        "sequence": compact([str(lsn - 50), str(lsn)]),
        "schema": "public",
        "table": "orders",
        "txId": 700 + number,
        "lsn": lsn,
        "xmin": None,
    }


def schema() -> dict[str, object]:
    def described(name: str, value: object) -> dict[str, object]:
        return {"type": "string" if isinstance(value, str) else "int64", "field": name}

    row = {"type": "struct", "fields": COLUMNS, "name": "shop.public.orders.Value"}
    origin = [described(name, value) for name, value in source(0, True).items()]
    fields = [
        row | {"field": "before"},
        row | {"field": "after"},
        {"type": "struct", "fields": origin, "field": "source"},
        described("op", "c"),
        described("ts_ms", 0),
    ]
    return {"type": "struct", "fields": fields, "name": "shop.public.orders.Envelope"}


def write_log(path: Path, form: str, key_range: int) -> str:
    """Writes the log, and returns the right result of the query on its final state."""
    rng = random.Random(1)
    wrapper = f'{{"schema":{compact(schema())},"payload":%s}}\n' if form == "schema" else "%s\n"
    units: dict[int, int] = {}
    written = 0
    number = 0
    with path.open("w") as log:
        while written < LOG_BYTES:
            number += 1
            key = rng.randrange(key_range)
            op = "c" if key not in units else "d" if rng.random() < DELETE_SHARE else "u"
            units[key] = rng.randrange(100)
            row = {
                "id": key,
                "units": units[key],
                "price": rng.randrange(100_000) / 100,
                "status": rng.choice(["new", "paid", "shipped"]),
                "email": f"customer{rng.randrange(1_000_000)}@example.com",
                "due": 19_000 + rng.randrange(1_000),
                "at": 1_700_000_000_000_000 + 1_000 * number,
            }
            event = {
                "before": None,
                "after": row,
                "source": source(number, form != "short source"),
                "op": op,
                "ts_ms": 1_700_000_000_100 + number,
            }
            if op == "d":
                del units[key]
                event |= {"before": {"id": key}, "after": None}
            written += log.write(wrapper % compact(event))
    return f"{len(units)},{sum(units.values())}"


def timed(sipql: Path, query: str) -> tuple[float, str]:
    start = time.perf_counter()
    output = subprocess.check_output([sipql, "--format", "csv", "-c", query], text=True)
    return time.perf_counter() - start, output.splitlines()[-1]


def compare(sipql: Path, log: Path, form: str, expected: str) -> tuple[float, float]:
    """The best seconds of `read_debezium` and of `read_json`, which take turns."""
    after = "payload.after" if form == "schema" else "after"
    state = f"SELECT count(*), sum(units) FROM read_debezium('{log}', key => ['id'])"
    events = f"SELECT count(*), sum({after}.units) FROM read_json('{log}')"
    ours, plain = [], []
    for _ in range(RUNS):
        seconds, result = timed(sipql, state)
        if result != expected:
            sys.exit(f"read_debezium gave {result}, and not {expected}")
        ours.append(seconds)
        plain.append(timed(sipql, events)[0])
    return min(ours), min(plain)


def main() -> None:
    default = Path(__file__).parent.parent / "target/release/sipql"
    sipql = Path(sys.argv[1] if len(sys.argv) > 1 else default).resolve()
    print("| events | rows at the end | `read_debezium` | `read_json` | ratio |")
    print("| --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        log = Path(scratch) / "log.jsonl"
        for form in ["schema", "no schema", "short source"]:
            for key_range in KEY_RANGES:
                expected = write_log(log, form, key_range)
                ours, plain = compare(sipql, log, form, expected)
                rows = int(expected.split(",")[0])
                print(f"| {form} | {rows:,} | {ours:.2f} s | {plain:.2f} s | {ours / plain:.2f} |")


if __name__ == "__main__":
    main()
