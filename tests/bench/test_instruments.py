"""The benchmark's own instruments. Its targets are not tests."""

import json

from bench.measuring import side
from bench.olmocr_checks import score
from bench.sweep import Trial, best, print_sweep
from stand_ins.pages import coded_image, paragraph, pdf


def test_a_failed_job_passes_no_check_and_formulas_are_left_out(rig, tmp_path):
    coded_image(5).save(tmp_path / "good.pdf")
    (tmp_path / "broken.pdf").write_text("nothing")
    rig.answers("Title <table><tr><td>a</td><td>b</td></tr></table>")
    checks = [
        {"pdf": "good.pdf", "type": "present", "text": "Title"},
        {"pdf": "good.pdf", "type": "absent", "text": "Title"},
        {"pdf": "good.pdf", "type": "table", "cell": "a", "right": "b"},
        {"pdf": "good.pdf", "type": "math", "math": "x"},
        {"pdf": "broken.pdf", "type": "absent", "text": "Title"},
    ]
    lines = (json.dumps(check | {"page": 1, "id": str(number)}) for number, check in enumerate(checks))
    (tmp_path / "checks.jsonl").write_text("\n".join(lines))
    assert [passed for _, passed in score(rig.worker, tmp_path, {})[0]] == [True, False, True, False]


def test_both_sides_do_the_same_work(rig, tmp_path):
    coded_image(5, (2000, 300)).save(tmp_path / "page.png")
    (tmp_path / "boxes.json").write_bytes((rig.folder / "boxes").read_bytes())
    for name in ("baseline", "ours"):
        with side(name, ENGINE_URL=rig.url, LAYOUT_MODEL=tmp_path / "boxes.json") as reader:
            run = reader.read([{"url": str(tmp_path / "page.png")}])
        assert run.markdown == ["code 5"]
        assert rig.engine.questions[-1].image.size == (1904, 280)
        assert run.cpu_seconds > 0


def test_the_sweep_advises_only_a_change_that_is_quicker_as_right_and_has_an_effect():
    defaults = Trial({}, 10, 0.01, 1000)
    quicker = Trial({"crop_line_height": 24}, 11, 0.01, 900)
    others = [
        Trial({"crop_line_height": 14}, 15, 0.02, 700),
        Trial({"crop_line_height": 18}, 12, 0.01, 1000),
        Trial({"api_server_count": 2}, 10.4, 0.01, 1000),
    ]
    assert (best(defaults, others), best(defaults, [*others, quicker])) == (defaults, quicker)


def test_the_sweep_counts_wrong_characters_against_the_pdfs_own_text(rig, tmp_path, capsys):
    (tmp_path / "a.pdf").write_bytes(pdf(lambda canvas: paragraph(canvas, ["Total 12345"], 70)))
    rig.answers("Total: 12346")
    assert print_sweep(rig.worker.services.settings, 1, tmp_path / "a.pdf")
    printed = capsys.readouterr().out
    assert printed.count("| 10.00% | 10 |") == 6
    assert '| "repetition_penalty": 1.0 |' in printed
    # Which trial is the quickest on one page is chance.
    assert "At $1 an hour. Use " in printed
