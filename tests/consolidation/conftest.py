import pytest

from tests.reviews import Learner


@pytest.fixture
def learner(sidecar, endpoint):
    return Learner(sidecar, endpoint)
