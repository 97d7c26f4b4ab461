"""Finding a model's weights on disk before anything downloads them."""

import json
import sys
from collections.abc import Iterable
from pathlib import Path


def find_weights(model: str, cache_folders: Iterable[str]) -> str:
    """A complete snapshot's folder in a Hugging Face cache, else `model` unchanged."""
    # RunPod's model cache may write the name in lower case.
    wanted = "models--" + model.replace("/", "--").lower()
    for folder in cache_folders:
        for repository in Path(folder).glob("models--*"):
            if repository.name.lower() != wanted:
                continue
            main = repository / "refs" / "main"
            current = main.read_text().strip() if main.is_file() else ""
            for snapshot in sorted(repository.glob("snapshots/*"), key=lambda each: each.name != current):
                if _is_complete(snapshot):
                    return str(snapshot)
    return model


def _is_complete(snapshot: Path) -> bool:
    index = snapshot / "model.safetensors.index.json"
    shards = set(json.loads(index.read_bytes())["weight_map"].values()) if index.is_file() else {"model.safetensors"}
    return all((snapshot / name).is_file() for name in ("config.json", *shards))


if __name__ == "__main__":
    # `weights.py MODEL REVISION FOLDER` puts a model where find_weights looks. The Dockerfile runs it alone.
    from huggingface_hub import snapshot_download

    name, revision, cache = sys.argv[1:]
    if Path(find_weights(name, [cache])).name != revision:
        print(snapshot_download(name, revision=revision, cache_dir=cache))
