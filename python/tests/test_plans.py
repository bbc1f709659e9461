"""Plans, lineage, policies and limits."""

import json
from datetime import timedelta
from pathlib import Path

import pytest

import sipql
from sipql import Policy, QueryPlan, Session, tree

ENDLESS = "SELECT sum(range % 7) FROM range(1000000000000000)"


@pytest.fixture
def staff(session: Session) -> Session:
    session.sql("""
        CREATE TABLE staff (shop INT, name VARCHAR, pay INT);
        INSERT INTO staff VALUES (1, 'Ann', 10), (2, 'Bo', 20), (2, 'Cy', 30);
        CREATE TABLE shops AS FROM (VALUES (1, ['x']), (2, ['y', 'z'])) t(id, tags);
        CREATE VIEW paid AS SELECT shop, pay * 12 AS yearly FROM staff;
    """)
    return session


def test_a_plan_needs_no_rows_and_no_values(staff: Session) -> None:
    planner = Session()
    planner.declare_table("staff", {"shop": "INTEGER", "name": "VARCHAR", "badge": "UUID"})
    plan = planner.plan("SELECT name FROM staff WHERE shop = $shop")
    assert (plan.schema, plan.parameters) == ([("name", "VARCHAR")], [("shop", "INTEGER")])
    [table] = plan.tables
    assert (table.name, table.columns) == ("staff", ["shop", "name"])
    assert table.schema[2] == ("badge", "UUID")
    assert json.loads(plan.to_json())["plan"] == plan.explain() and "digraph" in plan.to_graphviz()

    loaded = QueryPlan.load(plan.save())
    assert loaded.sql == plan.sql
    assert loaded.query(staff, {"shop": 1}).df()["name"].tolist() == ["Ann"]
    with pytest.raises(sipql.NotSupportedError, match="loaded plan"):
        _ = loaded.root
    with pytest.raises(sipql.Error, match="only declared"):
        plan.query(planner, {"shop": 1}).fetchall()
    with pytest.raises(sipql.Error):
        QueryPlan.load("{}")


def test_a_plan_takes_parameters_by_place(staff: Session) -> None:
    plan = staff.plan("SELECT name FROM staff WHERE pay > ? AND shop = ?")
    assert plan.query(staff, [20, 2]).fetchall() == [("Cy",)]


def test_lineage_goes_through_views_joins_and_unnest(staff: Session) -> None:
    plan = staff.plan("""
        WITH tagged AS (SELECT id, unnest(tags) AS tag FROM shops)
        SELECT tag, sum(yearly + id) AS cost, count(*) AS n FROM paid JOIN tagged ON shop = id
        GROUP BY tag
    """)
    assert dict(plan.lineage) == {
        "tag": [("shops", "tags")],
        "cost": [("shops", "id"), ("staff", "pay")],
        "n": [],
    }


def test_the_tree_has_its_inputs_and_operands_in_order(staff: Session) -> None:
    query = "SELECT name, tags FROM staff LEFT JOIN shops ON shop = id WHERE pay - shop > 15"
    nodes = list(staff.plan(query).root.descendants())
    [join] = [node for node in nodes if isinstance(node, tree.Join)]
    scans = [node for node in join.descendants() if isinstance(node, tree.Scan)]
    assert join.join_kind == "left" and [scan.table for scan in scans] == ["staff", "shops"]
    assert scans[1].estimated_rows == 2

    [condition] = scans[0].conditions
    parts = [(expr.kind, expr.name, expr.value) for expr in condition.descendants()]
    assert parts == [
        ("compare", ">", None),
        ("call", "-", None),
        ("column", "pay", None),
        ("column", "shop", None),
        ("literal", None, 15),
    ]
    keys = {operand.column for operand in join.conditions[0].operands}
    assert all(keys & set(side.columns) for side in join.inputs)


@pytest.mark.parametrize(
    ("query", "kind"),
    [
        ("SELECT unnest(tags) FROM shops", tree.FlatMap),
        ("SELECT shop FROM staff GROUP BY 1 HAVING count(DISTINCT pay) > 1", tree.Filter),
        ("SELECT rank() OVER (PARTITION BY shop ORDER BY pay DESC) FROM staff", tree.Window),
        ("FROM staff ORDER BY pay LIMIT 1", tree.Sort),
        ("FROM staff LIMIT 1 OFFSET 1", tree.Limit),
        ("VALUES (INTERVAL 1 MONTH), (NULL)", tree.Values),
        ("SELECT shop FROM staff UNION ALL SELECT id FROM shops", tree.Union),
        ("WITH RECURSIVE r(n) AS (SELECT 1 UNION FROM r) FROM r", tree.Recursive),
        ("WITH c AS MATERIALIZED (FROM staff) FROM c, c d", tree.Cache),
        ("FROM tumble(follow('examples/data/access.csv'), ts, INTERVAL 1 HOUR)", tree.TimeWindow),
    ],
)
def test_each_kind_of_node(staff: Session, query: str, kind: type, monkeypatch) -> None:
    monkeypatch.chdir(Path(__file__).parents[2])
    assert kind in map(type, staff.plan(query).root.descendants())


def test_a_policy_filters_hides_and_masks(staff: Session) -> None:
    policy = (
        Policy.no_files()
        .filter_rows("staff", "shop = $shop")
        .hide_column("staff", "pay")
        .mask_column("staff", "name", "name[1] || '.'")
    )
    guest = staff.restricted(policy.with_parameter("shop", 2))
    assert guest.sql("FROM staff", {"shop": 1}).fetchall() == [(2, "B."), (2, "C.")]
    assert staff.restricted(policy.with_parameter("shop", 1)).sql("FROM staff").fetchall() == [
        (1, "A.")
    ]
    assert guest.plan("FROM staff").query(guest).pl().columns == ["shop", "name"]
    for query in "SELECT pay FROM staff", "FROM paid":
        with pytest.raises(sipql.Error, match="no column named `pay`"):
            guest.sql(query)
    assert len(staff.sql("SELECT pay FROM staff").fetchall()) == 3


def test_a_policy_bounds_files_and_changes(staff: Session, tmp_path: Path) -> None:
    (root := tmp_path / "public").mkdir()
    (root / "a.csv").write_text("n\n1\n")
    (tmp_path / "b.csv").write_text("n\n2\n")
    guest = staff.restricted(Policy.files_under(root))
    assert guest.sql("FROM 'a.csv'").fetchall() == [(1,)]
    for statement in "FROM '../b.csv'", "DELETE FROM staff", "SET threads = 1":
        with pytest.raises(sipql.OperationalError) as caught:
            guest.sql(statement)
        assert caught.value.kind == "denied"
    with pytest.raises(sipql.Error):
        Policy.no_files().and_urls_under("no url")


@pytest.mark.parametrize("timeout", [0.1, timedelta(milliseconds=100)])
def test_a_timeout_stops_a_statement(session: Session, timeout) -> None:
    with pytest.raises(sipql.OperationalError) as caught:
        session.with_timeout(timeout).sql(ENDLESS).fetchall()
    assert caught.value.kind == "timeout"
    with pytest.raises(sipql.OperationalError, match="timeout"):
        sipql.connect().with_timeout(timeout).execute(ENDLESS)


@pytest.mark.parametrize("timeout", [0, -1, float("nan"), float("inf")])
def test_a_timeout_is_above_zero(session: Session, timeout: float) -> None:
    with pytest.raises(sipql.Error, match="above zero"):
        session.with_timeout(timeout)


def test_a_limit_or_a_zone_is_that_of_one_handle(session: Session) -> None:
    large = "SELECT len(list(range)) FROM range(1000000)"
    with pytest.raises(sipql.Error) as caught:
        session.with_memory_limit("1MB").sql(large).fetchall()
    assert caught.value.kind == "memory" and session.sql(large).fetchall() == [(1000000,)]

    hour = "SELECT hour(TIMESTAMPTZ '2024-01-01 00:00:00+00')"
    session.sql("SET TimeZone = 'UTC'")
    assert session.with_time_zone("Asia/Tokyo").sql(hour).fetchall() == [(9,)]
    assert session.sql(hour).fetchall() == [(0,)]
