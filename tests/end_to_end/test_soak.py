import pytest

from tests.soak import soak


@pytest.mark.slow
def test_every_job_ends_in_one_honest_result_under_faults():
    assert soak(200, seed=1).total() == 200
