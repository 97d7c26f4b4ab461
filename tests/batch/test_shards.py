"""Shards and lists."""

import json
from pathlib import Path

import pytest

from stand_ins.engine import read_bars
from tests.commands import markdown_files, png, report, run, write


@pytest.mark.parametrize("is_local", [True, False], ids=["folder", "bucket"])
def test_shards_share_the_files_keep_them_and_add_up_to_one_report(bucket, engine, is_local):
    def add(numbers):
        for number in numbers:
            (write if is_local else bucket.put)(f"in/{number}.png", number)

    def read(*flags):
        engine.questions.clear()
        assert (run("parse", "in", "-o", "out", *flags) if is_local else bucket.read(*flags)).returncode == 0
        return set(map(read_bars, engine.questions))

    def whole():
        return report() if is_local else json.loads(bucket.get("out/report.json"))

    add(range(9))
    shares = [read("--shard", f"{number}/3") for number in (1, 2)]
    assert not whole()["run"]["finished"]
    shares.append(read("--shard", "3/3"))
    assert sorted(each for share in shares for each in share) == [f"code {number}" for number in range(9)]
    assert (whole()["run"]["finished"], whole()["run"]["pages"], len(whole()["documents"])) == (True, 9, 9)
    add(range(9, 15))
    assert read("--shard", "2/3", "--again") - {f"code {number}" for number in range(9, 15)} == shares[1]
    read()
    assert read("--shard", "1/2") == set()
    assert [row["state"] for row in whole()["documents"]] == ["complete"] * 15


@pytest.mark.parametrize("share", ["0/3", "4/3", "3", "a/b"])
def test_a_wrong_shard_is_refused(engine, share):
    write("a.png", 1)
    assert "counted from 1" in run("parse", "a.png", "-o", "out", "--shard", share).stderr


def test_a_list_has_paths_and_urls_and_a_missing_one_costs_only_itself(bucket, files):
    write("some/ä b.png", 1)
    bucket.put("in/b.png", 2)
    lines = ['"some/ä b.png"', "", "# a remark", f" {bucket.url}/in/b.png ", files.add("c.png", png(3)), "gone.png"]
    Path("list.txt").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    done = run("parse", "--from-list", "list.txt", "-o", "out")
    assert sorted(markdown_files().values()) == ["code 1", "code 2", "code 3"]
    assert (done.returncode, "failed: gone.png" in done.stderr) == (1, True)
    Path("list.txt").write_bytes("\n".join(lines).encode("utf-16"))
    assert "Save it as UTF-8" in run("parse", "--from-list", "list.txt", "-o", "out").stderr
