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
    PaddleOCRVLConfig,
    PaddleOCRVLImageProcessor,
    PaddleOCRVLProcessor,
    PPDocLayoutV3Config,
    PPDocLayoutV3ForObjectDetection,
    PPDocLayoutV3ImageProcessor,
    PreTrainedTokenizerFast,
    Qwen2VLImageProcessor,
    Qwen3_5Config,
    Qwen3VLProcessor,
    Qwen3VLVideoProcessor,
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


def _tokenizer(special, **named):
    """With a token for each byte."""
    vocabulary = {token: index for index, token in enumerate([*sorted(pre_tokenizers.ByteLevel.alphabet()), *special])}
    core = Tokenizer(models.BPE(vocabulary, []))
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    return PreTrainedTokenizerFast(
        tokenizer_object=core, eos_token=special[0], pad_token=special[0], extra_special_tokens=special[1:], **named
    ), vocabulary


def _vision_tokenizer(start, image, end):
    """The tokenizer, its chat template, and the ids that a configuration names."""
    marks = {"vision_start": start, "image": image, "vision_end": end, "video": "<|video_pad|>"}
    tokenizer, vocabulary = _tokenizer([*_SPECIAL[:3], *marks.values()], image_token=image)
    template = _TEMPLATE.replace("<|begin_of_image|><|image|><|end_of_image|>", start + image + end)
    return tokenizer, template, {f"{name}_token_id": vocabulary[mark] for name, mark in marks.items()}


def _small_text_model(tokenizer, layers, **rope):
    sizes = {"vocab_size": 320, "hidden_size": 128, "intermediate_size": 256, "num_hidden_layers": layers}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 1}
    rope_parameters = {"rope_type": "default", "rope_theta": 10000.0, **rope}
    return sizes | heads | {"eos_token_id": tokenizer.eos_token_id, "rope_parameters": rope_parameters}


def save_lighton_ocr(folder):
    """Qwen3.5, of which every fourth layer has full attention."""
    tokenizer, template, ids = _vision_tokenizer("<|vision_start|>", "<|image_pad|>", "<|vision_end|>")
    images = Qwen2VLImageProcessor(patch_size=16, size={"shortest_edge": 4096, "longest_edge": 500_000})
    Qwen3VLProcessor(images, tokenizer, Qwen3VLVideoProcessor(), template).save_pretrained(folder)
    text = _small_text_model(
        tokenizer, 4, mrope_section=[11, 11, 10], mrope_interleaved=True, partial_rotary_factor=0.25
    ) | {"linear_num_key_heads": 2, "linear_num_value_heads": 2}
    vision = {"depth": 1, "hidden_size": 128, "num_heads": 2, "intermediate_size": 128, "out_hidden_size": 128}
    Qwen3_5Config(
        text_config=text, vision_config=vision, architectures=["Qwen3_5ForConditionalGeneration"], **ids
    ).save_pretrained(folder)


def save_paddleocr_vl(folder):
    tokenizer, template, ids = _vision_tokenizer("<|IMAGE_START|>", "<|IMAGE_PLACEHOLDER|>", "<|IMAGE_END|>")
    PaddleOCRVLProcessor(PaddleOCRVLImageProcessor(), tokenizer, template).save_pretrained(folder)
    vision = {"num_hidden_layers": 1, "hidden_size": 128, "num_attention_heads": 2, "intermediate_size": 128}
    PaddleOCRVLConfig(
        text_config=_small_text_model(tokenizer, 2, mrope_section=[16, 24, 24]),
        vision_config=vision,
        architectures=["PaddleOCRVLForConditionalGeneration"],
        **ids,
    ).save_pretrained(folder)


def save_glm_ocr(folder):
    """All but the weights, which vLLM makes up with --load-format dummy."""
    tokenizer, vocabulary = _tokenizer(_SPECIAL)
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
