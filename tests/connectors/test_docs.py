"""The examples of the docs that start a server, on ports that are free."""

import os
import re
import subprocess
from pathlib import Path

from conftest import free_port

ROOT = Path(__file__).parents[2]


def blocks(page):
    """The language and the text of each fenced block."""
    return re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def shell(script, folder):
    path = f"{Path(os.environ['SIPQL']).resolve().parent}:{os.environ['PATH']}"
    variables = os.environ | {"PATH": path, "no_proxy": "*"}
    pipes = dict(stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    return subprocess.Popen(["sh", "-ec", script], cwd=folder, env=variables, **pipes)


def answer(serve, ask, folder):
    """What the script `ask` prints while the command `serve` runs."""
    port = free_port()
    command = serve.strip().removesuffix("&")
    with shell(f"exec {command} --listen 127.0.0.1:{port}", folder) as server:
        try:
            assert server.stderr.readline().startswith("listening")
            return shell(ask.replace("8765", str(port)), folder).communicate()[0]
        finally:
            server.terminate()


def test_the_tutorial_ends_with_a_served_view(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    texts = [text for _, text in blocks("tutorial.md")]
    (setup,) = [text for text in texts if text.startswith("cat > views.sql")]
    making = shell(setup, tmp_path)
    making.communicate()
    assert making.returncode == 0
    serve, ask, shown = texts[-3:]
    assert answer(serve, ask, tmp_path) == shown


def test_the_dashboard(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    _, session = blocks("postgres.md")[0]
    steps = session.replace("5433", str(free_port())).split("$ ")[1:]
    (_, views), (serve, _), (ask, shown) = (step.split("\n", 1) for step in steps)
    (tmp_path / "views.sql").write_text(views)
    assert answer(serve, ask, tmp_path).split() == shown.split()
