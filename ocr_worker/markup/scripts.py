"""What differs between writing systems."""

import re
import unicodedata

# For a regular expression: Chinese and Japanese punctuation, kana and ideographs, and full-width forms.
IDEOGRAPHS = "\u3001-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uff9f\U00020000-\U0003ffff"
# With Thai, Lao, Burmese and Khmer.
_UNSPACED = re.compile(f"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3000{IDEOGRAPHS}]")
_DIGIT = re.compile(r"\d")


def has_digit(text: str) -> bool:
    """Of any writing system."""
    return _DIGIT.search(text) is not None


def has_no_spaces(character: str) -> bool:
    """Whether it belongs to a script that puts no space between words."""
    return bool(_UNSPACED.match(character))


def line_joint(before: str, after: str) -> str:
    """What stands between two lines of one paragraph when they become one line."""
    # "AB-2026-" and "https://example.com/" go on with no space.
    ends_inside_a_word = before[-1:] in "-/" and before[-2:-1].isalnum()
    return "" if ends_inside_a_word or has_no_spaces(before[-1:]) or has_no_spaces(after[:1]) else " "


def is_right_to_left(text: str) -> bool:
    if text.isascii():
        return False
    directions = list(map(unicodedata.bidirectional, text))
    return directions.count("R") + directions.count("AL") > directions.count("L")
