"""Fixtures of the tests that `make test-operations` runs."""

import contextlib

import pytest
from daemons import Daemon
from tools import TOKEN, make


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """Where Kiln has been installed."""
    folder = tmp_path_factory.mktemp("prefix")
    make("install", f"PREFIX={folder}")
    return folder


@pytest.fixture
def daemon():
    """One with HTTP, a token, a root and a cache of its own, which has not been started."""
    with contextlib.closing(Daemon(http=True)) as made:
        made.root = made.folder / "photos"
        made.root.mkdir()
        (made.folder / "token").write_text(TOKEN)
        made.flags += ["--token-file", made.folder / "token", "--root", made.root]
        made.flags += ["--cache", made.folder / "cache"]
        yield made
