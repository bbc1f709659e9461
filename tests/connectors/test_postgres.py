"""PostgreSQL's protocol, through psycopg and through bare messages."""

import datetime
import http.client
import json
import socket
import ssl
import struct
import threading
import urllib.request
import uuid
from decimal import Decimal

import psycopg
import pyarrow as pa
import pytest
from conftest import certify
from served import ENDLESS, ORDERS, TOKEN, served

MOMENT = datetime.datetime(2024, 3, 1, 12, 30, 0, 123456)

# Each value, and how sipql's SQL writes it.
VALUES = [
    (True, "true"),
    (-7, "-7::TINYINT"),
    (2**40, "1099511627776"),
    (Decimal(2**70), "(2 ** 70)::HUGEINT"),
    (Decimal("-12345.00670"), "-12345.00670"),
    (Decimal("0.00001"), "0.00001"),
    (Decimal("0.00"), "0.00"),
    (Decimal(10**8), "100000000::DECIMAL(12, 0)"),
    (0.1, "0.1::DOUBLE"),
    (1.5, "1.5::REAL"),
    (float("-inf"), "'-inf'::DOUBLE"),
    ("é '\"\\", "'é ''\"\\'"),
    (b"\x00\xff", r"'\x00\xff'::BLOB"),
    (datetime.date(1969, 7, 20), "DATE '1969-07-20'"),
    (MOMENT.time(), f"TIME '{MOMENT.time()}'"),
    (MOMENT, f"TIMESTAMP '{MOMENT}'"),
    (MOMENT, f"'{MOMENT}789'::TIMESTAMP_NS"),
    (MOMENT.replace(tzinfo=datetime.UTC), f"TIMESTAMPTZ '{MOMENT}+00'"),
    (datetime.timedelta(days=-3, seconds=1.5), "INTERVAL '-3 days 1.5 seconds'"),
    (uuid.UUID(int=2**127 + 5), f"'{uuid.UUID(int=2**127 + 5)}'::UUID"),
    ([1, None], "[1, NULL]"),
    (["a b", "", "NULL", '"\\', None], "['a b', '', 'NULL', '\"\\', NULL]"),
    ([datetime.date(2024, 1, 2)], "[DATE '2024-01-02']"),
    (None, "NULL"),
]

RESULTS_ONLY = [
    (datetime.timedelta(days=425), "INTERVAL 14 MONTH"),
    ([], "[]::INT[]"),
    ([1.0, 2.0], "[1, 2]::DOUBLE[2]"),
    ("b", "'b'::ENUM('a', 'b')"),
    ({"a": [1]}, "{a: [1]}"),
    ({"k": None}, "'{\"k\": null}'::JSON"),
    ([[1], []], "[[1], []]"),
    ({"k": 1}, "MAP {'k': 1}"),
]


@pytest.fixture
def connection(server):
    with psycopg.connect(server.url, autocommit=True) as opened:
        yield opened


def sqlstate(connection, sql):
    with pytest.raises(psycopg.Error) as failure:
        connection.execute(sql)
    return failure.value.sqlstate


@pytest.mark.parametrize("binary", [False, True])
def test_values_arrive_as_they_are(connection, binary):
    for expected, sql in VALUES + RESULTS_ONLY:
        rows = connection.execute(f"SELECT {sql} UNION ALL SELECT NULL", binary=binary).fetchall()
        assert rows == [(expected,), (None,)], sql
        assert type(rows[0][0]) is type(expected), sql


@pytest.mark.parametrize("mark", ["%t", "%b"])
def test_parameters_arrive_as_they_are(connection, mark):
    for value, sql in VALUES:
        if "_NS" not in sql:
            sql = f"SELECT {mark} IS NOT DISTINCT FROM {sql}"
            if isinstance(value, list) and isinstance(value[0], str):
                sql = sql.replace(mark, f"{mark}::VARCHAR[]")
            assert connection.execute(sql, [value]).fetchone() == (True,), sql
    sql = f"SELECT id FROM public.orders WHERE day = {mark} AND id::TEXT = ANY({mark}) LIMIT {mark}"
    assert connection.execute(sql, ["2024-03-01", ["2", "3"], 5]).fetchall() == [(2,)]


def test_what_clients_write_means_what_it_does_in_postgresql(connection):
    for sql, expected in {
        r"'\x4142'::bytea": b"AB",
        "CAST(16777217 AS float)": 16777217,
        "round(1.23451::numeric, 4)": Decimal("1.2345"),
        "'{1,2}'::int[]": [1, 2],
        "TO_DATE('01/03/2024', 'DD/MM/YYYY')": datetime.date(2024, 3, 1),
        f"TO_TIMESTAMP('{MOMENT}', 'YYYY-MM-DD HH24:MI:SS.US')": MOMENT.replace(
            tzinfo=datetime.UTC
        ),
        "to_char(min(day), 'Mon YYYY') FROM shop.public.orders": "Mar 2024",
        "count(*) FROM orders WHERE current_user = 'ann'": 3,
        "public.a FROM (SELECT 1 AS a) public": 1,
    }.items():
        assert connection.execute(f"SELECT {sql}").fetchone() == (expected,), sql
    hour = datetime.timedelta(hours=1)
    sql = "SELECT %b, %t::bytea, year(%t::date)"
    assert connection.execute(sql, [hour, r"\x41", "0044-03-15 BC"]).fetchone() == (hour, b"A", -43)


def test_errors_have_their_sqlstates_and_places(connection):
    for sql, code in {
        "SELEC 1": "42601",
        "FROM nowhere": "42P01",
        "SELECT nothing FROM orders": "42703",
        "SELECT nothing()": "42883",
        "SELECT id FROM orders, customers": "42702",
        "SELECT id, count(*) FROM orders": "42803",
        "SELECT 1 // 0": "22012",
        "SELECT 2147483647 + 1": "22003",
        "SELECT 'x'::INT": "22P02",
        "SELECT (SELECT id FROM orders)": "21000",
        "FROM 'missing.csv'": "58P01",
        "FROM '../token'": "42501",
        "DELETE FROM customers": "25006",
        "COPY orders TO 'out.csv'": "25006",
        "SET memory_limit = '9GB'": "42704",
        "SET search_path = archive": "0A000",
        "SET client_encoding = 'LATIN1'": "0A000",
        "SET TIME ZONE 'Nowhere'": "22023",
        "BEGIN ISOLATION LEVEL SERIALIZABLE": "0A000",
    }.items():
        assert sqlstate(connection, sql) == code, sql
    with pytest.raises(psycopg.errors.UndefinedColumn) as failure:
        connection.execute("SELECT 'é';\n SELECT totl FROM public.orders")
    assert failure.value.diag.statement_position == "21"
    assert failure.value.diag.message_hint == "did you mean `total`?"


def test_a_failed_transaction_takes_only_its_end(connection):
    connection.execute("BEGIN; SET TIME ZONE 'Asia/Tokyo'; SAVEPOINT s")
    assert sqlstate(connection, "SELECT 1 // 0") == "22012"
    assert sqlstate(connection, "SELECT 1") == "25P02"
    connection.execute("ROLLBACK TO s; SET LOCAL application_name = 'brief'; COMMIT")
    assert connection.info.parameter_status("TimeZone") == "Asia/Tokyo"
    assert connection.execute("SHOW application_name").fetchone() == ("",)
    sql = "SELECT (TIMESTAMPTZ '2024-01-01 20:00+00')::DATE::TEXT"
    assert connection.execute(sql).fetchone() == ("2024-01-02",)
    connection.execute("BEGIN; SET TIME ZONE -3; ROLLBACK")
    assert connection.execute("SELECT current_setting('timezone')").fetchone() == ("Asia/Tokyo",)
    connection.execute("DISCARD ALL")
    assert connection.execute(sql).fetchone() == ("2024-01-01",)


def test_a_cursor_gives_portions_of_an_endless_result(connection):
    with connection.transaction(), connection.cursor("numbers") as cursor:
        cursor.execute("FROM range(1000000000000) WHERE range >= %s", [5])
        assert cursor.fetchmany(2) == [(5,), (6,)]
        cursor.scroll(10_000)
        assert cursor.fetchone() == (10_007,)
    assert sqlstate(connection, "FETCH numbers") == "34000"


def test_copy_and_notes(connection, server):
    with connection.cursor().copy("COPY customers (name, email, tags) TO STDOUT") as copy:
        assert b"".join(copy) == b'Ann\ta@example.com\t{x,"y z"}\nBo\t\\N\t{}\n'
    notes = []
    connection.add_notice_handler(lambda notice: notes.append(notice.message_primary))
    (server.root / "titled.csv").write_text("A title\n\nid,n\n1,2\n3,4\n")
    assert connection.execute("FROM 'titled.csv'").rowcount == 2
    assert len(notes) == 1 and "titled.csv" in notes[0]


def test_a_continuous_query_sends_rows_as_they_come(connection, server):
    path = server.root / "growing.csv"
    path.write_text("n,m\n1,1\n")
    rows = connection.cursor().stream("SELECT n FROM follow('growing.csv')")
    assert next(rows) == (1,)
    with path.open("a") as file:
        file.write("2,2\n")
    assert next(rows) == (2,)
    rows.close()
    assert connection.execute("SELECT 1").fetchone() == (1,)


def test_a_query_is_stopped_by_a_cancel_a_timeout_or_its_clients_leaving(tmp_path):
    with served(tmp_path, "--max-queries", "1", token=None) as server:
        connection = psycopg.connect(server.url, autocommit=True)
        has_ended = threading.Event()

        def cancel_until_it_ends():
            while not has_ended.wait(0.05):
                connection.cancel()

        canceller = threading.Thread(target=cancel_until_it_ends)
        canceller.start()
        assert sqlstate(connection, ENDLESS) == "57014"
        has_ended.set()
        canceller.join()
        connection.execute("SET statement_timeout = '200ms'")
        assert sqlstate(connection, ENDLESS) == "57014"

        leaver = psycopg.connect(server.url)
        leaver.pgconn.send_query(ENDLESS.encode())
        while True:
            try:
                connection.execute("SELECT 1")
            except psycopg.errors.InsufficientResources:
                break
        leaver.close()
        connection.execute("RESET ALL")
        assert connection.execute("SELECT 1").fetchone() == (1,)


def test_the_token_is_the_password_and_nothing_of_a_request_is_logged(tmp_path):
    with served(tmp_path) as server:
        with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
            psycopg.connect(server.url, password="private")
        with psycopg.connect(server.url, autocommit=True, require_auth="scram-sha-256") as it:
            sqlstate(it, "SELECT 'private'::INT")
        lines = [server.process.stderr.readline().split()[2:6] for _ in range(3)]
    assert [" ".join(line) for line in lines] == [
        "protocol=postgres route=login status=28P01 outcome=unauthorized",
        "protocol=postgres route=login status=00000 outcome=ok",
        "protocol=postgres route=query status=22P02 outcome=value",
    ]


def ask(server, sql, accept, context=None):
    headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
    body = json.dumps({"sql": sql}).encode()
    request = urllib.request.Request(f"{server.http}/v1/query", body, headers | {"Accept": accept})
    handlers = [urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)]
    return urllib.request.build_opener(*handlers).open(request).read()


def test_with_a_certificate_both_listeners_speak_only_tls(tmp_path):
    certify(tmp_path)
    certificate = tmp_path / "certificate"
    with served(tmp_path, "--tls-cert", "certificate", "--tls-key", "key") as server:
        checks = dict(sslmode="verify-full", sslrootcert=certificate, channel_binding="require")
        with psycopg.connect(server.url, **checks) as connection:
            assert connection.execute("SELECT count(*) FROM range(9)").fetchone() == (9,)
        with pytest.raises(psycopg.OperationalError, match="only TLS"):
            psycopg.connect(server.url, sslmode="disable")
        context = ssl.create_default_context(cafile=certificate)
        assert (
            len(json.loads(ask(server, "FROM range(99999)", "application/json", context))) == 99999
        )
        server.http = server.http.replace("https", "http")
        with pytest.raises((OSError, http.client.HTTPException)):
            ask(server, "SELECT 1", "application/json")


def test_an_arrow_reply_with_lists_of_text_loads_in_pandas(server):
    sql = "SELECT tags, {tags: tags} AS s, MAP {name: tags} AS m FROM customers WHERE id = 1"
    reply = ask(server, sql, "application/vnd.apache.arrow.stream")
    row = pa.ipc.open_stream(reply).read_pandas().iloc[0]
    assert list(row.tags) == list(row.s["tags"]) == list(row.m[0][1]) == ["x", "y z"]


class Bare:
    """A client that sends the messages that it is given."""

    def __init__(self, server):
        self.socket = socket.create_connection(("127.0.0.1", server.port))
        self.replies = self.socket.makefile("rb")
        self.ask(b"", struct.pack("!i", 3 << 16) + b"user\0ann\0\0")

    def ask(self, *parts):
        """The kind of each reply up to the next ReadyForQuery, with the SQLSTATE of an error."""
        for kind, body in zip(parts[::2], parts[1::2], strict=True):
            self.socket.sendall(kind + struct.pack("!i", len(body) + 4) + body)
        kinds = ""
        while not kinds.endswith("Z") and (header := self.replies.read(5)):
            body = self.replies.read(struct.unpack("!i", header[1:])[0] - 4)
            kinds += chr(header[0])
            if header.startswith(b"E"):
                kinds += f"({body.split(bytes(1))[2][1:].decode()})"
        return kinds


def test_portions_stale_types_and_broken_messages(tmp_path):
    bind, sync = (b"B", b"\0s\0" + bytes(6)), (b"S", b"")

    def execute(rows):
        return b"E", b"\0" + struct.pack("!i", rows)

    with served(tmp_path, "--max-body", "2KB", token=None) as server:
        client = Bare(server)
        assert client.ask(b"P", b"s\0SELECT id FROM orders\0\0\0", b"D", b"Ss\0", *sync) == "1tTZ"
        assert client.ask(*bind, *execute(2), *execute(2), *sync) == "2DDsDCZ"
        (server.root / "orders.csv").write_text(ORDERS.replace("\n3,", "\n3.5,"))
        assert client.ask(*bind, *execute(0), *bind, *execute(0), *sync) == "2E(0A000)Z"
        assert client.ask(*execute(0), *sync) == "E(34000)Z"
        assert client.ask(b"Q", b" ; \0") == "IZ"
        assert client.ask(b"Q", b" " * 3000 + b"\0") == "E(54000)"
        for kind, body in [(b"?", b""), (b"B", b"\0\0\x7f"), (b"E", b""), (b"D", b"")]:
            assert Bare(server).ask(kind, body, *sync).startswith("E("), kind
        client = Bare(server)
        server.process.terminate()
        assert client.ask() == "E(57P01)"
        assert server.process.wait() == 0
