"""The released answers still hold. A commit that changes a file in tests/golden names the wrong result it corrects."""

import json

import pytest

from stand_ins.platform import ROOT
from tests.golden.comparing import as_json, without_new_keys
from tests.golden.scenarios import SCENARIOS, answers
from tests.golden.steady import steady


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_answers_differ_from_the_released_ones_only_by_new_keys(scenario):
    answered, recordings = answers(scenario, ROOT), list((ROOT / "tests/golden").glob(f"*/{scenario}.json"))
    assert recordings
    for recording in recordings:
        released = steady(json.loads(recording.read_text()))
        now = without_new_keys(answered, released)
        changed = [name for name in released if as_json(now.get(name)) != as_json(released[name])]
        assert {name: now.get(name) for name in changed} == {name: released[name] for name in changed}, recording
        assert changed == [], recording
