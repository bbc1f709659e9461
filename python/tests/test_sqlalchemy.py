"""The dialect, found by its entry point."""

from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import pandas
import pytest
import sqlalchemy as sa
from sqlalchemy import orm

import sipql


@pytest.fixture
def engine(tmp_path: Path, monkeypatch: pytest.MonkeyPatch):
    monkeypatch.chdir(tmp_path)
    engine = sa.create_engine("sipql:///work.sipql", pool_pre_ping=True)
    yield engine
    engine.dispose()


def run(engine: sa.Engine, sql: str) -> list:
    with engine.begin() as connection:
        result = connection.exec_driver_sql(sql)
        return result.all() if result.returns_rows else []


def test_a_database_in_memory_lasts_between_connections() -> None:
    engine = sa.create_engine("sipql://")
    run(engine, "CREATE TABLE t AS SELECT 1 AS n")
    with engine.connect() as connection:
        assert connection.scalar(sa.text("SELECT n + :more FROM t"), {"more": 2}) == 3


def test_only_a_commit_lasts(engine: sa.Engine) -> None:
    run(engine, "CREATE TABLE t (n INT)")
    with engine.connect() as connection:
        connection.exec_driver_sql("INSERT INTO t VALUES (1)")
        assert run(engine, "FROM t") == []
        connection.commit()
        connection.exec_driver_sql("INSERT INTO t VALUES (2)")
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.exec_driver_sql("INSERT INTO t VALUES (3)")
    with engine.connect() as first, engine.connect() as second:
        assert first.get_isolation_level() == second.get_isolation_level() == "SERIALIZABLE"
    assert sipql.connect("work.sipql").execute("FROM t").fetchall() == [(1,), (3,)]


def test_the_options_of_a_url(engine: sa.Engine) -> None:
    run(engine, "CREATE TABLE t (n INT)")
    reader = sa.create_engine("sipql:///work.sipql?read_only=true&threads=3")
    assert run(reader, "SELECT current_setting('threads')") == [(3,)]
    with pytest.raises(sa.exc.DBAPIError, match="only for reading"):
        run(reader, "DELETE FROM t")
    for url in "sipql://work.sipql", "sipql://?thread=1":
        with pytest.raises(sa.exc.ArgumentError):
            sa.create_engine(url)


def test_the_inspector(engine: sa.Engine) -> None:
    run(
        engine,
        """
        CREATE SCHEMA raw;
        CREATE SEQUENCE ids;
        CREATE TABLE raw.Items (x STRUCT(a INT));
        CREATE TABLE Items (
            id INT PRIMARY KEY DEFAULT nextval('ids'),
            "full, name" VARCHAR NOT NULL,
            price DECIMAL(9, 2) CONSTRAINT cheap CHECK (price < 10),
            tags VARCHAR[],
            CONSTRAINT one UNIQUE (price, id)
        );
        CREATE UNIQUE INDEX by_name ON items ("full, name", round(price, 1));
        COMMENT ON TABLE items IS 'for sale';
        CREATE VIEW prices AS SELECT price FROM items;
        """,
    )
    inspector = sa.inspect(engine)
    assert inspector.default_schema_name == "main"
    assert inspector.get_schema_names() == ["main", "raw"]
    assert inspector.get_table_names() == inspector.get_table_names("work.raw") == ["Items"]
    assert (inspector.get_view_names(), inspector.get_sequence_names()) == (["prices"], ["ids"])
    assert "SELECT price" in inspector.get_view_definition("prices")
    assert inspector.has_table("prices") and not inspector.has_table("prices", "raw")

    def columns(*table: str) -> list:
        found = inspector.get_columns(*table)
        return [(it["name"], it["type"].compile(engine.dialect), it["nullable"]) for it in found]

    assert columns("items") == [
        ("id", "INTEGER", False),
        ("full, name", "VARCHAR", False),
        ("price", "DECIMAL(9, 2)", True),
        ("tags", "VARCHAR[]", True),
    ]
    assert columns("items", "raw") == [("x", "STRUCT(a INTEGER)", True)]
    assert columns("prices") == [("price", "DECIMAL(9, 2)", True)]
    assert inspector.get_pk_constraint("items")["constrained_columns"] == ["id"]
    unique = {"name": "one", "column_names": ["price", "id"]}
    assert inspector.get_unique_constraints("items") == [unique]
    assert inspector.get_check_constraints("items") == [{"name": "cheap", "sqltext": "price < 10"}]
    [index] = inspector.get_indexes("items")
    assert (index["column_names"], index["unique"]) == (["full, name", None], True)
    assert inspector.get_table_comment("items") == {"text": "for sale"}
    with pytest.raises(sa.exc.NoSuchTableError):
        inspector.get_columns("missing")

    metadata = sa.MetaData()
    metadata.reflect(engine, views=True)
    assert set(metadata.tables) == {"Items", "prices"}
    with engine.begin() as connection:
        added = connection.execute(metadata.tables["Items"].insert(), {"full, name": "tea"})
        assert added.inserted_primary_key == (1,)


def test_each_type_comes_back_as_it_went(engine: sa.Engine) -> None:
    given = [
        (sa.Boolean, True),
        (sa.BigInteger, 2**62),
        (sa.Float, 0.1),
        (sa.Numeric(9, 2), Decimal("1.50")),
        (sa.String(10), "100% 'a' ?"),
        (sa.Enum("a", "b"), "b"),
        (sa.LargeBinary, b"\0"),
        (sa.Date, date(2024, 1, 2)),
        (sa.Time, time(1, 2)),
        (sa.DateTime, datetime(2024, 1, 2, 3)),
        (sa.DateTime(timezone=True), datetime(2024, 1, 2, 3, tzinfo=timezone.utc)),
        (sa.Interval, timedelta(days=1, seconds=2)),
        (sa.Uuid, UUID(int=3)),
        (sa.JSON, {"a": [1]}),
        (sa.ARRAY(sa.Integer), [1, 2]),
    ]
    row = {f"c{place}": value for place, (_, value) in enumerate(given)}
    columns = [sa.Column(name, kind) for name, (kind, _) in zip(row, given, strict=True)]
    table = sa.Table("order", sa.MetaData(), *columns, comment="all")
    table.create(engine)
    with engine.begin() as connection:
        connection.execute(table.insert(), [row, dict.fromkeys(row)])
        reflected = sa.Table("order", sa.MetaData(), autoload_with=connection)
        for own in table, reflected:
            rows = connection.execute(own.select()).all()
            assert rows == [tuple(row.values()), (None,) * len(row)]


def test_the_forms_of_a_query(engine: sa.Engine) -> None:
    run(engine, "CREATE TABLE t AS FROM (VALUES (1, 'Ab'), (2, 'c%'), (3, 'ad')) t(n, s)")
    t = sa.Table("t", sa.MetaData(), autoload_with=engine)
    numbers = sa.select(t.c.n).order_by(t.c.n)
    other = t.alias()
    with engine.begin() as connection:
        for query, expected in [
            (numbers.offset(2), [3]),
            (numbers.limit(1).offset(1).with_for_update(), [2]),
            (numbers.where(t.c.n.in_([])), []),
            (numbers.where(t.c.n.not_in([])), [1, 2, 3]),
            (numbers.where(t.c.s.ilike("a%")), [1, 3]),
            (numbers.where(t.c.s.contains("%", autoescape=True)), [2]),
            (numbers.where(~t.c.s.regexp_match("^a", flags="i")), [2]),
            (sa.select(t.c.n // 2).where(t.c.n == 3), [1]),
            (sa.select(t.c.n / 2).where(t.c.n == 3), [1.5]),
        ]:
            assert connection.scalars(query).all() == expected
        follows = t.c.n == other.c.n + 1
        assert connection.execute(t.update().where(follows).values(s=other.c.s)).rowcount == 2
        assert connection.execute(t.delete().where(follows)).rowcount == 2


def test_the_orm(engine: sa.Engine) -> None:
    class Base(orm.DeclarativeBase):
        pass

    class Shop(Base):
        __tablename__ = "shops"
        id: orm.Mapped[int] = orm.mapped_column(primary_key=True)
        name: orm.Mapped[str] = orm.mapped_column(unique=True)
        items: orm.Mapped[list["Item"]] = orm.relationship(cascade="all, delete")

    class Item(Base):
        __tablename__ = "items"
        id: orm.Mapped[int] = orm.mapped_column(sa.Sequence("ids", start=10), primary_key=True)
        shop: orm.Mapped[int] = orm.mapped_column(sa.ForeignKey("shops.id"), index=True)

    with pytest.warns(sa.exc.SAWarning, match="no foreign keys"):
        Base.metadata.create_all(engine)
    with orm.Session(engine) as work:
        first = Shop(name="a", items=[Item(), Item()])
        second = Shop(name="b", items=[Item()])
        work.add_all([first, second])
        work.commit()
        assert (first.id, second.id, [item.id for item in first.items]) == (1, 2, [10, 11])
        second.name = "c"
        work.delete(first)
        work.commit()
        work.add(Shop(name="c"))
        with pytest.raises(sa.exc.IntegrityError):
            work.commit()
    assert run(engine, "FROM shops, items") == [(2, "c", 12, 2)]
    Base.metadata.drop_all(engine)
    assert sa.inspect(engine).get_sequence_names() == sa.inspect(engine).get_table_names() == []


def test_pandas_writes_and_reads(engine: sa.Engine) -> None:
    frame = pandas.DataFrame(
        {
            "n": range(2500),
            "x": [0.1, None] * 1250,
            "a name": ["a", None] * 1250,
            "at": pandas.date_range("2024-01-01", periods=2500, unit="us"),
        }
    )
    assert frame.to_sql("t", engine, index=False) == 2500
    pandas.testing.assert_frame_equal(pandas.read_sql("t", engine), frame)
    with pytest.raises(ValueError, match="already exists"):
        frame.to_sql("t", engine)
    frame[:2].to_sql("t", engine, if_exists="replace")
    frame[2:5].to_sql("t", engine, if_exists="append", method="multi")
    total = pandas.read_sql("SELECT sum(index) AS total FROM t WHERE n > ?", engine, params=(1,))
    assert total["total"].tolist() == [9]
