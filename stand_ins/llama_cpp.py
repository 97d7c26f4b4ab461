"""llama.cpp's own server, with granite-docling converted to its format."""

import contextlib
import json
import subprocess
import tempfile
from pathlib import Path

import requests

from ocr_worker.engine.install import cache_folder
from ocr_worker.profiles.choice import CPU_MODEL
from stand_ins.servers import eventually, free_port

_TEXT_NAMES = {
    "model.text_model.": "",
    "layers.": "blk.",
    "embed_tokens": "token_embd",
    "input_layernorm": "attn_norm",
    "post_attention_layernorm": "ffn_norm",
    **{f"self_attn.{each}_proj": f"attn_{each}" for each in "qkv"},
    "self_attn.o_proj": "attn_output",
    **{f"mlp.{each}_proj": f"ffn_{each}" for each in ("gate", "up", "down")},
}
_VISION_NAMES = {
    "model.vision_model.": "v.",
    "model.connector.modality_projection.proj": "mm.model.fc",
    "encoder.layers": "blk",
    "embeddings.patch_embedding": "patch_embd",
    "embeddings.position_embedding": "position_embd",
    "post_layernorm": "post_ln",
    "layer_norm": "ln",
    **{f"self_attn.{each}_proj": f"attn_{each}" for each in ("q", "k", "v", "out")},
    "mlp.fc1": "ffn_up",
    "mlp.fc2": "ffn_down",
}


@contextlib.contextmanager
def llama_server(program, *flags):
    """Its URL."""
    folder, port = cache_folder() / "gguf-for-tests", free_port()
    if not (folder / "done").exists():
        _convert(folder)
    files = ["--model", folder / "text.gguf", "--mmproj", folder / "vision.gguf", "--offline"]
    command = [
        program,
        *files,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "--ctx-size",
        "8192",
        "--flash-attn",
        "off",
        *flags,
    ]
    with tempfile.TemporaryFile() as log, subprocess.Popen(command, stdout=log, stderr=log) as server:

        def is_ready():
            assert server.poll() is None, log.seek(0) or log.read().decode()[-3000:]
            with contextlib.suppress(requests.ConnectionError):
                return requests.get(f"http://127.0.0.1:{port}/health", timeout=30).ok

        try:
            eventually(is_ready)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


def _convert(folder):
    import gguf
    from huggingface_hub import snapshot_download
    from safetensors.torch import load_file

    source = Path(snapshot_download(CPU_MODEL, allow_patterns=["*.json", "*.jinja", "*.safetensors"]))
    config, weights = json.loads((source / "config.json").read_text()), load_file(source / "model.safetensors")
    folder.mkdir(parents=True, exist_ok=True)
    text, vision = gguf.GGUFWriter(folder / "text.gguf", "llama"), gguf.GGUFWriter(folder / "vision.gguf", "clip")
    _describe_text(text, config["text_config"], source)
    _describe_vision(vision, config)
    for name, tensor in weights.items():
        is_text = name.startswith("model.text_model")
        for old, new in (_TEXT_NAMES if is_text else _VISION_NAMES).items():
            name = name.replace(old, new)
        if is_text and name.endswith(("attn_q.weight", "attn_k.weight")):
            # llama.cpp rotates neighbouring pairs, where transformers rotates a head's two halves.
            tensor = (
                tensor.reshape(-1, 2, config["text_config"]["head_dim"] // 2, tensor.shape[1])
                .swapaxes(1, 2)
                .flatten(0, 2)
            )
        (text if is_text else vision).add_tensor(
            "output_norm.weight" if name == "norm.weight" else name,
            tensor.float().numpy(),
        )
    for writer in (text, vision):
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
    (folder / "done").touch()


def _describe_text(writer, config, source):
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    tokenizer = json.loads((source / "tokenizer.json").read_text())
    tokens = {index: text for text, index in tokenizer["model"]["vocab"].items()}
    special = {each["id"]: each["content"] for each in tokenizer["added_tokens"]}
    normal, control = 1, 3
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("granite-docling")
    writer.add_token_list([(special.get(index) or tokens[index]) for index in range(config["vocab_size"])])
    writer.add_token_types([control if index in special else normal for index in range(config["vocab_size"])])
    writer.add_token_merges([" ".join(each) for each in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template((source / "chat_template.jinja").read_text())


def _describe_vision(writer, config):
    vision = config["vision_config"]
    writer.add_clip_has_vision_encoder(True)
    writer.add_clip_projector_type("idefics3")
    writer.add_vision_projection_dim(config["text_config"]["hidden_size"])
    writer.add_vision_projector_scale_factor(config["scale_factor"])
    writer.add_vision_image_size(vision["image_size"])
    writer.add_vision_preproc_image_size(2048)
    writer.add_vision_patch_size(vision["patch_size"])
    writer.add_vision_embedding_length(vision["hidden_size"])
    writer.add_vision_feed_forward_length(vision["intermediate_size"])
    writer.add_vision_block_count(vision["num_hidden_layers"])
    writer.add_vision_head_count(vision["num_attention_heads"])
    writer.add_vision_attention_layernorm_eps(vision["layer_norm_eps"])
    writer.add_vision_image_mean([0.5] * 3)
    writer.add_vision_image_std([0.5] * 3)
    writer.add_vision_use_gelu(True)
