"""How to launch vLLM for this model on this machine: the user's settings first, then the profile's."""

import math
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from ocr_worker.engine.compile_cache import CompileCache
from ocr_worker.engine.hardware import Gpu, cpu_has_bfloat16
from ocr_worker.engine.install import VLLM_VERSION, cache_folder, engine_folder
from ocr_worker.engine.weights import find_weights
from ocr_worker.errors import BadSetting
from ocr_worker.profiles.choice import Model, model_config
from ocr_worker.settings import Settings
from vllm_command import build_vllm_command

_VOLUME = Path("/runpod-volume")
# For the layout model's CUDA context and weights, and for each page of its batch: see docs/performance.md.
_LAYOUT_MIB, _LAYOUT_PAGE_MIB = 1280, 1024
_SECOND_READER_MIB = 1536
_CPU_SEQUENCES = 4
_MOST_API_SERVERS, _MOST_CROPS_PER_REQUEST = 4, 16
_FLAGS = (
    # A log line for every crop costs the API server time.
    "--disable-uvicorn-access-log",
    # JSON under a schema can otherwise loop on whitespace.
    *("--structured-outputs-config", '{"backend": "xgrammar", "disable_any_whitespace": true}'),
    # The worker inlines every image. Should a URL slip through, vLLM will not fetch it.
    *("--allowed-media-domains", "none.invalid"),
)
_QUIET = {
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    # Without these, vLLM listens on the machine's outer address, and dials a public one to learn it.
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "PYTHONUNBUFFERED": "1",
}
_LESS_CPU = {
    # glibc would hand each image's buffers back to the kernel, and fault them in again for the next.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(256 << 20),
}
_CPU = {
    "VLLM_TARGET_DEVICE": "cpu",
    "VLLM_CPU_KVCACHE_SPACE": "1",
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
    "VLLM_ENABLE_V1_MULTIPROCESSING": "0",
}


@dataclass(frozen=True)
class Launch:
    settings: Settings
    model: Model
    gpus: tuple[Gpu, ...]
    # The layout model's batch size, or 0 if it is not on the GPU.
    layout_pages: int
    second_reader_on_gpu: bool = False

    def __post_init__(self) -> None:
        needed = self.copies * (self.settings.tensor_parallel_size or 1)
        if self.copies > 1 and not self.settings.engine_url and needed > len(self.gpus):
            raise BadSetting(f"bad setting. DATA_PARALLEL_SIZE needs {needed} GPUs, and there are {len(self.gpus)}.")

    @property
    def on_cpu(self) -> bool:
        return not self.gpus and not self.settings.engine_url

    @property
    def stall_s(self) -> float:
        # A CPU can work for minutes on a batch of images before its first token.
        return self.settings.engine_stall_s or (300 if self.on_cpu else 60)

    @property
    def sequences(self) -> int:
        return self.settings.max_num_seqs or (_CPU_SEQUENCES if self.on_cpu else self.model.profile.max_num_seqs)

    @property
    def copies(self) -> int:
        return self.settings.data_parallel_size

    @property
    def api_servers(self) -> int:
        by_cores = min(_MOST_API_SERVERS * self.copies, self.settings.cores // 2) if self.gpus else 1
        return self.settings.api_server_count or (1 if self.settings.engine_url else max(1, by_cores))

    @property
    def crops_per_request(self) -> int:
        by_sequences = min(_MOST_CROPS_PER_REQUEST, self.sequences // 4)
        return self.settings.crops_per_request or (1 if self.settings.engine_url else max(1, by_sequences))

    @property
    def context_length(self) -> int:
        return self.settings.max_model_len or self.model.profile.max_model_len

    @property
    def speculates_by_default(self) -> bool:
        """Whether speculative decoding is on by our choice, and so ours to switch off."""
        in_extra_args = any(arg.startswith(("--spec", "-sc")) for arg in self.settings.vllm_extra_args)
        chosen = self.settings.speculative_config is not None or in_extra_args or self.settings.engine_url
        return bool(self.model.profile.speculative_config) and not chosen

    def command(self, port: int, *, default_speculation: bool = True) -> list[str]:
        settings, profile = self.settings, self.model.profile
        speculate = default_speculation and self.speculates_by_default
        weights = find_weights(
            self.model.path, settings.weight_folders(named=bool(settings.model_name or settings.model_path))
        )
        precision = (
            () if self.gpus else ("--dtype", "bfloat16" if profile.needs_bfloat16 or cpu_has_bfloat16() else "float32")
        )
        return build_vllm_command(
            executable=self.program(),
            model_path=weights,
            model_name=self.model.name,
            port=port,
            max_model_len=str(self.context_length),
            gpu_memory_utilization=str(settings.gpu_memory_utilization or self._memory_share() or ""),
            speculative_config=profile.speculative_config if speculate else settings.speculative_config or "",
            quantization=settings.quantization or "",
            enforce_eager=settings.enforce_eager or not self.gpus,
            max_num_batched_tokens=str(settings.max_num_batched_tokens or profile.max_num_batched_tokens or ""),
            max_num_seqs=str(self.sequences),
            tensor_parallel_size=str(settings.tensor_parallel_size or self._gpus_to_split_over(weights) or ""),
            # With several copies, vLLM would start an API server for each.
            api_server_count=str(self.api_servers) if max(self.api_servers, self.copies) > 1 else "",
            data_parallel_size=str(self.copies) if self.copies > 1 else "",
            extra_args=(*_FLAGS, *profile.flags, *precision, *settings.vllm_extra_args),
        )

    def environment(self) -> dict[str, str]:
        defaults = _QUIET | _LESS_CPU | ({} if self.gpus else _CPU)
        # Otherwise vLLM gives up on its own engines after 600 s.
        defaults = defaults | {"VLLM_ENGINE_READY_TIMEOUT_S": str(math.ceil(self.settings.startup_timeout_s))}
        if self.gpus:
            # A later start then skips measuring the GPU's memory. The plan is kept with the compile cache.
            defaults = defaults | {"VLLM_ENABLE_STARTUP_PLAN": "1"}
            # FlashInfer compiles its sampler at the start, which fails with some machines' CUDA toolkits. Only a
            # retry samples at all.
            defaults = defaults | {"VLLM_USE_FLASHINFER_SAMPLER": "0"}
        if self.compile_cache():
            defaults = defaults | {"VLLM_CACHE_ROOT": str(cache_folder() / "compiled")}
        environment = defaults | {name: value for name, value in os.environ.items() if value}
        # These are ours, and vLLM warns about every VLLM_ name that it does not know. Without bytecode
        # files, every start compiles all of vLLM again.
        for name in ("VLLM_BIN", "VLLM_EXTRA_ARGS", "PYTHONDONTWRITEBYTECODE"):
            environment.pop(name, None)
        if "CUDA_VISIBLE_DEVICES" in os.environ:
            environment["CUDA_VISIBLE_DEVICES"] = os.environ["CUDA_VISIBLE_DEVICES"]
        if self.settings.hf_token:
            environment["HF_TOKEN"] = self.settings.hf_token.get_secret_value()
        # vLLM's compilers look for ninja on PATH, and its environment is never activated.
        folders = (environment.get("PATH", os.defpath), os.path.dirname(self.program()))
        return environment | {"PATH": os.pathsep.join(filter(None, folders))}

    def compile_cache(self) -> CompileCache | None:
        """None where there is no network volume, or the user has chosen the cache's place."""
        if self.settings.engine_url or os.environ.get("VLLM_CACHE_ROOT") or not os.access(_VOLUME, os.W_OK):
            return None
        identity = [VLLM_VERSION, *(gpu.name for gpu in self.gpus), *self.command(0)]
        return CompileCache(cache_folder() / "compiled", _VOLUME, identity)

    def program(self) -> str:
        installed = engine_folder(gpu=bool(self.gpus)) / "bin" / "vllm"
        return self.settings.vllm_bin or shutil.which("vllm") or str(installed)

    def _memory_share(self) -> float | None:
        if not self.gpus:
            return None
        others = (_LAYOUT_MIB + _LAYOUT_PAGE_MIB * self.layout_pages) * bool(self.layout_pages)
        if not (others := others + _SECOND_READER_MIB * self.second_reader_on_gpu):
            return 0.95
        return max(0.3, min(0.9, math.floor(100 * (1 - others / (self.gpus[0].memory_mib or 16384))) / 100))

    def _gpus_to_split_over(self, weights: str) -> int | None:
        if self.model.profile.divisible_heads is None or (each := len(self.gpus) // self.copies) < 2:
            return None
        heads = self.model.profile.divisible_heads(model_config(weights))
        return max(count for count in range(1, each + 1) if heads % count == 0)
