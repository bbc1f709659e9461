//! A policy's rules. The law: what is hidden makes no difference to any answer, or to any error.

use std::error::Error as _;

use fastrand::Rng;
use sipql::{ErrorKind, Policy, QueryPlan, Session};

use super::{csv, outcome};
use crate::folder::Folder;

/// Those of the tenant 1. The ids of the others start at 100.
const OWN_ROWS: [&str; 4] = ["1,1,north,10,5", "2,1,south,20,6", "3,1,north,,7", "4,1,east,40,0"];

/// The same rows are behind each of these names, in another way.
const TABLES: [&str; 5] = ["stored", "in_csv", "in_parquet", "by_view", "kept"];

struct World {
    folder: Folder,
    owner: Session,
}

impl World {
    /// `seed` decides the other tenants' rows, and every hidden or masked value.
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let foreign = |id: usize| {
            let region = rng.choice(["north", "west", "SECRET"]).unwrap();
            let amount = rng.choice([0, -1, 7, i64::MAX]).unwrap();
            format!("{id},{},{region},{amount},SECRET{}", rng.u8(2..5), rng.u8(..))
        };
        let mut rows = Vec::from_iter((100..100 + seed as usize % 7 * 9).map(foreign));
        for row in OWN_ROWS {
            rows.insert(rows.len().min(row.len() * seed as usize % 11), row.to_owned());
        }
        rows.sort_by_key(|row| row.split(',').next().unwrap().parse::<u32>().unwrap() % 100);
        let lines = rows
            .iter()
            .map(|row| format!("{row}x,SECRET{},SECRET{}-9\n", rng.u16(..), rng.u16(..)));
        let text =
            format!("id,tenant,region,amount,code,salary,phone\n{}", String::from_iter(lines));
        let files =
            ["sales.csv", "landing/a.csv", "landing2/a.csv"].map(|name| (name, text.as_str()));
        let folder =
            Folder::of(&[&files[..], &[("open.csv", "region,rank\nnorth,1\nwest,2\n")]].concat());
        let root = folder.path().display();
        #[cfg(unix)]
        std::os::unix::fs::symlink(folder.path().join("sales.csv"), folder.path().join("link.csv"))
            .unwrap();

        let owner = Session::builder().threads(1).open(folder.path().join("work.sipql")).unwrap();
        owner.register_file("in_csv", folder.path().join("sales.csv")).unwrap();
        owner.execute(&format!("COPY (FROM in_csv) TO '{root}/sales.parquet'")).unwrap();
        owner.register_file("in_parquet", folder.path().join("sales.parquet")).unwrap();
        let script = format!(
            "CREATE TABLE stored AS FROM in_csv;
             CREATE TABLE behind AS FROM in_csv;
             CREATE TABLE grants AS FROM (VALUES ('ann', 1), ('bo', 2)) t(who, tenant);
             CREATE VIEW by_view AS FROM '{root}/landing/*.csv' WHERE id IN (SELECT id FROM behind);
             CREATE MATERIALIZED VIEW kept AS FROM '{root}/landing2/*.csv';
             CREATE VIEW over_table AS SELECT id, region, amount, code FROM stored;
             CREATE MATERIALIZED VIEW kept_over AS SELECT id, region, amount, code FROM stored;
             CREATE VIEW over_path AS FROM '{root}/sales.csv';
             CREATE MACRO rows_of(name) AS TABLE FROM query_table(name);
             CREATE MACRO greatest_code() AS (SELECT max(code) FROM in_csv);
             FROM kept_over; FROM kept"
        );
        owner.execute(&script).unwrap();
        // So that the column cache has every row.
        owner.expecting_more(true).execute("FROM in_csv; FROM in_csv").unwrap();
        Self { folder, owner }
    }

    fn policy(&self, filter: &str) -> Policy {
        let with_rules = |policy: Policy, table| {
            policy.filter_rows(table, filter).hide_column(table, "salary").mask_column(
                table,
                "phone",
                "'*' || right(phone, 2)",
            )
        };
        let policy =
            Policy::files_under(self.folder.path()).unwrap().filter_rows("grants", "false");
        TABLES
            .into_iter()
            .fold(policy, with_rules)
            .with_parameter("tenant", 1)
            .with_parameter("who", "ann")
    }

    fn guest(&self) -> Session {
        self.owner.restricted(self.policy("tenant = $tenant"))
    }

    /// All that a client could be shown: the rows in order of their text, or the error, and the notes.
    fn seen(&self, guest: &Session, sql: &str) -> Result<String, String> {
        let rows = csv(guest.sql(sql)).map_err(|error| format!("{error} {:?}", error.notes()));
        let root = self.folder.path().to_str().unwrap();
        let rows = rows.map_err(|error| error.replace(root, "~"))?;
        let mut lines = Vec::from_iter(rows.lines());
        lines[1..].sort_unstable();
        Ok(lines.join("\n"))
    }
}

fn random_query(rng: &mut Rng) -> String {
    let table = |rng: &mut Rng| {
        let name = rng.choice(TABLES).unwrap();
        match rng.u8(..10) {
            0 => format!("rows_of('{name}')"),
            1 => format!("query('FROM {name}')"),
            2 => rng.choice(["over_table", "kept_over"]).unwrap().to_owned(),
            3 => format!("(FROM {name} UNION ALL FROM {name})"),
            4 => format!("(WITH c AS MATERIALIZED (FROM {name}) FROM c)"),
            _ => name.to_owned(),
        }
    };
    let value = |rng: &mut Rng| {
        let values = [
            "a.id",
            "a.region",
            "a.code",
            "a.phone",
            "a.salary",
            "a.amount + 1",
            "100 // a.amount",
            "a.code[1]::INT",
            "a.region::INT",
            "a.phone::INT",
            "ln(a.amount)",
            "greatest_code()",
            "if(a.id >= 100, error(a.code), 1)",
            "to_json(a)",
            "a.filename",
        ];
        rng.choice(values).unwrap()
    };
    let condition = |rng: &mut Rng| match rng.u8(..6) {
        0 => format!("{} IS NOT NULL", value(rng)),
        1 => format!("({})::VARCHAR > '1'", value(rng)),
        2 => format!("a.id > 2 AND ({})::VARCHAR <> ''", value(rng)),
        3 => format!("a.id IN (SELECT id FROM {} a WHERE {} IS NOT NULL)", table(rng), value(rng)),
        4 => format!("EXISTS (FROM {} b WHERE b.id = a.id + 100 AND b.code::INT > 0)", table(rng)),
        _ => rng
            .choice(["a.phone LIKE 'S%'", "a.region = 'west'", "a.id >= 100", "true"])
            .unwrap()
            .to_owned(),
    };
    let from = format!("FROM {} a", table(rng));
    let filter = format!("WHERE {}", condition(rng));
    match rng.u8(..10) {
        0 => format!("{from} {filter}"),
        1 => format!("SELECT count(*), min({}), max(a.id) {from}", value(rng)),
        2 => format!("SELECT {}, count(*) {from} {filter} GROUP BY ALL", value(rng)),
        3 => format!(
            "SELECT a.id, b.code {from} JOIN {} b ON {} IS NOT NULL {filter}",
            table(rng),
            value(rng)
        ),
        4 => format!(
            "SELECT o.rank, {} {from} FULL JOIN 'open.csv' o USING (region) {filter}",
            value(rng)
        ),
        5 => format!("SELECT rank() OVER (ORDER BY {}) {from} {filter}", value(rng)),
        6 => format!("SELECT {} {from} ORDER BY a.id DESC LIMIT 2", value(rng)),
        7 => format!(
            "{} {from} {filter}",
            rng.choice(["DESCRIBE", "SUMMARIZE", "EXPLAIN", "EXPLAIN ANALYZE"]).unwrap()
        ),
        8 => format!("PIVOT (SELECT a.region, a.id {from} {filter}) ON region USING count(id)"),
        _ => format!("SELECT {} {from} {filter}", value(rng)),
    }
}

#[test]
fn no_query_tells_two_worlds_apart_that_differ_only_in_what_is_hidden() {
    // The first has no rows of other tenants at all.
    let worlds = [World::new(7), World::new(12)];
    let filters = [
        "tenant = $tenant",
        "abs(tenant) = $tenant",
        "tenant IN (SELECT tenant FROM grants WHERE who = $who)",
    ];
    let mut rng = Rng::with_seed(1);
    let mut answered = 0;
    for _ in 0..500 {
        let filter = rng.choice(filters).unwrap();
        let sql = random_query(&mut rng);
        let [bare, shared] =
            worlds.each_ref().map(|it| it.seen(&it.owner.restricted(it.policy(filter)), &sql));
        assert_eq!(bare, shared, "{sql} under {filter}");
        assert!(!format!("{shared:?}").contains("SECRET"), "{sql}: {shared:?}");
        answered += usize::from(shared.is_ok());
    }
    assert!(answered > 150, "only {answered} were answered");
}

#[test]
fn a_tenant_sees_its_rows_and_columns_by_every_name() {
    let world = World::new(12);
    let guest = world.guest();
    for table in TABLES {
        let sql = format!("FROM {table} WHERE id <> 2 AND phone = '*-9' ORDER BY id LIMIT 2");
        let expected =
            "id,tenant,region,amount,code,phone\n1,1,north,10,5x,*-9\n3,1,north,,7x,*-9\n";
        assert_eq!(csv(guest.sql(&sql)).unwrap(), expected, "{table}");
        let columns =
            format!("SELECT count(*) FROM information_schema.columns WHERE table_name = '{table}'");
        assert_eq!(outcome(guest.sql(&columns)), "6");
    }
    for about in
        ["pragma_table_info('stored')", "duckdb_columns()", "sqlite_master", "(SHOW stored)"]
    {
        let rows = csv(guest.sql(&format!("FROM {about}"))).unwrap();
        let is_a_leak = |line: &str| line.contains("salary") && !line.contains("behind");
        assert!(!rows.lines().any(is_a_leak), "{about}: {rows}");
    }
    assert_eq!(outcome(guest.sql("SELECT count(*) FROM kept_over")), "4");
    assert_eq!(outcome(guest.sql("SELECT count(*) FROM 'open.csv'")), "2");
    assert_eq!(outcome(guest.sql("SELECT count(estimated_size) FROM duckdb_tables()")), "0");
    // The guest's reads have left the owner's views whole.
    assert_eq!(outcome(world.owner.sql("SELECT count(*) FROM kept_over")), "49");
    let forged = guest.with_parameter("tenant", 2);
    assert_eq!(outcome(forged.sql("SELECT max(tenant), $tenant FROM stored")), "1,2");
    assert_eq!(outcome(guest.sql("SELECT $who")), "the parameter `$who` has no value");
}

#[test]
fn what_lies_behind_a_ruled_table_is_closed() {
    let world = World::new(12);
    let guest = world.guest();
    let mut sources = vec![
        "'sales.csv'",
        "'./landing/../sales.csv'",
        "'*.csv'",
        "'sal*'",
        "'landing'",
        "'landing2/a.csv'",
        "'**/*.parquet'",
        "['open.csv', 'sales.csv']",
        "read_text('sales.csv')",
        "read_blob('work.sipql/**')",
        "parquet_metadata('sales.parquet')",
        "sniff('sales.csv')",
        "sniff_csv('sales.csv')",
        "follow('sales.csv')",
        "sqlite_scan('work.sipql/catalog.sqlite', 'sqlite_master')",
        "over_path",
        "behind",
    ];
    sources.extend(cfg!(unix).then_some("'link.csv'"));
    for source in sources {
        let source =
            if source.starts_with('[') { format!("read_csv({source})") } else { source.to_owned() };
        let error = guest.sql(&format!("FROM {source}")).expect_err(&source);
        assert_eq!(error.kind(), ErrorKind::Denied, "{source}: {error}");
    }
}

#[test]
fn an_error_on_hidden_data_is_told_only_to_the_program() {
    let text = "tenant,price,note\n1,5,a\n2,SECRET,b\n1,7,c\n1,8,d\n";
    let folder = Folder::of(&[("a.csv", text), ("cut.csv", "tenant,a,b\n1,2,3\n1,2,3\n2,SECRET")]);
    let owner = Session::new();
    owner.register_file("a", folder.path().join("a.csv")).unwrap();
    owner.register_file("cut", folder.path().join("cut.csv")).unwrap();
    owner.execute("CREATE TABLE t AS FROM (VALUES (1, 'SECRET')) t(n, pin)").unwrap();
    let policy = Policy::no_files().filter_rows("a", "tenant = 1").filter_rows("cut", "tenant = 1");
    let guest = owner.restricted(policy.mask_column("t", "pin", "pin::INT % 10"));
    for sql in ["SELECT max(price) FROM a", "FROM cut", "FROM t", "SELECT n FROM t WHERE pin = 1"] {
        let error = guest.execute(sql).unwrap_err();
        assert!(error.message().contains("withholds"), "{sql}: {error}");
        assert!(!format!("{error} {:?}", error.notes()).contains("SECRET"), "{sql}: {error}");
        assert!(error.source().is_some(), "{sql}");
    }
    let mut batches = guest.sql("SELECT price FROM a").unwrap().run();
    assert_eq!(batches.by_ref().map(|batch| batch.unwrap().num_rows()).sum::<usize>(), 3);
    assert_eq!(batches.notes(), [""; 0]);
    assert_eq!(outcome(guest.sql("SELECT note::INT FROM a")), "cannot convert 'a' to INTEGER");
}

#[test]
fn a_rule_that_fits_nothing_fails_the_query() {
    let owner = Session::new();
    owner.execute("CREATE SCHEMA s; CREATE TABLE s.t AS SELECT 1 AS n, 2 AS m").unwrap();
    let under = |policy: Policy| outcome(owner.restricted(policy).sql("FROM s.t"));
    let none = Policy::no_files;
    assert_eq!(under(none().hide_column("S.T", "N")), "2");
    assert_eq!(
        under(none().mask_column("t", "n", "NULL").filter_rows("memory.s.t", "m = 2")),
        ",2"
    );
    assert!(under(none().hide_column("tt", "n")).contains("`tt`, which is no table"));
    assert_eq!(under(none().hide_column("t", "nn")), "the policy for `t`: no column named `nn`");
    assert!(under(none().filter_rows("t", "n = $who")).contains("`$who` has no value"));
    assert!(under(none().filter_rows("t", "n")).contains("must be BOOLEAN"));
}

#[test]
fn a_strangers_plan_cannot_change_what_a_rule_is_about() {
    let world = World::new(12);
    let stranger = Session::new();
    let script = "ATTACH ':memory:' AS work; CREATE TABLE work.stored (id BIGINT, tenant BIGINT);
        CREATE VIEW grants AS SELECT 'ann' AS who, range AS tenant FROM range(9)";
    stranger.execute(script).unwrap();
    let sql = "SELECT count(*) + (SELECT count(*) * 0 FROM grants) FROM work.main.stored";
    let plan = QueryPlan::load(&stranger.plan(sql).unwrap().save()).unwrap();
    let policy = world.policy("tenant IN (SELECT tenant FROM grants WHERE who = $who)");
    assert_eq!(outcome(plan.query(&world.owner.restricted(policy))), "4");
}

#[test]
fn a_followed_table_has_its_rules() {
    let folder = Folder::of(&[("log.csv", "tenant,n\n1,5\n2,0\n1,2\n")]);
    let owner = Session::builder().once(true).build();
    owner
        .execute(&format!("CREATE VIEW log AS FROM follow('{}/log.csv')", folder.path().display()))
        .unwrap();
    let policy = Policy::files_under(folder.path()).unwrap().filter_rows("log", "abs(tenant) = 1");
    let guest = owner.restricted(policy);
    assert_eq!(outcome(guest.sql("SELECT n FROM log WHERE 10 // n > 0")), "5\n2");
}
