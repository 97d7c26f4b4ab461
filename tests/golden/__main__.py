import json
import sys
from pathlib import Path

from tests.golden.scenarios import SCENARIOS, answers

(folder := Path(__file__).with_name(sys.argv[2])).mkdir(exist_ok=True)
for name in SCENARIOS:
    recorded = answers(name, Path(sys.argv[1]).resolve())
    lines = (f" {json.dumps(case)}: {json.dumps(answer, ensure_ascii=False)}" for case, answer in recorded.items())
    (folder / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
