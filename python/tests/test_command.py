"""The `sipql` command that the wheel installs."""

import signal
import subprocess
import sys
import urllib.request
from pathlib import Path

COMMAND = Path(sys.executable).parent / "sipql"


def test_it_runs_a_script_and_tells_of_a_failure():
    sql = "SELECT sum(a) AS n FROM stdin; FROM nowhere"
    done = subprocess.run([COMMAND, "-c", sql], input="a\n1\n2\n", capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "n\n3\n")
    assert "no table named `nowhere`" in done.stderr


def test_it_serves_until_ctrl_c(tmp_path):
    arguments = ["serve", "--root", tmp_path, "--listen", "127.0.0.1:0"]
    with subprocess.Popen([COMMAND, *arguments], stderr=subprocess.PIPE, text=True) as server:
        try:
            url = server.stderr.readline().split()[-1]
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            assert direct.open(f"{url}/healthz").status == 200
        finally:
            server.send_signal(signal.SIGINT)
        assert server.wait() == 0
