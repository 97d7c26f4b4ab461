"""The released answers still hold. A commit that changes a file in tests/golden names the wrong result it corrects."""

import json
from pathlib import Path

import pytest

from stand_ins.platform import ROOT
from tests.golden.scenarios import SCENARIOS, answers
from tests.golden.steady import steady


def as_json(value):
    """In Python, True equals 1."""
    return json.dumps(value, sort_keys=True)


def without_new_keys(now, released):
    if isinstance(now, dict) and isinstance(released, dict):
        if "errors" in released:
            # The command line may also say more on standard error.
            now = now | {"errors": [line for line in now["errors"] if line in released["errors"]]}
        return {key: without_new_keys(value, released[key]) for key, value in now.items() if key in released}
    if isinstance(now, str) and isinstance(released, str) and released.startswith('{"text"'):
        # A file of chunks.
        lines = without_new_keys(*([json.loads(line) for line in each.splitlines()] for each in (now, released)))
        return "".join(f"{json.dumps(each, ensure_ascii=False)}\n" for each in lines)
    if isinstance(now, list) and '"type": "left_out"' not in as_json(released):
        # The first two releases did not send this chunk of a stream.
        now = [each for each in now if not (isinstance(each, dict) and each.get("type") == "left_out")]
    if isinstance(now, list) and isinstance(released, list) and len(now) == len(released):
        return list(map(without_new_keys, now, released))
    return now


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_answers_differ_from_the_released_ones_only_by_new_keys(scenario):
    answered, recordings = answers(scenario, ROOT), list(Path(__file__).with_name("golden").glob(f"*/{scenario}.json"))
    assert recordings
    for recording in recordings:
        released = steady(json.loads(recording.read_text()))
        now = without_new_keys(answered, released)
        changed = [name for name in released if as_json(now.get(name)) != as_json(released[name])]
        assert {name: now.get(name) for name in changed} == {name: released[name] for name in changed}, recording
        assert changed == [], recording
