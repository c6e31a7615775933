"""Fixtures that every end-to-end test may use."""

import pytest
from support import DATA


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests share one code cache, and leave the user's alone."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def data():
    """The folder of real files, which is not part of the repository."""
    if not DATA.is_dir():
        pytest.skip("the folder of real files is absent; KILN_TEST_DATA names it")
    return DATA
