"""What the tests share. They run against the installed wheel."""

import pytest

import sipql


@pytest.fixture
def session() -> sipql.Session:
    return sipql.Session()
