"""Tables that delta-rs has written, and ones with what it cannot write, made by the protocol."""

import datetime
import decimal
import json
import shutil
import struct
import zlib

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import KEY_ID, SECRET
from deltalake import DeltaTable, QueryBuilder, write_deltalake


def rows(first, count, **constants):
    columns = {name: [value] * count for name, value in constants.items()}
    return pa.table({"n": range(first, first + count)} | columns)


def test_versions_deletes_updates_and_added_columns(sipql):
    path = sipql.folder / "t"
    write_deltalake(path, rows(0, 3))
    write_deltalake(path, rows(3, 2, note="new"), mode="append", schema_mode="merge")
    DeltaTable(path).delete("n = 1")
    DeltaTable(path).update({"note": "'set'"}, predicate="n = 0")
    latest = ["0,set", "2,", "3,new", "4,new"]
    for table in ["'t'", "delta_scan('t/')", "read_parquet('t')"]:
        assert sipql(f"FROM {table} ORDER BY n") == latest
    assert sipql("FROM delta_scan('t', version => 0)") == ["0", "1", "2"]
    assert "9" in sipql.error("FROM delta_scan('t', version => 9)")
    assert "delta_scan('t')" in sipql.error("FROM 't/*.parquet'")
    assert "materialised view" in sipql.error("FROM follow('t')")
    DeltaTable(path).create_checkpoint()
    for commit in range(3):
        (path / "_delta_log" / f"{commit:020}.json").unlink()
    write_deltalake(path, rows(5, 1, note="last"), mode="append")
    assert sipql("FROM 't' ORDER BY n") == [*latest, "5,last"]
    shutil.make_archive(path, "zip", path)
    assert sipql("SELECT count(n) FROM delta_scan('t.zip/')") == ["5"]


def test_types_and_partitions(sipql):
    instant = datetime.datetime(2024, 3, 1, 12, 30, 0, 123456, datetime.UTC)
    columns = {
        "word": ["a b/c%=", None],
        "day": [datetime.date(2024, 3, 1), None],
        "seen": [instant, None],
        "local": [instant.replace(tzinfo=None), None],
        "price": [decimal.Decimal("1.50"), None],
        "nest": [{"tags": ["x"], "at": instant}, None],
    }
    write_deltalake(sipql.folder / "t", pa.table(columns), partition_by=["word", "day", "seen"])
    sql = "SET TimeZone = 'Asia/Tokyo'; SELECT word, day, seen, local, price, nest.at FROM 't'"
    there = "2024-03-01 21:30:00.123456+09"
    full = f"a b/c%=,2024-03-01,{there},2024-03-01 12:30:00.123456,1.50,{there}"
    assert sipql(f"{sql} ORDER BY day") == [full, ",,,,,"]
    assert sipql(f"{sql} WHERE local > '2024-03-01 12:30:00.1234' AND price >= 1.5") == [full]


def test_binary_partitions(sipql):
    table = pa.table({"key": [b"\x00\xff", b"a\\x41"], "n": [1, 2]})
    write_deltalake(sipql.folder / "t", table, partition_by=["key"])
    assert sipql("SELECT hex(key), n FROM 't' ORDER BY n") == ["00FF,1", "615C783431,2"]
    assert sipql("SELECT n FROM 't' WHERE key = unhex('00FF')") == ["1"]


def test_files_that_are_ruled_out_are_never_opened(sipql):
    path = sipql.folder / "t"
    long = "x" * 100
    for first, kind in [(0, "a"), (10, "a"), (20, "b")]:
        table = rows(first, 10, kind=kind, text=f"{long}{first}")
        write_deltalake(path, table, mode="append", partition_by=["kind"])
    assert sipql(f"SELECT min(n) FROM 't' WHERE text = '{long}20'") == ["20"]
    for file in path.rglob("*.parquet"):
        if pq.read_table(file)["n"][0].as_py() != 10:
            file.unlink()
    assert sipql("SELECT sum(n) FROM 't' WHERE n BETWEEN 11 AND 12") == ["23"]
    assert sipql("SELECT sum(n) FROM 't' WHERE upper(kind) = 'A' AND n > 17") == ["37"]
    assert "VACUUM" in sipql.error("SELECT sum(n) FROM 't'")


def test_a_remote_table_and_a_view_of_it(sipql, bucket):
    options = dict(AWS_ACCESS_KEY_ID=KEY_ID, AWS_SECRET_ACCESS_KEY=SECRET, AWS_REGION="us-east-1")
    options |= dict(AWS_ENDPOINT_URL=bucket.endpoint, AWS_ALLOW_HTTP="true")
    url = f"{bucket.url}/t"
    for first in (0, 10):
        table = rows(first, 10, kind=f"k {first}")
        write_deltalake(url, table, mode="append", partition_by=["kind"], storage_options=options)
    sipql(f"CREATE MATERIALIZED VIEW v AS SELECT sum(n) FROM '{url}'", "work.sipql")
    assert sipql("FROM v", "work.sipql") == ["190"]
    # This only adds to the log.
    DeltaTable(url, storage_options=options).delete("kind = 'k 0'")
    bucket.proxy.requests.clear()
    assert sipql("FROM v", "work.sipql") == ["145"]
    assert not bucket.proxy.mentioning(".parquet")


def field(name, kind, number=None):
    mapping = {"delta.columnMapping.id": number, "delta.columnMapping.physicalName": f"c{number}"}
    return dict(name=name, type=kind, nullable=True, metadata=mapping if number else {})


def struct_of(*fields):
    return dict(type="struct", fields=fields)


class Log:
    def __init__(self, path, *features):
        self.path, self.version = path, 0
        (path / "_delta_log").mkdir(parents=True)
        protocol = dict(minReaderVersion=3, minWriterVersion=7)
        self.commit(protocol=protocol | dict(readerFeatures=features, writerFeatures=features))

    def commit(self, **actions):
        with (self.path / "_delta_log" / f"{self.version:020}.json").open("a") as file:
            file.writelines(json.dumps({name: it}) + "\n" for name, it in actions.items())
        self.version += "protocol" not in actions

    def describe(self, *fields, **configuration):
        metadata = dict(id="t", format=dict(provider="parquet", options={}), partitionColumns=[])
        configuration = {f"delta.{name}": value for name, value in configuration.items()}
        schema = json.dumps(struct_of(*fields))
        self.commit(metaData=metadata | dict(schemaString=schema, configuration=configuration))

    def add(self, name, table):
        pq.write_table(table, self.path / name, row_group_size=1000)
        add = dict(path=name, partitionValues={}, size=(self.path / name).stat().st_size)
        stats = json.dumps(dict(numRecords=len(table)))
        add |= dict(modificationTime=self.version, dataChange=True, stats=stats)
        self.commit(add=add)
        return add

    def delete(self, add, numbers):
        """With a roaring bitmap of one array, in a file."""
        header = struct.pack("<IQIIIHHI", 1681511377, 1, 0, 12346, 1, 0, len(numbers) - 1, 16)
        bitmap = header + struct.pack(f"<{len(numbers)}H", *numbers)
        file = self.path / f"vector{self.version}.bin"
        length, checksum = (struct.pack(">I", it) for it in (len(bitmap), zlib.crc32(bitmap)))
        file.write_bytes(b"\x01" + length + bitmap + checksum)
        vector = dict(storageType="p", pathOrInlineDv=file.as_uri(), offset=1)
        vector |= dict(sizeInBytes=len(bitmap), cardinality=len(numbers))
        self.commit(
            remove=dict(path=add["path"], dataChange=True), add=add | dict(deletionVector=vector)
        )


def test_deletion_vectors(sipql):
    log = Log(sipql.folder / "t", "deletionVectors")
    log.describe(field("n", "long"), enableDeletionVectors="true")
    first, second = log.add("a.parquet", rows(0, 3500)), log.add("b.parquet", rows(3500, 2))
    sipql("CREATE MATERIALIZED VIEW v AS SELECT n FROM 't'", "work.sipql")
    deleted = [0, 7, 8, *range(999, 2001), 3499]
    log.delete(first, deleted)
    log.delete(second, [0, 1])
    left = [str(n) for n in range(3500) if n not in deleted]
    theirs = (
        QueryBuilder().register("t", DeltaTable(log.path)).execute("SELECT n FROM t ORDER BY n")
    )
    assert [str(n) for n in pa.table(theirs.read_all())["n"].to_pylist()] == left
    assert sipql("FROM 't'") == sipql("FROM v", "work.sipql") == left
    assert sipql("SELECT count(*), min(n), max(n) FROM 't'") == [f"{len(left)},1,3498"]
    assert sipql("FROM 't' WHERE n BETWEEN 6 AND 9") == ["6", "9"]
    assert sipql("FROM 't' ORDER BY n DESC LIMIT 1") == ["3498"]


@pytest.mark.parametrize("mode", ["name", "id"])
def test_mapped_columns_are_renamed_dropped_and_widened(sipql, mode):
    def stored(number, kind, may_differ=True):
        name = f"old{number}" if mode == "id" and may_differ else f"c{number}"
        return pa.field(name, kind, metadata={"PARQUET:field_id": str(number)})

    log = Log(sipql.folder / "t", "columnMapping", "typeWidening")
    mapping = {"columnMapping.mode": mode, "columnMapping.maxColumnId": "6"}
    point = field("p", struct_of(field("x", "long", 4)), 3)
    log.describe(field("a", "integer", 1), field("b", "long", 2), point, **mapping)
    inner = pa.struct([stored(4, pa.int64(), may_differ=False)])
    schema = pa.schema([stored(1, pa.int32()), stored(2, pa.int64()), stored(3, inner)])
    log.add("a.parquet", pa.table([[1], [2], [{"c4": 3}]], schema=schema))
    point = field("q", struct_of(field("x", "long", 6), field("y", "long", 4)), 3)
    log.describe(field("b", "long", 1), field("a", "long", 5), point, **mapping)
    assert sipql("SELECT a, b, q.x, q.y FROM 't' WHERE b = 1") == [",1,,3"]
    assert sipql("SELECT a, b, p.x FROM delta_scan('t', version => 1)") == ["1,2,3"]


def test_what_is_lacking_or_damaged_is_refused_by_name(sipql):
    Log(sipql.folder / "new", "timeCrystals").describe(field("n", "long"))
    assert "timeCrystals" in sipql.error("FROM 'new'")
    Log(sipql.folder / "variant", "variantType").describe(field("v", "variant"))
    assert "variant" in sipql.error("FROM delta_scan('variant')").splitlines()[0].split(":", 2)[2]
    log = Log(sipql.folder / "t")
    log.describe(field("n", "long"))
    assert sipql("SELECT count(*) FROM 't'") == ["0"]
    for name in "abc":
        log.add(f"{name}.parquet", rows(0, 1))
    assert "no version 9: its latest is 3" in sipql.error("FROM delta_scan('t', version => 9)")
    shutil.make_archive(str(sipql.folder / "zipped"), "zip", log.path)
    assert sipql("SELECT count(*) FROM delta_scan('zipped.zip')") == sipql(
        "SELECT count(*) FROM 't'"
    )
    commits = sorted((log.path / "_delta_log").iterdir())
    commits[3].write_text(commits[3].read_text()[:40])
    sipql.error("FROM 't'")
    commits[2].unlink()
    sipql.error("FROM 't'")
    assert "no Delta table" in sipql.error("FROM delta_scan('.')")
