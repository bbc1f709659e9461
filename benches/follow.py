"""Measures a continuous query: how soon an appended line shows, what it costs while idle, and
whether a windowed query's memory stays flat as its input grows. Linux only.

Usage: python3 benches/follow.py [the binary]
"""

import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

APPENDS = 200
IDLE_SECONDS = 20
SMALL_ROWS = 1_000_000
WINDOWED = """
    SELECT window_start, key, count(*), sum(amount)
    FROM hop(
        (SELECT *, epoch_ms(millis) AS ts FROM follow('events.csv')),
        ts, '10 s', '60 s', lateness => '0 s'
    )
    GROUP BY ALL"""


def cpu_seconds(process: int) -> float:
    threads = Path(f"/proc/{process}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def latency_and_idle_share(sipql: Path, folder: Path) -> tuple[list[float], float]:
    log = folder / "log.csv"
    log.write_text("status,ms\n200,1\n")
    query = "SELECT status, count(*), avg(ms) FROM follow('log.csv') GROUP BY ALL"
    with subprocess.Popen([sipql, "-c", query], cwd=folder, stdout=subprocess.PIPE) as run:
        assert run.stdout
        lines = iter(run.stdout)
        next(lines), next(lines)
        waits = []
        for _ in range(APPENDS):
            # Long enough for the query to have fallen idle, and out of step with its polling.
            time.sleep(random.uniform(0.06, 0.1))
            start = time.perf_counter()
            with log.open("a") as file:
                file.write("200,5\n")
            next(lines), next(lines)
            waits.append(time.perf_counter() - start)
        before = cpu_seconds(run.pid)
        time.sleep(IDLE_SECONDS)
        idle_share = (cpu_seconds(run.pid) - before) / IDLE_SECONDS
        run.kill()
    return waits, idle_share


def peak_megabytes(sipql: Path, folder: Path, rows: int) -> float:
    with (folder / "events.csv").open("w") as file:
        file.write("millis,key,amount\n")
        file.writelines(f"{row},{row * 7919 % 10_000},{row % 100}\n" for row in range(rows))
    run = subprocess.Popen([sipql, "--once", "-c", WINDOWED], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(run.pid, 0)
    if status:
        sys.exit("the windowed query failed")
    return usage.ru_maxrss * 1024 / 1e6


def main() -> None:
    default = Path(__file__).parent.parent / "target/release/sipql"
    sipql = Path(sys.argv[1] if len(sys.argv) > 1 else default).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        waits, idle_share = latency_and_idle_share(sipql, Path(scratch))
        median, worst = 1000 * statistics.median(waits), 1000 * max(waits)
        print(f"an appended line shows after {median:.1f} ms, at worst {worst:.1f} ms")
        print(f"an idle query uses {idle_share:.2%} of a core")
        small, large = (peak_megabytes(sipql, Path(scratch), n * SMALL_ROWS) for n in (1, 10))
        print(f"ten times the input: {small:.0f} MB to {large:.0f} MB, ratio {large / small:.2f}")


if __name__ == "__main__":
    main()
