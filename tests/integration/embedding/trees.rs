//! A plan's tree and its lineage.

use sipql::arrow::datatypes::DataType;
use sipql::tree::{Comparison, Expr, ExprKind, Flow, JoinKind, Node, NodeKind, Visitor};
use sipql::{ErrorKind, QueryPlan, Session};

fn shop() -> Session {
    let session = Session::new();
    let script = "
        CREATE TABLE orders AS SELECT range AS id, range % 10 AS customer, range * 2.0::DOUBLE AS total, ['a', 'b'] AS tags FROM range(1000);
        CREATE TABLE customers AS SELECT range AS id, 'n' || range AS name, 'x' AS country FROM range(10);
        CREATE VIEW named AS SELECT o.id, upper(name) AS who, total, tags FROM orders o JOIN customers c ON customer = c.id;
        CREATE MATERIALIZED VIEW kept AS SELECT who, sum(total) AS spent FROM named GROUP BY ALL;
        CREATE MACRO taxed(amount) AS amount * 1.25";
    session.execute(script).unwrap();
    session
}

#[test]
fn the_five_nodes_have_their_expressions_and_estimates() {
    let sql = "SELECT tag, count(DISTINCT name) + 1 AS n FROM orders JOIN customers c ON customer = c.id, unnest(tags) u(tag)
        WHERE total > $least GROUP BY tag HAVING sum(total) > 5";
    let plan = shop().plan(sql).unwrap();
    let mut seen = Vec::new();
    for node in plan.root().unwrap().descendants() {
        let given = Vec::from_iter(node.inputs().into_iter().flat_map(Node::columns));
        let is_given = |expr: Expr| match expr.kind() {
            ExprKind::Column(column) => given.contains(&column) || node.columns().contains(&column),
            _ => true,
        };
        assert!(node.exprs().into_iter().flat_map(Expr::descendants).all(is_given), "{node}");
        seen.push(match node.kind() {
            NodeKind::Map { .. } => "map",
            NodeKind::Filter { .. } => "filter",
            NodeKind::Aggregate { .. } => "aggregate",
            NodeKind::FlatMap { lists, .. } => {
                assert_eq!(lists[0].column.data_type(), DataType::Utf8View);
                assert_eq!(lists[0].expr.type_name(), "VARCHAR[]");
                "flat_map"
            }
            NodeKind::Join { kind, conditions, .. } => {
                assert_eq!(kind, JoinKind::Inner);
                assert_eq!(conditions[0].kind(), ExprKind::Compare(Comparison::Eq));
                "join"
            }
            NodeKind::Scan { table: "orders", conditions, .. } => {
                assert_eq!(conditions[0].to_string(), "total > $least");
                assert_eq!(conditions[0].operands()[1].kind(), ExprKind::Parameter("least"));
                assert!((2.0..1000.0).contains(&node.estimated_rows()));
                "orders"
            }
            NodeKind::Scan { .. } => {
                assert_eq!(node.estimated_rows(), 10.0);
                "customers"
            }
            other => panic!("{other:?}"),
        });
    }
    seen.sort_unstable();
    seen.dedup();
    assert_eq!(seen, ["aggregate", "customers", "filter", "flat_map", "join", "map", "orders"]);
    let loaded = QueryPlan::load(&plan.save()).unwrap();
    assert_eq!(loaded.root().unwrap_err().kind(), ErrorKind::Unsupported);
}

struct Trace {
    steps: Vec<String>,
    at_a_join: Flow,
}

impl<'a> Visitor<'a> for Trace {
    fn enter(&mut self, node: Node<'a>) -> Flow {
        self.steps.push(node.to_string().split(' ').next().unwrap().to_owned());
        if matches!(node.kind(), NodeKind::Join { .. }) { self.at_a_join } else { Flow::Continue }
    }

    fn leave(&mut self, _: Node<'a>) {
        self.steps.push(")".to_owned());
    }
}

#[test]
fn a_visitor_goes_on_skips_or_stops() {
    let plan = shop().plan("SELECT total + 1 FROM orders, customers").unwrap();
    for (at_a_join, expected) in [
        (Flow::Continue, "map join scan ) scan ) ) )"),
        (Flow::Skip, "map join ) )"),
        (Flow::Stop, "map join"),
    ] {
        let mut trace = Trace { steps: Vec::new(), at_a_join };
        plan.root().unwrap().visit(&mut trace);
        assert_eq!(trace.steps.join(" "), expected);
    }
}

#[test]
fn a_deep_tree_fits_a_small_stack() {
    let plan =
        shop().plan(&format!("SELECT 1 FROM {}", ["range(2)"; 500].join(" CROSS JOIN "))).unwrap();
    let walk = move || {
        let mut trace = Trace { steps: Vec::new(), at_a_join: Flow::Continue };
        plan.root().unwrap().visit(&mut trace);
        trace.steps.iter().filter(|step| *step == "scan").count()
    };
    let small = std::thread::Builder::new().stack_size(64 << 10);
    assert_eq!(small.spawn(walk).unwrap().join().unwrap(), 500);
}

#[test]
fn lineage_reaches_the_tables() {
    let session = shop();
    for (sql, expected) in [
        (
            "SELECT who, taxed(total) + id AS n, 1 AS one FROM named",
            "who: customers.name; n: orders.id orders.total; one: ",
        ),
        ("FROM kept WHERE false", "who: customers.name; spent: orders.total"),
        (
            "WITH c AS (FROM named) SELECT a.id, b.who FROM c a JOIN c b USING (total)",
            "id: orders.id; who: customers.name",
        ),
        (
            "SELECT tag, count(*) AS n FROM named, unnest(tags) u(tag) GROUP BY ALL",
            "tag: orders.tags; n: ",
        ),
        (
            "SELECT id FROM orders UNION SELECT len(name) FROM customers",
            "id: customers.name orders.id",
        ),
        ("SELECT id FROM orders FULL JOIN customers USING (id)", "id: customers.id orders.id"),
        (
            "SELECT (SELECT max(name) FROM customers WHERE id = customer) AS top FROM orders",
            "top: customers.name",
        ),
        (
            "SELECT customer IN (SELECT id FROM customers) AS known FROM orders",
            "known: customers.id orders.customer",
        ),
        ("SELECT sum(total) OVER (ORDER BY id) AS run FROM orders", "run: orders.id orders.total"),
        (
            "WITH RECURSIVE r(n) AS (SELECT id FROM customers UNION SELECT n + total::INT FROM r, orders) FROM r",
            "n: customers.id orders.total",
        ),
        (
            "SELECT placed FROM 'examples/data/orders.csv'",
            "placed: examples/data/orders.csv.placed",
        ),
    ] {
        let plan = session.plan(sql).unwrap();
        let columns = plan.lineage().unwrap().iter().map(|lineage| {
            let sources = lineage.sources.iter().map(|it| format!("{}.{}", it.table, it.column));
            format!("{}: {}", lineage.column, Vec::from_iter(sources).join(" "))
        });
        assert_eq!(Vec::from_iter(columns).join("; "), expected, "{sql}");
    }
}
