"""What this machine can run, learned without opening a CUDA context."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Gpu:
    name: str
    # 0 where the driver does not say.
    memory_mib: int


def visible_gpus() -> tuple[Gpu, ...]:
    query = ["nvidia-smi", "--query-gpu=index,uuid,name,memory.total", "--format=csv,noheader,nounits"]
    try:
        lines = subprocess.run(query, capture_output=True, text=True, check=True, timeout=30).stdout.splitlines()
    except (OSError, subprocess.SubprocessError):
        return ()
    rows = [cells for line in lines if len(cells := line.split(", ")) == 4]
    if (chosen := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None and not chosen.startswith("MIG-"):
        names = [name.strip() for name in chosen.split(",") if name.strip()]
        rows = [row for name in names for row in rows if row[0] == name or row[1].startswith(name)]
    return tuple(Gpu(name, int(memory) if memory.isdecimal() else 0) for _, _, name, memory in rows)


def cpu_has_bfloat16() -> bool:
    try:
        features = Path("/proc/cpuinfo").read_text()
    except OSError:
        return False
    return "avx512_bf16" in features or "amx_bf16" in features
