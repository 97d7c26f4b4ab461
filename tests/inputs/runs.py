"""A run over the folder `in`, and what its report says."""

from tests.commands import report, run, write


def read(name, content, *flags):
    write(f"in/{name}", content)
    return run("parse", "in", "-o", "out", "--no-check-ink", *flags)


def errors():
    return {row["name"]: row["error"] for row in report()["documents"] if row["state"] != "complete"}


def passed_over():
    return {each["source"].partition("/in/")[2]: each["reason"] for each in report()["passed_over"]}
