"""The benchmark's own instruments. Its targets are not tests."""

import json

import pytest

from bench.measuring import side
from bench.olmocr_checks import passes, score_folder
from stand_ins.pages import coded_image

PAGE = "# Title\n\nIt was **“fine”** —\nreally. The end"


@pytest.mark.parametrize(
    ("check", "expected"),
    [
        ({"type": "present", "text": 'was "fine" - really'}, True),
        ({"type": "present", "text": "The ent"}, False),
        ({"type": "present", "text": "The ent", "max_diffs": 1}, True),
        ({"type": "absent", "text": "title"}, True),
        ({"type": "absent", "text": "title", "case_sensitive": False}, False),
        ({"type": "absent", "text": "Title", "last_n": 10}, True),
        ({"type": "order", "before": "Title", "after": "end"}, True),
        ({"type": "order", "before": "end", "after": "Title"}, False),
    ],
)
def test_olmocr_checks(check, expected):
    assert passes(check, PAGE) == expected


def test_other_kinds_of_check_are_not_scored(tmp_path):
    checks = [{"pdf": "a.pdf", "page": 1, "type": kind, "text": "Title"} for kind in ("present", "table")]
    (tmp_path / "checks.jsonl").write_text("\n".join(map(json.dumps, checks)))
    assert [passed for _, passed in score_folder(tmp_path, lambda pages: [PAGE] * len(pages))] == [True, None]


def test_both_sides_do_the_same_work(rig, tmp_path):
    coded_image(5, (2000, 300)).save(tmp_path / "page.png")
    (tmp_path / "boxes.json").write_bytes((rig.folder / "boxes").read_bytes())
    for name in ("baseline", "ours"):
        with side(name, ENGINE_URL=rig.url, LAYOUT_MODEL=tmp_path / "boxes.json") as reader:
            run = reader.read([{"url": str(tmp_path / "page.png")}])
        assert (run.markdown, rig.engine.questions[-1].image.size, run.cpu_seconds > 0) == (
            ["code 5"],
            (1904, 280),
            True,
        )
