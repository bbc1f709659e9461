"""Reading and writing a bucket of MinIO."""

import gzip
import io
import itertools
import random
import signal
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qsl

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import free_port
from proxy import CUT, DROP, Answer

ROWS = 1_000_000
TOTAL = f"{ROWS},{ROWS * (ROWS - 1) // 2}"


def parquet(columns, **options):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file, **options)
    return file.getvalue()


@pytest.fixture(scope="module")
def large_csv():
    return "".join(["n,word\n", *(f'{n},"w,{n}"\n' for n in range(ROWS))]).encode()


@pytest.fixture(scope="module")
def wide_parquet():
    noise = random.Random(1)
    columns = {f"c{n}": [noise.random() for _ in range(200_000)] for n in range(10)}
    return parquet({"n": range(200_000)} | columns, row_group_size=50_000)


def test_each_format_is_read_from_an_object_a_pattern_and_a_folder(sipql, bucket):
    bucket.put("in/a b+ü.csv", b"n\n1\n2\n")
    bucket.put("in/b.csv.gz", gzip.compress(b"n\n3\n"))
    bucket.put("in/deep/c.jsonl", b'{"n": 4}\n')
    bucket.put("in/deep/d.parquet", parquet({"n": [5]}))
    for other in ["in/_SUCCESS", "in/empty.csv", "in/folder/"]:
        bucket.put(other, b"")
    for other in ["in/.hidden.csv", "in/_temporary/e.csv", "inner.csv"]:
        bucket.put(other, b"n\n100\n")
    assert sipql(f"FROM '{bucket.url}/in/a b+ü.csv'") == ["1", "2"]
    assert sipql(f"FROM '{bucket.url}/in/?.csv*'") == ["3"]
    assert sipql(f"FROM '{bucket.url}/in/*/*'") == ["4", "5"]
    assert sipql(f"FROM '{bucket.url}/in/**/*.csv'") == ["1", "2"]
    assert sipql(f"FROM '{bucket.url}/in'") == ["1", "2", "3", "4", "5"]
    assert sipql("FROM t", "-t", f"t={bucket.url}/in/deep/") == ["4", "5"]
    assert "no such file" in sipql.error(f"FROM '{bucket.url}/in/z.csv'")
    assert "no file matches" in sipql.error(f"FROM '{bucket.url}/in/z*.csv'")
    assert "NoSuchBucket" in sipql.error("FROM 's3://no-such-bucket/a.csv'")


def test_an_archive_in_a_bucket_is_a_folder(sipql, bucket):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", "n\n1\n")
        archive.writestr("b.csv", "n\n2\n")
    bucket.put("export.zip", file.getvalue())
    assert sipql(f"FROM '{bucket.url}/export.zip/*.csv'") == ["1", "2"]


def test_parquet_fetches_only_the_chunks_that_it_needs(sipql, bucket, wide_parquet):
    bucket.put("wide.parquet", wide_parquet)

    def cost(sql, expected):
        bucket.proxy.requests.clear()
        assert sipql(sql.replace("TABLE", f"'{bucket.url}/wide.parquet'")) == [expected]
        share = sum(it.answered_bytes for it in bucket.proxy.requests) / len(wide_parquet)
        return share, len(bucket.proxy.requests)

    assert cost("SELECT count(*) FROM TABLE", "200000")[0] < 0.01
    # Two neighbours are one range in each of the four row groups.
    share, requests = cost("SELECT count(*) FILTER (c3 + c4 < 2) FROM TABLE", "200000")
    assert 0.15 < share < 0.22
    assert requests == 3 + 4
    assert cost("SELECT count(c9) FROM TABLE WHERE n < 10", "10")[0] < 0.06


def test_csv_is_read_in_parallel_ranges_and_each_once(sipql, bucket, large_csv):
    bucket.put("large.csv", large_csv)
    under_way, most = set(), [0]

    def delay(request):
        if (
            request.headers.get("range", "").startswith("bytes=")
            and len(bucket.proxy.requests) > 12
        ):
            under_way.add(id(request))
            most[0] = max(most[0], len(under_way))
            time.sleep(0.5)
            under_way.discard(id(request))

    bucket.proxy.rule = delay
    assert sipql(f"SELECT count(word), sum(n) FROM '{bucket.url}/large.csv'") == [TOTAL]
    assert most[0] > 1
    assert sum(it.answered_bytes for it in bucket.proxy.requests) == len(large_csv)
    gets = [request for request in bucket.proxy.requests if request.method == "GET"]
    assert all("if-match" in request.headers for request in gets)


def test_a_low_memory_limit_still_reads_everything(sipql, bucket, large_csv, wide_parquet):
    bucket.put("large.csv", large_csv)
    bucket.put("wide.parquet", wide_parquet)
    limit = ["--memory-limit", "20MB"]
    assert sipql(f"SELECT count(word), sum(n) FROM '{bucket.url}/large.csv'", *limit) == [TOTAL]
    sql = f"SELECT count(*) FILTER (c1 + c3 + c5 + c7 < 4) FROM '{bucket.url}/wide.parquet'"
    assert sipql(sql, *limit) == ["200000"]


@pytest.mark.parametrize("fault", [DROP, CUT, Answer(503), Answer(429), Answer(500)], ids=str)
def test_passing_faults_change_nothing(sipql, bucket, large_csv, fault):
    bucket.put("in/large.csv", large_csv)
    tries = {}

    def fail_twice(request):
        is_for_a_body = request.method == "GET"
        count = tries.setdefault((request.target, request.headers.get("range")), itertools.count())
        return fault if next(count) < 2 and (is_for_a_body or fault != CUT) else None

    bucket.proxy.rule = fail_twice
    sql = (
        f"COPY (SELECT count(word), sum(n) FROM '{bucket.url}/in/*.csv') TO '{bucket.url}/out.csv'"
    )
    sipql(sql)
    assert bucket.get("out.csv").decode().splitlines()[1:] == [TOTAL]


def test_retries_are_bounded(sipql, bucket):
    bucket.proxy.rule = lambda request: Answer(503)
    assert "503 Service Unavailable, in 9 tries" in sipql.error(f"FROM '{bucket.url}/a.csv'")
    assert len(bucket.proxy.requests) == 9
    sipql.variables["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{free_port()}"
    error = sipql.error(f"FROM '{bucket.url}/a.csv'")
    assert "cannot be reached" in error and "in 2 tries" in error


def test_a_silent_server_is_given_up_and_ctrl_c_does_not_wait_for_it(sipql, bucket):
    has_asked, has_ended = threading.Event(), threading.Event()
    bucket.proxy.rule = lambda request: has_asked.set() or has_ended.wait() and DROP
    process = sipql.start("-c", f"SET http_timeout = 3600; FROM '{bucket.url}/a.csv'")
    has_asked.wait()
    process.send_signal(signal.SIGINT)
    assert process.wait(timeout=60) != 0
    assert "sent nothing" in sipql.error(f"SET http_timeout = 1; FROM '{bucket.url}/a.csv'")
    has_ended.set()


@pytest.mark.parametrize("heeds_if_match", [True, False])
def test_an_object_that_changes_under_a_query_is_an_error(sipql, bucket, large_csv, heeds_if_match):
    bucket.put("large.csv", large_csv)
    once = threading.Lock()

    def replace(request):
        if not heeds_if_match:
            request.headers.pop("if-match", None)
        if len(bucket.proxy.requests) > 3 and once.acquire(blocking=False):
            bucket.put("large.csv", large_csv.replace(b"7", b"8"))

    bucket.client.put_bucket_policy(Bucket=bucket.name, Policy=public(bucket))
    del sipql.variables["AWS_ACCESS_KEY_ID"]
    bucket.proxy.rule = replace
    assert "changed while it was being read" in sipql.error(
        f"SELECT sum(n) FROM '{bucket.url}/large.csv'"
    )


def public(bucket):
    return (
        '{"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Principal": "*",'
        f' "Action": "s3:GetObject", "Resource": "arn:aws:s3:::{bucket.name}/*"}}]}}'
    )


def test_a_listing_goes_on_over_its_pages(sipql, bucket):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: bucket.put(f"many/{n:04}.csv", f"n\n{n}\n"), range(1050)))
    assert sipql(f"SELECT count(*), max(n) FROM '{bucket.url}/many/*.csv'") == ["1050,1049"]
    assert len(bucket.proxy.mentioning("continuation-token")) == 1
    assert not [request for request in bucket.proxy.requests if request.method == "HEAD"]


@pytest.fixture
def partitions(sipql, bucket):
    for year, month in itertools.product([2022, 2023, 2024], [1, 2, 10]):
        extra = ",note\n1,old" if (year, month) == (2022, 1) else "\n1"
        key = f"t/year={year}/month={month}/a.csv"
        bucket.put(key, f"n{extra}\n")
        (sipql.folder / key).parent.mkdir(parents=True)
        (sipql.folder / key).write_text(f"n{extra}\n")


@pytest.mark.parametrize("path", ["t", "t/*/*/*.csv", "t/**/*.csv", "t/year=*/month=*/a.csv"])
def test_filters_on_partitions_prune_the_listing(sipql, bucket, partitions, path):
    view = f"CREATE VIEW v AS FROM '{bucket.url}/{path}';"
    sql = "SELECT year, month, n FROM v WHERE year = 2023 AND month + 1 > 2"
    assert sipql(view + sql) == ["2023,10,1", "2023,2,1"]
    assert not bucket.proxy.mentioning("year=2022")
    assert not bucket.proxy.mentioning("year=2023/month=1/")
    listings = [dict(parse_qsl(it.target.split("?")[1])) for it in bucket.proxy.mentioning("list-")]
    of_the_root = [query for query in listings if query["prefix"] == "t/"]
    assert of_the_root and all("delimiter" in it or "max-keys" in it for it in of_the_root)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT count(*), min(year), max(month) FROM T",
        "SELECT count(*) FROM T WHERE year = 1999",
        "SELECT count(*) FROM T WHERE year = 2022 OR n = 1",
        "SELECT year, month FROM T WHERE month = 10 ORDER BY 1",
        "SELECT note FROM T WHERE year = 2022 ORDER BY month",
        "SELECT count(*) FROM T a, T b WHERE a.year = 2022 AND b.year = 2023 AND a.month = b.month",
        "SELECT count(*) FROM T WHERE year = (SELECT min(year) FROM T)",
        "SELECT column_name, column_type FROM (DESCRIBE FROM T)",
        "PIVOT (SELECT year, month, n FROM T WHERE year < 2024) ON year USING sum(n) ORDER BY 1",
    ],
)
def test_a_partly_listed_folder_gives_what_a_local_one_does(sipql, bucket, partitions, sql):
    remote = sipql(
        sql.replace("FROM T", f"FROM '{bucket.url}/t'").replace(", T ", f", '{bucket.url}/t' ")
    )
    assert remote == sipql(sql.replace("FROM T", "FROM 't'").replace(", T ", ", 't' "))


def test_a_partition_that_is_ruled_out_has_no_say_in_types(sipql, bucket):
    bucket.put("t/site=a/1.csv", "code\n1\n2\n")
    bucket.put("t/site=b/1.csv", "code\nx1\n")
    sql = f"SELECT DISTINCT typeof(code) FROM '{bucket.url}/t' WHERE site = 'a'"
    assert sipql(sql) == ["BIGINT"]


def test_a_wildcard_prunes_the_listing(sipql, bucket, partitions):
    assert sipql(
        f"SELECT sum(n) FROM read_csv(['{bucket.url}/t/year=202[34]/*/*.csv', 't/*/*/*'])"
    ) == ["15"]
    assert not bucket.proxy.mentioning("year=2022")


def test_copy_writes_small_and_large_objects(sipql, bucket):
    rows = f"(SELECT range AS n, md5(range::VARCHAR) AS word FROM range({ROWS // 3}))"
    sipql(f"COPY {rows} TO '{bucket.url}/a.csv'; COPY {rows} TO 'a.csv'")
    assert bucket.get("a.csv") == (sipql.folder / "a.csv").read_bytes()
    assert len(bucket.proxy.mentioning("partNumber")) == 2
    sipql(f"COPY (SELECT 1 AS n) TO '{bucket.url}/b.parquet'")
    assert pq.read_table(io.BytesIO(bucket.get("b.parquet"))).to_pylist() == [{"n": 1}]


def test_an_upload_that_fails_leaves_the_old_object_and_no_parts(sipql, bucket):
    bucket.put("a.csv", b"old\n")
    rows = f"(SELECT md5(range::VARCHAR) AS word FROM range({ROWS // 3}))"
    bucket.proxy.rule = lambda request: Answer(403) if "partNumber=2" in request.target else None
    assert "403" in sipql.error(f"COPY {rows} TO '{bucket.url}/a.csv'")
    sipql.error(f"COPY (SELECT (range * 99999)::TINYINT FROM range(9)) TO '{bucket.url}/a.csv'")
    assert bucket.get("a.csv") == b"old\n"
    assert not bucket.client.list_multipart_uploads(Bucket=bucket.name).get("Uploads")


def test_partitions_are_written_and_overwritten_as_on_a_disk(sipql, bucket):
    def copy(rows, option=""):
        return f"COPY (FROM (VALUES {rows}) t(k, n)) TO '{bucket.url}/t' (PARTITION_BY k{option})"

    bucket.proxy.rule = lambda request: Answer(403) if "/k=b/" in request.target else None
    sipql.error(copy("('a', 1), ('b', 2)"))
    assert bucket.keys() == []
    bucket.proxy.rule = lambda request: None
    sipql(copy("('a', 1), ('b/c', 2)"))
    assert "not empty" in sipql.error(copy("('a', 3)"))
    sipql(copy("('a', 3)", ", OVERWRITE_OR_IGNORE"))
    assert sipql(f"FROM '{bucket.url}/t'") == ["3,a", "2,b/c"]
    sipql(copy("('d', 4)", ", OVERWRITE"))
    assert bucket.keys() == ["t/k=d/data_0.csv"]
    bucket.put("t/notes.txt", b"mine")
    assert "notes.txt" in sipql.error(copy("('e', 5)", ", OVERWRITE"))
    assert bucket.keys() == ["t/k=d/data_0.csv", "t/notes.txt"]


def test_a_view_reads_only_the_objects_that_have_changed(sipql, bucket):
    for name in "abc":
        bucket.put(f"in/{name}.csv", b"n\n1\n")
    sipql(f"CREATE MATERIALIZED VIEW v AS SELECT sum(n) FROM '{bucket.url}/in/*.csv'", "w.sipql")
    bucket.put("in/a.csv", b"n\n5\n")
    bucket.put("in/d.csv", b"n\n10\n")
    bucket.remove("in/c.csv")
    bucket.proxy.requests.clear()
    assert sipql("FROM v", "w.sipql") == ["16"]
    assert not bucket.proxy.mentioning("b.csv")


def test_follow_counts_each_record_of_a_bucket_once(sipql, bucket):
    sql = f"COPY (FROM follow('{bucket.url}/in/*.csv')) TO 'out.csv'"
    bucket.put("in/a.csv", b"n\n1\n2")
    bucket.put("in/b.csv", b"n\n3\n")
    sipql(sql, "--once", "--checkpoint", "state")
    bucket.put("in/b.csv", b"n\n3\n4\n")
    bucket.put("in/c.csv", b"n\n3\n")
    bucket.remove("in/a.csv")
    for _ in range(2):
        sipql(sql, "--once", "--checkpoint", "state")
    assert sorted((sipql.folder / "out.csv").read_text().split()) == ["1", "2", "3", "3", "4", "n"]
    bucket.put("in/b.csv", b"n\n9\n4\n")
    assert "b.csv" in sipql.error(sql, "--once", "--checkpoint", "state")


def test_a_running_follow_sees_a_new_object(sipql, bucket):
    bucket.put("in/a.csv", b"n\n1\n")
    process = sipql.start("-c", f"FROM follow('{bucket.url}/in/') LIMIT 2")
    assert [process.stdout.readline() for _ in range(2)] == ["n\n", "1\n"]
    bucket.put("in/b.csv", b"n\n2\n")
    assert process.communicate(timeout=60)[0] == "2\n"


def test_a_second_statement_sees_a_replaced_object(sipql, bucket):
    path = f"'{bucket.url}/a.csv'"
    write_and_read = "COPY (SELECT {} AS n) TO {path}; FROM {path}; FROM {path};"
    output = sipql("".join(write_and_read.format(n, path=path) for n in (1, 2)))
    assert [line for line in output if line.isdigit()] == ["1", "1", "2", "2"]


@pytest.mark.parametrize("failing", ["PUT", "copy", "DELETE"])
def test_a_continuous_copy_to_a_bucket_writes_each_row_once(sipql, bucket, failing):
    def fail(request):
        step = "copy" if "x-amz-copy-source" in request.headers else request.method
        step = "DELETE" if "?delete" in request.target else step
        return Answer(403) if step == failing else None

    sql = f"COPY (FROM follow('*.csv')) TO '{bucket.url}/t' (FORMAT parquet, PARTITION_BY k)"
    job = [sql, "--once", "--checkpoint", "state"]
    (sipql.folder / "a.csv").write_text("k,n\na,1\n")
    sipql(*job)
    (sipql.folder / "b.csv").write_text("k,n\na,2\nb/c,3\n")
    bucket.proxy.rule = fail
    assert "403" in sipql.error(*job)
    bucket.proxy.rule = lambda request: None
    sipql(*job)
    assert sipql(f"FROM '{bucket.url}/t' ORDER BY n") == ["1,a", "2,a", "3,b/c"]
    assert len(bucket.keys()) == 3
    assert "PARTITION_BY" in sipql.error(f"COPY (FROM follow('*.csv')) TO '{bucket.url}/a.csv'")
    loop = f"COPY (FROM follow('{bucket.url}/t')) TO '{bucket.url}/t/more' (FORMAT parquet)"
    assert "that it reads" in sipql.error(loop)
