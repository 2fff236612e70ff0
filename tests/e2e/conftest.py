import pytest

from tests.e2e.rig import DSH, Rig


def pytest_configure(config):
    config.addinivalue_line("markers", "core: also run on the oldest DSH that is tested")


@pytest.fixture(scope="session", autouse=True)
def real_harness():
    if not DSH:
        pytest.skip("There is no dsh beside this Python. Install deepseek-harness-sdk.")


@pytest.fixture
def fresh(tmp_path):
    """A home in which nothing is installed or running."""
    with Rig(tmp_path) as rig:
        yield rig


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    """A home with the sidecar up. A module's tests share it, each with facts and workspaces of its own."""
    with Rig(tmp_path_factory.mktemp("rig")) as shared:
        yield shared.up()
