import json
import sys
from pathlib import Path

from tests.golden.scenarios import SCENARIOS, answers

for name in SCENARIOS:
    recorded = answers(name, Path(sys.argv[1]).resolve())
    lines = (f" {json.dumps(case)}: {json.dumps(answer, ensure_ascii=False)}" for case, answer in recorded.items())
    Path(__file__).with_name(f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
