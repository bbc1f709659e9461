"""The examples of the manual and of the package's docstring."""

import doctest
from pathlib import Path

import pytest

import sipql

ROOT = Path(__file__).parents[2]


def test_the_manual(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(ROOT)
    outcome = doctest.testfile("docs/python.md", module_relative=False, encoding="utf-8")
    assert outcome.attempted > 0 and outcome.failed == 0


def test_the_docstring() -> None:
    outcome = doctest.testmod(sipql)
    assert outcome.attempted > 0 and outcome.failed == 0


def test_the_wheel_has_its_types() -> None:
    installed = Path(sipql.__file__).parent
    assert installed != ROOT / "python/sipql"
    assert (installed / "py.typed").exists() and (installed / "_sipql.pyi").exists()
