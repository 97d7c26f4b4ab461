"""config.yaml and GLMOCR_CONFIG."""

import pytest

from ocr_worker.errors import BadSetting, WorkerError
from ocr_worker.profiles.glm_ocr import PROFILE as GLM_OCR
from ocr_worker.reading.sdk_config import load_sdk_config
from ocr_worker.runtime.files import read_json
from tests.rig import load_settings


def sdk_config(path):
    return load_sdk_config(load_settings({"GLMOCR_CONFIG": str(path)}), GLM_OCR)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them_are_merged_over_the_sdks_settings(tmp_path, encoding):
    text = "# größer\npipeline:\n  layout:\n    threshold: 0.5\n  page_loader: {task_prompt_mapping: {text: Lies}}\n"
    (tmp_path / "config.yaml").write_text(text, encoding, newline="\r\n")
    config = sdk_config(tmp_path / "config.yaml")
    assert config.layout.threshold == 0.5
    assert "footnote" in config.layout.label_task_mapping["text"]
    assert (config.profile.prompts["text"], config.profile.prompts["table"]) == ("Lies", "Table Recognition:")
    (tmp_path / "job.json").write_bytes('{\r\n"input": "größer.pdf"}'.encode(encoding))
    assert read_json(tmp_path / "job.json") == {"input": "größer.pdf"}


@pytest.mark.parametrize("read", [read_json, sdk_config])
def test_a_file_in_a_legacy_encoding_is_named_and_not_guessed_at(tmp_path, read):
    (tmp_path / "mine").write_text('{"pipeline": {"größer": 1}}', "cp1252")
    with pytest.raises(WorkerError, match="mine is not UTF-8 text"):
        read(tmp_path / "mine")


@pytest.mark.parametrize(
    "text",
    [
        "pipeline: [",
        "threshold: 1",
        "pipeline: {layout: {threshold: high}}",
        "pipeline: {page_loader: {top_k: x}}",
        "pipeline: 1",
    ],
)
def test_a_bad_config_file_is_named(tmp_path, text):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(BadSetting, match=r"mine\.yaml"):
        sdk_config(tmp_path / "mine.yaml")


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("pipeline: {layuot: {threshold: 0.5}}", "pipeline.layout"),
        ("pipeline: {Page-Loader: {max_tokens: 5}}", "pipeline.page_loader"),
        ("logging: {}\npipline: {}", "pipeline"),
        ("pipeline: {}\nlayout: {threshold: 0.5}", "pipeline.layout"),
    ],
)
def test_a_misspelt_section_of_a_config_file_is_named(tmp_path, text, meant):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(BadSetting, match=f"Write `{meant}`"):
        sdk_config(tmp_path / "mine.yaml")
