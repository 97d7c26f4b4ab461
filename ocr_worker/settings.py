"""Every environment variable, declared and documented once. docs/settings.md is generated from here."""

import codecs
import json
import os
import re
import shlex
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    AliasChoices,
    AliasGenerator,
    BaseModel,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

from ocr_worker.errors import BadSetting, redact_url
from ocr_worker.processes import allowed_cores
from vllm_command import speculative_decoding_enabled

DEFAULT_MODEL = "zai-org/GLM-OCR"
DEFAULT_LINE_MODEL = "PaddlePaddle/PP-OCRv6_small_det_onnx"
DEFAULT_NUMBER_MODEL = "PaddlePaddle/PP-OCRv6_small_rec_onnx"
MEGABYTE = 1_000_000
# By default RunPod ends a job at 600 s, and with it the worker and all its other jobs.
_RUNPOD_DEADLINE_S = 540.0
ALIASES = {"MODEL_NAME": ("MODEL_ID",), "HF_TOKEN": ("HF_HUB_TOKEN", "HUGGINGFACE_HUB_TOKEN")}

_NO_VARIABLES = {"deployed", "waits_for_its_engine", "layout_on_demand"}
_CHANGE_THE_READING = (
    *("MODEL_PATH", "MODEL_PROFILE", "QUANTIZATION", "MAX_MODEL_LEN", "LAYOUT_MODEL", "USE_GLMOCR_SDK"),
    *("CHECK_INK", "MAX_IMAGE_SIDE", "PDF_DPI", "CROP_LINE_HEIGHT"),
)

Count = Annotated[int, Field(gt=0)]
Amount = Annotated[float, Field(gt=0, allow_inf_nan=False)]


def _setting(default: Any, about: str, default_text: str | None = None, **limits: Any) -> Any:
    """`default_text` words the default for the docs, where the value alone does not say it."""
    return Field(default, description=about, title=default_text, **limits)


def _text_encoding(name: str) -> str:
    try:
        b"a".decode(name, "replace")
    except LookupError:
        raise ValueError("no such code page") from None
    return codecs.lookup(name).name


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, protected_namespaces=())

    # These three are no variables. A server outlives an engine at ENGINE_URL that is away for a while, and a client's
    # own worker loads the layout model only for a job that needs it.
    deployed: bool = False
    waits_for_its_engine: bool = False
    layout_on_demand: bool = False

    model_name: str | None = _setting(None, "The model, and the name that it is served under.", f"`{DEFAULT_MODEL}`")
    model_path: str | None = _setting(None, "A folder or repository to load it from.", "`MODEL_NAME`")
    model_profile: str | None = _setting(
        None,
        "`glm-ocr`, `granite-docling`, `gta1`, `lightonocr`, `minicpm-ocr`, `paddleocr-vl` or `plain`.",
        "from the model's name or `config.json`",
    )
    model_dirs: tuple[str, ...] = _setting(
        ("/runpod-volume/huggingface-cache/hub", "/models"),
        "Hugging Face cache folders that are searched, in order, for weights before any download. While this is unset, "
        "`/models` comes first for a model that you have not named, so that the image's pinned revision wins.",
    )
    hf_token: SecretStr | None = _setting(None, "For gated or private models.")

    max_model_len: Count | None = _setting(None, "Context length in tokens.", "16384; 8192 for granite-docling")
    gpu_memory_utilization: float | None = _setting(
        None, "vLLM's share of GPU memory.", "0.95; less when the layout model shares the GPU", gt=0, le=1
    )
    speculative_config: str | None = _setting(
        None,
        "vLLM's speculative decoding, as JSON. An empty value, `none`, `off`, `disabled`, `0` or `false` "
        "switches it off.",
        "MTP with 3 tokens for GLM-OCR",
    )
    quantization: str | None = _setting(None, "vLLM's `--quantization`.")
    max_num_batched_tokens: Count | None = _setting(None, "Tokens per engine step.", "16384 for GLM-OCR")
    max_num_seqs: Count | None = _setting(
        None,
        "Requests that the engine runs at once. The worker keeps a quarter more in flight.",
        "256 for GLM-OCR, else 64; 4 on a CPU",
    )
    api_server_count: Count | None = _setting(
        None,
        "vLLM's front-end processes, which decode and prepare every image.",
        "one for every two cores, up to 4; 1 with no GPU",
    )
    crops_per_request: Count | None = _setting(
        None,
        "The most crops of a page that share one request, on vLLM's batch route. It saves the front end's time.",
        "16, or a quarter of `MAX_NUM_SEQS` if that is less; 1 with `ENGINE_URL`",
    )
    enforce_eager: bool = _setting(False, "No compilation: a quicker start and slower reading.")
    tensor_parallel_size: Count | None = _setting(
        None, "GPUs that one model is split over.", "1; for locate, all that the model's heads allow"
    )
    data_parallel_size: Count = _setting(
        1, "Copies of the model, each on GPUs of its own, that share the work of one container."
    )
    vllm_bin: str | None = _setting(None, "The `vllm` program.", "`vllm` on `PATH`, else the one from `install-engine`")
    vllm_extra_args: tuple[str, ...] = _setting((), "More flags, quoted as in a shell. They come last and win.")
    engine_port: int = _setting(8080, "vLLM's loopback port.", "8080, or a free one if it is taken", gt=0, lt=65536)
    engine_url: str | None = _setting(
        None, "Use this running OpenAI-compatible server, and start none.", pattern=r"^https?://[^/\s]+"
    )
    engine_api_key: SecretStr | None = _setting(None, "The bearer token that the engine asks for, if any.")
    show_engine_log: bool | None = _setting(
        None,
        "Log all of vLLM's output, as `-v` does. Its last lines are always logged if it fails.",
        "on when deployed",
    )
    startup_timeout_s: Amount = _setting(600, "How long the engine and the layout model may take to start.")
    request_timeout_s: Amount = _setting(600, "How long one engine request may take.")
    engine_stall_s: Amount | None = _setting(
        None, "An engine that makes no token for twice this long is restarted.", "60; 300 on a CPU"
    )

    use_glmocr_sdk: bool = _setting(
        True, "Find regions with the layout model, and route `messages` with images to parse."
    )
    check_ink: bool = _setting(True, "`check_ink` for a job that does not say.")
    check_numbers: bool | None = _setting(None, "`check_numbers` for a job that does not say.", "as `check_ink`")
    line_model: str = _setting(
        DEFAULT_LINE_MODEL,
        "The [second reader's](checks.md#the-second-reader) detector: a repository, or a folder with "
        "`inference.onnx` or `model.safetensors`.",
    )
    number_model: str = _setting(DEFAULT_NUMBER_MODEL, "Its recogniser, likewise. It also needs `inference.yml`.")
    layout_model: str | None = _setting(None, "A folder or repository.", "the SDK's PP-DocLayoutV3")
    glmocr_layout_device: str | None = _setting(
        None,
        "`cpu`, `cuda` or `cuda:N`, for the layout model and the second reader.",
        "the GPU if there is one",
        pattern=r"^(cpu|cuda(:\d+)?)$",
    )
    glmocr_config: str | None = _setting(None, "A YAML file of SDK settings, merged over our `config.yaml`.")

    concurrency: Count = _setting(16, "Jobs that one worker takes at once.")
    job_deadline_s: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = _setting(
        None,
        "`deadline_s` for a job that sends none. 0 is none. Raise it when you raise the endpoint's execution timeout.",
        "540 on RunPod's queue, else none",
    )
    serve_http: bool = _setting(False, "`handler.py` serves [HTTP](http.md) instead of RunPod's queue.")
    http_host: str = _setting("127.0.0.1", "The address to serve on.", "loopback; every address in the image")
    # Text, and checked only by the server: other programs give this variable other meanings.
    port: str = _setting("8000", "The port to serve on.")
    api_key: SecretStr | None = _setting(None, "The server's bearer key, or several with commas between them.")
    platform_authenticates: bool = _setting(
        False, "Serve on `HTTP_HOST` with no `API_KEY`, because only a platform that checks keys can reach it."
    )
    max_waiting_jobs: Annotated[int, Field(ge=0)] = _setting(128, "Requests that may wait for a place. More get 429.")
    max_wait_s: Amount = _setting(30, "How long a request waits for a place before it gets 429.")
    caller_timeout_s: Amount = _setting(
        30, "How long a caller may send nothing of its request, or take nothing of its answer."
    )
    upload_quota_mb: Amount = _setting(5000, "The room for all uploads to `/v1/files`.")
    upload_keep_s: Amount = _setting(86400, "How long an upload is kept, unless it asks for less.")
    max_image_side: int = _setting(1900, "Images shrink to this many pixels. 0 or less switches that off.")
    pdf_dpi: int = _setting(200, "The resolution that PDFs render at.", ge=36, le=1200)
    crop_line_height: Annotated[int, Field(ge=8)] | None = _setting(
        None,
        "Trim each crop to its ink, and shrink it until its lines of print are this many pixels high. That "
        "[saves tokens](performance.md#fewer-image-tokens), at a cost in accuracy that `make verify-gpu` measures.",
        "off",
    )
    cpu_cores: Count | None = _setting(
        None, "The cores that the defaults are sized for.", "what the container's quota and CPU set allow"
    )
    render_processes: Count | None = _setting(None, "Processes that decode pages.", "one per core, up to 6")
    decode_memory_mb: Count = _setting(
        1800, "The memory for decoding very large images. Those that do not fit wait, and a larger one runs alone."
    )
    render_timeout_s: Amount = _setting(60, "How long one page may take to decode.")

    office_timeout_s: Amount = _setting(120, "How long the command line lets LibreOffice take for one file.")
    zip_encoding: Annotated[str, AfterValidator(_text_encoding)] = _setting(
        "cp437", "The code page of a zip file's names that are not Unicode, such as `cp932` or `cp866`."
    )
    max_unpacked_mb: Amount = _setting(10_000, "The most that it unpacks from one archive, with those inside it.")
    max_unpacked_files: Count = _setting(50_000, "The most files that it unpacks from one, in the same way.")

    max_download_mb: Amount = _setting(500, "The largest source, however it arrives.")
    download_timeout_s: Amount = _setting(120, "For a whole download or upload, retries included.")
    max_pages: Count = _setting(5000, "The most pages that one job reads.")
    max_megapixels: Amount = _setting(250, "The largest image.")
    max_result_mb: Amount = _setting(9, "The largest result. RunPod loses one above 10 MB.", "9; no limit over HTTP")
    allow_private_urls: bool | None = _setting(
        None, "Fetch from addresses that are not public.", "off when deployed, else on"
    )
    trusted_hosts: tuple[str, ...] = _setting((), "`host` or `host:port` names that may be private all the same.")
    local_input_dirs: tuple[str, ...] | None = _setting(
        None,
        "The folders that a job may read.",
        "when deployed, `/runpod-volume`, `/workspace` and the working directory; over HTTP, none; else anywhere",
    )

    bucket_endpoint_url: str | None = _setting(
        None, "An S3 service for `s3://` sources and large results.", pattern=r"^https?://[^/\s]+"
    )
    bucket_access_key_id: SecretStr | None = _setting(None, "Its access key.")
    bucket_secret_access_key: SecretStr | None = _setting(None, "Its secret key.")
    bucket_name: str | None = _setting(
        None, "The bucket for results.", "the one in the endpoint's name; else month and year, as `12-26`"
    )
    bucket_region: str | None = _setting(None, "The region to sign for.", "from the endpoint's name, else `us-east-1`")

    @field_validator("model_dirs", "local_input_dirs", "trusted_hosts", mode="before")
    @classmethod
    def _split_list(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        return tuple(item.strip() for item in re.split(r",|:(?=/)", value) if item.strip())

    @field_validator("vllm_extra_args", mode="before")
    @classmethod
    def _split_arguments(cls, value: Any) -> Any:
        return tuple(shlex.split(value)) if isinstance(value, str) else value

    @field_validator("speculative_config")
    @classmethod
    def _check_json(cls, value: str | None) -> str | None:
        if value and speculative_decoding_enabled(value) and not isinstance(json.loads(value), dict):
            raise ValueError("expected a JSON object")
        return value

    @property
    def logs_engine(self) -> bool:
        return self.deployed if self.show_engine_log is None else self.show_engine_log

    @property
    def cores(self) -> int:
        return self.cpu_cores or allowed_cores()

    def weight_folders(self, *, named: bool) -> tuple[str, ...]:
        """Where to look for a model. RunPod's cache has its newest revision, and the image the one that we pinned."""
        return self.model_dirs if named or "model_dirs" in self.model_fields_set else self.model_dirs[::-1]

    def public(self) -> dict[str, Any]:
        """The settings by variable name, with nothing that could be a secret."""
        values = self.model_dump(mode="json", exclude=_NO_VARIABLES)
        # Only the flags' names: a value may be a key or a token.
        values["vllm_extra_args"] = [arg.split("=")[0] for arg in self.vllm_extra_args if arg.startswith("--")]
        for name in ("engine_url", "bucket_endpoint_url"):
            values[name] = values[name] and redact_url(values[name])
        return {name.upper(): value for name, value in values.items()}


def reading_settings(public: dict[str, Any], model: str | None) -> dict[str, Any]:
    """Of the settings as `public` gives them, those that change what is read."""
    chosen = {name: public[name] for name in _CHANGE_THE_READING if name in public}
    # Only when it is on, because a folder names its unfinished work by these, and earlier releases did not have it.
    return {"MODEL_NAME": model} | chosen | ({"CHECK_NUMBERS": True} if public.get("CHECK_NUMBERS") else {})


def variables() -> list[str]:
    return [name.upper() for name in Settings.model_fields if name not in _NO_VARIABLES]


def _variable_names(field: str) -> AliasChoices:
    return AliasChoices(field.upper(), *ALIASES.get(field.upper(), ()))


class _Environment(BaseSettings, Settings):
    model_config = SettingsConfigDict(
        alias_generator=AliasGenerator(validation_alias=_variable_names),
        case_sensitive=True,
        env_ignore_empty=True,
        enable_decoding=False,
        extra="ignore",
    )

    @model_validator(mode="before")
    @classmethod
    def _trim(cls, values: dict[str, Any]) -> dict[str, Any]:
        trimmed = {name: value.strip() if isinstance(value, str) else value for name, value in values.items()}
        return {name: value for name, value in trimmed.items() if value != ""}


def load_settings(*, deployed: bool | None = None) -> Settings:
    """From the environment. By default, a worker is deployed if it works for RunPod's queue."""
    on_queue = deployed is None and bool(os.environ.get("RUNPOD_WEBHOOK_GET_JOB"))
    given: dict[str, Any] = {name.upper(): False for name in _NO_VARIABLES} | {"DEPLOYED": on_queue or bool(deployed)}
    try:
        settings = _Environment(**given)
    except ValidationError as error:
        faults = (f"{str(fault['loc'][0]).upper()}: {fault['msg']}" for fault in error.errors())
        raise BadSetting("bad setting. " + "; ".join(faults)) from None
    changes: dict[str, Any] = {}
    if on_queue and settings.job_deadline_s is None:
        changes["job_deadline_s"] = _RUNPOD_DEADLINE_S
    if "SPECULATIVE_CONFIG" in os.environ and settings.speculative_config is None:
        # The one variable for which an empty value does not mean unset.
        changes["speculative_config"] = ""
    return settings.model_copy(update=changes)
