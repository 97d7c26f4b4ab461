import pytest

from tests.rig import Rig


@pytest.fixture(scope="package")
def checked():
    """A worker that reads pages whole, and checks them against a PDF's own text."""
    with Rig(check_ink=True, use_glmocr_sdk=False) as rig:
        yield rig
