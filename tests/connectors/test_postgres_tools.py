"""The clients that BI tools stand on, each of which reads the catalog in its own way."""

import asyncio
import datetime
import os
import subprocess
from decimal import Decimal
from pathlib import Path

import adbc_driver_postgresql.dbapi
import asyncpg
import pandas as pd
import pytest
import sqlalchemy
from served import TOKEN

CLIENTS = Path(__file__).parent / "clients"
JDBC_DRIVER = "/usr/share/java/postgresql.jar"


def run(*command, **variables):
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.splitlines()


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (
            r"\d",
            [
                "public|customers|table|sipql",
                "public|daily|view|sipql",
                "public|large|view|sipql",
                "public|orders|table|sipql",
            ],
        ),
        (r"\dt archive.*", ["archive|lines|table|sipql"]),
        (r"\d orders", ["id|bigint|||", "day|date|||", "total|double precision|||"]),
        (
            r"\d customers",
            [
                "name|text||not null|",
                "credit|numeric(9,2)|||0",
                "tags|text[]|||",
                '    "customers_id_pkey" PRIMARY KEY, btree (id)',
            ],
        ),
        (r"\d+ customers", ["name|text||not null||plain|||In full"]),
        (r"\d+ large", ["View definition:", "FROM orders WHERE total > 10"]),
        (r"\d daily", ["total|double precision|||"]),
        (r"\dt+ customers", ["public|customers|table|sipql|permanent|heap||Who buys"]),
        (r"\di archive.*", ["archive|lines_n_day_pkey|index|sipql|lines"]),
        (r"\sv large", ["FROM orders WHERE total > 10"]),
        ("SELECT format('%s %I %L', 7 / 2, 'a b', 'c') FROM pg_roles", ["3 \"a b\" 'c'"]),
        (
            "SELECT trim(s[i]) FROM string_to_array(current_setting('search_path'), ',') s, "
            "generate_series(array_lower(s, 1), array_upper(s, 1)) AS i",
            ["public"],
        ),
        (r"\dn", ["archive|sipql", "public|sipql"]),
        (r"\l", ["shop|sipql|UTF8|C|C||libc|"]),
        (r"\du", ["sipql||{}"]),
        (r"\df", ["(0 rows)"]),
        (r"\copy (FROM large) TO STDOUT csv header", ["id,day,total", "2,2024-03-01,20"]),
        ("SELECT current_user, current_database(), current_schema", ["ann|shop|public"]),
        (
            "SELECT data_type FROM information_schema.columns WHERE table_name = 'daily'",
            ["date", "double precision"],
        ),
    ],
)
def test_psql(server, command, expected):
    lines = run("psql", server.url, "--no-psqlrc", "--no-align", "-c", command)
    assert [line for line in lines if line in expected] == expected, lines


def test_sqlalchemy_inspects_and_queries(server):
    engine = sqlalchemy.create_engine(server.url.replace("postgresql", "postgresql+psycopg"))
    inspector = sqlalchemy.inspect(engine)
    assert inspector.get_schema_names() == ["archive", "information_schema", "public"]
    assert sorted(inspector.get_table_names()) == ["customers", "orders"]
    assert sorted(inspector.get_view_names()) == ["daily", "large"]
    assert inspector.get_view_definition("large") == "FROM orders WHERE total > 10"
    assert inspector.has_table("lines", "archive") and not inspector.has_table("lines")
    columns = inspector.get_columns("customers")
    assert [(it["name"], str(it["type"]), it["nullable"]) for it in columns] == [
        ("id", "INTEGER", False),
        ("name", "TEXT", False),
        ("email", "TEXT", True),
        ("credit", "NUMERIC(9, 2)", True),
        ("tags", "ARRAY", True),
    ]
    assert inspector.get_pk_constraint("lines", "archive")["constrained_columns"] == ["n", "day"]
    assert [it["column_names"] for it in inspector.get_unique_constraints("customers")] == [
        ["email"]
    ]
    assert inspector.get_table_comment("customers") == {"text": "Who buys"}

    metadata = sqlalchemy.MetaData(schema="public")
    metadata.reflect(engine, views=True)
    orders = metadata.tables["public.orders"]
    query = sqlalchemy.select(orders.c.id).where(orders.c.day > datetime.date(2024, 3, 1)).limit(5)
    assert pd.read_sql(query, engine).to_dict("list") == {"id": [3]}
    engine.dispose()


def test_adbc_gives_arrow(server):
    with (
        adbc_driver_postgresql.dbapi.connect(server.url) as connection,
        connection.cursor() as cursor,
    ):
        cursor.execute(
            "SELECT day, total, tags, credit FROM daily, customers WHERE id = 1 ORDER BY day"
        )
        first = cursor.fetch_arrow_table().to_pylist()[0]
        assert Decimal(first.pop("credit")) == Decimal("10.50")
        assert first == {"day": datetime.date(2024, 3, 1), "total": 25.5, "tags": ["x", "y z"]}
        cursor.execute("SELECT name FROM customers WHERE id = $1", [2])
        assert cursor.fetchall() == [("Bo",)]
        assert connection.adbc_get_table_schema("orders").names == ["id", "day", "total"]
        objects = connection.adbc_get_objects(table_name_filter="lines").read_all().to_pylist()
        schemas = objects[0]["catalog_db_schemas"]
        (lines,) = [table for schema in schemas for table in schema["db_schema_tables"]]
        places = {it["column_name"]: it["ordinal_position"] for it in lines["table_columns"]}
        assert places == {"day": 1, "n": 2}


def test_jdbc(server):
    url = f"jdbc:postgresql://127.0.0.1:{server.port}/shop?user=ann&password={TOKEN}"
    lines = run(
        "java", "-Duser.timezone=Asia/Tokyo", "-cp", JDBC_DRIVER, CLIENTS / "Jdbc.java", url
    )
    assert lines == [
        "catalogs: shop",
        "schemas: archive; information_schema; pg_catalog; public",
        "tables: customers TABLE Who buys; orders TABLE null; daily VIEW null; large VIEW null",
        "columns: id int4 10 NO; name text 2147483647 NO; email text 2147483647 YES; "
        "credit numeric 9 YES; tags _text 2147483647 YES",
        "keys: day 2; n 1",
        "indexes: customers_email_key email; customers_id_pkey id",
        "foreign keys: ",
        "functions: ",
        "has types: true",
        "has keywords: true",
        "prepared: 2 20.0 2024-03-01 [x, y z] 10.50",
        "moments: t t",
        "portions: 0 + 1 + ... + 2499 = 3123750",
        "zone: Asia/Tokyo",
        "cancelled: 57014",
    ]


def test_node(server):
    assert run("node", CLIENTS / "node.js", server.url) == [
        '[{"id":1,"tags":["x","y z"],"credit":"10.50","is_ann":true}]',
        '[{"id":"2"},{"id":"3"}]',
        "42P01",
    ]


def test_asyncpg_prepares_with_no_values_and_pools(server):
    async def ask():
        async with asyncpg.create_pool(server.url, min_size=1) as pool:
            ids = await pool.fetchval(
                "SELECT list(id ORDER BY id) FROM orders WHERE id = ANY($1)", [3, 1]
            )
            return ids, await pool.fetchval("SELECT $1::numeric", Decimal("1.23456"))

    assert asyncio.run(ask()) == ([1, 3], Decimal("1.23456"))
