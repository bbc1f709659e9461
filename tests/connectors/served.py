"""`sipql serve` as a process, over a small database and a landing folder."""

import os
import subprocess
from contextlib import contextmanager
from types import SimpleNamespace

TOKEN = "made-up-token"

DATABASE = """
CREATE TABLE customers (id INTEGER PRIMARY KEY, name VARCHAR NOT NULL, email VARCHAR UNIQUE,
    credit DECIMAL(9, 2) DEFAULT 0, tags VARCHAR[]);
INSERT INTO customers VALUES (1, 'Ann', 'a@example.com', 10.50, ['x', 'y z']),
    (2, 'Bo', NULL, 0, []);
COMMENT ON TABLE customers IS 'Who buys';
COMMENT ON COLUMN customers.name IS 'In full';
CREATE SCHEMA archive;
CREATE TABLE archive.lines (day DATE, n BIGINT, PRIMARY KEY (n, day));
"""

VIEWS = """
CREATE VIEW large AS FROM orders WHERE total > 10;
CREATE MATERIALIZED VIEW daily AS SELECT day, sum(total) AS total FROM 'orders.csv' GROUP BY ALL;
"""

ORDERS = "id,day,total\n1,2024-03-01,5.5\n2,2024-03-01,20\n3,2024-03-02,30\n"

# It gives no row for longer than any test lasts.
ENDLESS = "SELECT max(range % 7) FROM range(1000000000000000)"


@contextmanager
def served(folder, *options, token=TOKEN):
    sipql = os.path.abspath(os.environ["SIPQL"])
    root = folder / "root"
    root.mkdir()
    (root / "orders.csv").write_text(ORDERS)
    (folder / "views.sql").write_text(VIEWS)
    subprocess.run([sipql, "work.sipql", "-c", DATABASE], cwd=folder, check=True)
    command = [sipql, "serve", "--root", "root", "--database", "work.sipql", "--init", "views.sql"]
    command += ["-t", "orders=orders.csv", "--listen", "127.0.0.1:0", "--postgres", "127.0.0.1:0"]
    if token:
        (folder / "token").write_text(token)
        command += ["--token-file", "token"]
    process = subprocess.Popen([*command, *options], cwd=folder, stderr=subprocess.PIPE, text=True)
    try:
        http, postgres = (process.stderr.readline().split()[-1] for _ in range(2))
        address = postgres.removeprefix("postgresql://")
        url = f"postgresql://ann:{token or ''}@{address}/shop"
        port = int(address.split(":")[1])
        yield SimpleNamespace(http=http, url=url, port=port, root=root, process=process)
    finally:
        process.kill()
        process.wait()
