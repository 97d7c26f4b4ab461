"""The real architectures, tiny and with random weights."""

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import (
    GenerationConfig,
    Glm46VImageProcessor,
    Glm46VProcessor,
    Glm46VVideoProcessor,
    GlmOcrConfig,
    HGNetV2Config,
    PPDocLayoutV3Config,
    PPDocLayoutV3ForObjectDetection,
    PPDocLayoutV3ImageProcessor,
    PreTrainedTokenizerFast,
)

_SPECIAL = ["<|endoftext|>", "<|user|>", "<|assistant|>", "<|begin_of_image|>", "<|end_of_image|>", "<|image|>"]
_SPECIAL += ["<|begin_of_video|>", "<|end_of_video|>", "<|video|>"]
_TEMPLATE = (
    "{% for message in messages %}<|user|>{% if message.content is string %}{{ message.content }}{% else %}"
    "{% for part in message.content %}{% if part.type == 'text' %}{{ part.text }}{% else %}"
    "<|begin_of_image|><|image|><|end_of_image|>{% endif %}{% endfor %}{% endif %}{% endfor %}<|assistant|>"
)


def save_detector(folder, *, full_size=False):
    torch.manual_seed(0)
    if full_size:
        config = PPDocLayoutV3Config(num_labels=25)
    else:
        backbone = HGNetV2Config(
            stem_channels=[3, 8, 8],
            stage_in_channels=[8, 16, 32, 64],
            stage_mid_channels=[8, 8, 16, 32],
            stage_out_channels=[16, 32, 64, 128],
            hidden_sizes=[16, 32, 64, 128],
            stage_num_blocks=[1, 1, 1, 1],
            stage_numb_of_layers=[1, 1, 1, 1],
            out_features=["stage1", "stage2", "stage3", "stage4"],
        )
        config = PPDocLayoutV3Config(
            backbone_config=backbone,
            num_labels=25,
            num_queries=30,
            mask_enhanced=False,
            initializer_range=0.2,
            encoder_in_channels=[32, 64, 128],
            encoder_hidden_dim=32,
            encoder_ffn_dim=32,
            d_model=32,
            decoder_in_channels=[32, 32, 32],
            decoder_ffn_dim=32,
            decoder_layers=1,
            mask_feature_channels=[8, 8],
            x4_feat_dim=16,
        )
    PPDocLayoutV3ForObjectDetection(config).save_pretrained(folder)
    PPDocLayoutV3ImageProcessor().save_pretrained(folder)


def save_glm_ocr(folder):
    """All but the weights, which vLLM makes up with --load-format dummy."""
    vocabulary = {token: index for index, token in enumerate([*sorted(pre_tokenizers.ByteLevel.alphabet()), *_SPECIAL])}
    core = Tokenizer(models.BPE(vocabulary, []))
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=core, eos_token=_SPECIAL[0], pad_token=_SPECIAL[0], extra_special_tokens=_SPECIAL[1:]
    )
    size = {"shortest_edge": 12544, "longest_edge": 2_000_000}
    Glm46VProcessor(Glm46VImageProcessor(size=size), tokenizer, Glm46VVideoProcessor(), _TEMPLATE).save_pretrained(
        folder
    )
    text = {
        "vocab_size": 320,
        "hidden_size": 128,
        "intermediate_size": 256,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "num_key_value_heads": 1,
        "head_dim": 128,
        "num_nextn_predict_layers": 1,
        "eos_token_id": vocabulary[_SPECIAL[0]],
        "pad_token_id": vocabulary[_SPECIAL[0]],
        "rope_parameters": {
            "rope_type": "default",
            "rope_theta": 10000.0,
            "partial_rotary_factor": 1.0,
            "mrope_section": [16, 24, 24],
        },
    }
    vision = {"depth": 1, "hidden_size": 128, "num_heads": 2, "intermediate_size": 128, "out_hidden_size": 128}
    marks = {"start": "<|begin_of_{}|>", "end": "<|end_of_{}|>"}
    tokens = {
        f"{kind}_{end}_token_id": vocabulary[mark.format(kind)]
        for kind in ("image", "video")
        for end, mark in marks.items()
    }
    tokens |= {f"{kind}_token_id": vocabulary[f"<|{kind}|>"] for kind in ("image", "video")}
    config = GlmOcrConfig(
        text_config=text, vision_config=vision, architectures=["GlmOcrForConditionalGeneration"], **tokens
    )
    config.save_pretrained(folder)


def make_answers_one_token_long(folder):
    """Every token counts as the last."""
    size = GlmOcrConfig.from_pretrained(folder).text_config.vocab_size
    GenerationConfig(eos_token_id=list(range(size))).save_pretrained(folder)
