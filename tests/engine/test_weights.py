"""Finding a model's weights on disk."""

from ocr_worker.engine.weights import find_weights
from tests.launches import flag, launch
from tests.rig import load_settings


def test_weights_are_found_in_any_letter_case_once_they_are_whole(tmp_path):
    snapshot = tmp_path / "models--zai-org--glm-ocr" / "snapshots" / "abc"
    snapshot.mkdir(parents=True)
    (snapshot / "config.json").write_text("{}")
    assert find_weights("zai-org/GLM-OCR", [tmp_path]) == "zai-org/GLM-OCR"
    (snapshot / "model.safetensors").touch()
    command = launch(MODEL_DIRS=f"/nowhere,{tmp_path}").command(1)
    assert (command[2], flag(command, "--served-model-name")) == (str(snapshot), "zai-org/GLM-OCR")


def test_the_images_revision_wins_over_runpods_cache_unless_the_user_decides():
    runpod_first = ("/runpod-volume/huggingface-cache/hub", "/models")
    assert load_settings({}).weight_folders(named=False) == runpod_first[::-1]
    assert load_settings({}).weight_folders(named=True) == runpod_first
    assert load_settings({"MODEL_DIRS": "/a,/b"}).weight_folders(named=False) == ("/a", "/b")
