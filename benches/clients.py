"""Times small questions from 64 clients at once, by HTTP and by PostgreSQL's protocol.

Each client has a connection of its own, and asks again as soon as it has its answer. They all run
in this one process, on the server's machine. Every answer is checked.
"""

import asyncio
import json
import os
import random
import statistics
import struct
import subprocess
import tempfile
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

CLIENTS = 64
SECONDS = 8
ROWS = 100_000
SHOPS = 100

# A file that has only just been written costs a checksum.
SETTLING_SECONDS = 2.5

VIEWS = """
CREATE MATERIALIZED VIEW by_shop AS
SELECT shop, count(*) AS sales, sum(total) AS total FROM 'sales.csv' GROUP BY shop;
"""

QUESTIONS = {
    "nothing": f"SELECT {ROWS // SHOPS} AS sales WHERE {{shop}} >= 0",
    "a CSV file": "SELECT count(*) AS sales FROM 'sales.csv' WHERE shop = {shop} AND total >= 0",
    "a materialised view": "SELECT sales FROM by_shop WHERE shop = {shop}",
}


@dataclass
class Connection:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter


@dataclass
class Protocol:
    name: str
    greet: Callable[[Connection], Awaitable[object]]
    # Gives the one number of the result.
    ask: Callable[[Connection, str], Awaitable[int]]


async def ask_by_http(connection: Connection, sql: str) -> int:
    body = json.dumps({"sql": sql})
    head = "POST /v1/query HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json"
    connection.writer.write(f"{head}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
    reply_head = await connection.reader.readuntil(b"\r\n\r\n")
    if not reply_head.startswith(b"HTTP/1.1 200"):
        raise RuntimeError(reply_head)
    chunks = await connection.reader.readuntil(b"\r\n0\r\n\r\n")
    return int(json.loads(chunks.split(b"\r\n")[1])["sales"])


async def last_row(connection: Connection) -> bytes:
    """Reads messages until the server is ready."""
    row = b""
    while True:
        kind, length = struct.unpack("!ci", await connection.reader.readexactly(5))
        body = await connection.reader.readexactly(length - 4)
        if kind == b"E":
            raise RuntimeError(body)
        if kind == b"D":
            row = body
        if kind == b"Z":
            return row


async def greet_postgres(connection: Connection) -> bytes:
    startup = struct.pack("!i", 3 << 16) + b"user\0bench\0\0"
    connection.writer.write(struct.pack("!i", len(startup) + 4) + startup)
    return await last_row(connection)


async def ask_by_postgres(connection: Connection, sql: str) -> int:
    text = sql.encode() + b"\0"
    connection.writer.write(b"Q" + struct.pack("!i", len(text) + 4) + text)
    # The value follows the count of columns and its own length.
    return int((await last_row(connection))[6:])


PROTOCOLS = [
    Protocol("HTTP", lambda _: asyncio.sleep(0), ask_by_http),
    Protocol("PostgreSQL", greet_postgres, ask_by_postgres),
]


async def client(protocol: Protocol, port: int, question: str, seconds: float) -> list[float]:
    connection = Connection(*await asyncio.open_connection("127.0.0.1", port))
    await protocol.greet(connection)
    waits = []
    end = time.perf_counter() + seconds
    while (start := time.perf_counter()) < end:
        sales = await protocol.ask(connection, question.format(shop=random.randrange(SHOPS)))
        waits.append(time.perf_counter() - start)
        if sales != ROWS // SHOPS:
            raise RuntimeError(f"{question} gave {sales}")
    connection.writer.close()
    return waits


async def measure(protocol: Protocol, port: int) -> None:
    for title, question in QUESTIONS.items():
        await client(protocol, port, question, 0.5)
        start = time.perf_counter()
        clients = (client(protocol, port, question, SECONDS) for _ in range(CLIENTS))
        waits = [wait for own in await asyncio.gather(*clients) for wait in own]
        rate = len(waits) / (time.perf_counter() - start)
        percentiles = statistics.quantiles(waits, n=100)
        median_ms = percentiles[49] * 1000
        worst_ms = percentiles[98] * 1000
        print(f"| {title} | {protocol.name} | {rate:,.0f} | {median_ms:.0f} | {worst_ms:.0f} |")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rows = (
            f"{row},{row % SHOPS},2024-03-{row % 28 + 1:02},{row % 997}.5\n" for row in range(ROWS)
        )
        (folder / "sales.csv").write_text("id,shop,day,total\n" + "".join(rows))
        (folder / "views.sql").write_text(VIEWS)
        time.sleep(SETTLING_SECONDS)
        command = [
            os.environ["SIPQL"],
            "serve",
            "--root",
            name,
            "--init",
            str(folder / "views.sql"),
        ]
        command += ["--listen", "127.0.0.1:0", "--postgres", "127.0.0.1:0"]
        with (folder / "log").open("w") as log, subprocess.Popen(command, stderr=log) as server:
            try:
                while len(greetings := (folder / "log").read_text().splitlines()) < len(PROTOCOLS):
                    time.sleep(0.1)
                print("| question of | by | requests a second | median, ms | 99th percentile, ms |")
                print("| --- | --- | --- | --- | --- |")
                for protocol, greeting in zip(PROTOCOLS, greetings, strict=True):
                    asyncio.run(measure(protocol, int(greeting.rsplit(":", 1)[1])))
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
