"""How wide a word is expected to be in print."""

import functools
import re
import unicodedata

# Between a typical serif and a typical sans-serif font.
_CLASSES = {
    0.24: "'ijl|ιוןłіı",
    0.28: " ,./:;\\tזי‘’",
    0.33: "!()-I[]`fr²³¹·І",
    0.39: 'גנ•"{}гτ“”„°',
    0.44: "*Jsзтεζξς",
    0.48: "?^acekvxyzаексухьэяγλνχל",
    0.52: "#$0123456789_bdghnopquбвлопрчδηθκορυבדךכץצרđ«»–§€£",
    0.56: "+<=>~ГЗдинцъαβμσעףפקßø×",
    0.60: "FLPSTZБРТЬπφאהסŁ",
    0.64: "EЕКЧмחטםמת",
    0.68: "ABCKRVXYАВДЛСУХЭЯжыψ",
    0.72: "&DHNUwИНПЦфωש",
    0.76: "GOQОФЪюæØ©®",
    0.82: "mшщ%œ",
    0.90: "MМЫЖ",
    0.98: "@WШЩÆŒЮ—…",
}
# An Arabic letter's width inside a word, and at its end.
_ARABIC_CLASSES = {
    (0.25, 0.25): "ا",
    (0.27, 0.63): "لن",
    (0.31, 0.70): "يیىئ",
    (0.30, 0.83): "بتثپ",
    (0.43, 0.46): "دذرزژوةهعغ",
    (0.45, 0.76): "فقكکگ",
    (0.47, 0.54): "م",
    (0.62, 0.62): "جحخچ",
    (0.68, 0.80): "طظ",
    (0.75, 1.08): "سشصض",
}
_WIDTHS = {letter: width for width, letters in _CLASSES.items() for letter in letters}
_ARABIC = {letter: widths for widths, letters in _ARABIC_CLASSES.items() for letter in letters}
# The space before a word's first letter and after its last.
SIDE_SPACE = 0.08
# In ems: a Korean syllable, a letter of a script that is not listed above, and a sign in a formula.
_SYLLABLE, _UNLISTED, _FORMULA_SIGN = 0.94, 0.62, 0.55
# A typewriter's letter; the space around a word's ink; and what a closing punctuation mark leaves blank.
_TYPED, _TYPED_SIDE_SPACE, _TYPED_PUNCTUATION_SPACE = 0.56, 0.04, 0.14
# How fonts differ in single letters: the variance for a listed one, and for each em of the others.
_LETTER_VARIANCE, _UNLISTED_VARIANCE = 0.002, 0.03
# How they differ in whole words: a standard deviation as a share of the width, and what unlisted letters add to it.
_WORD_SPREAD, _UNLISTED_SPREAD = 0.025, 0.05
_LATEX_WITHOUT_INK = re.compile(
    r"\\(?:math\w+|text\w*|operatorname|left|right|[bB]ig+[lr]?|bold\w*|hat|bar|tilde|vec|overline|d?frac)(?![a-zA-Z])"
    r"|\\[,;! ()\[\]]|[\s{}^_$&]"
)


@functools.lru_cache(1 << 15)
def word_width(word: str) -> tuple[float, float]:
    """The width, and the variance of the real width about it."""
    width = variance = unsure = 0.0
    letters = [each for each in unicodedata.normalize("NFD", word) if unicodedata.category(each) not in ("Mn", "Cf")]
    for letter, following in zip(letters, [*letters[1:], " "], strict=False):
        if letter in _WIDTHS:
            width, variance = width + _WIDTHS[letter], variance + _LETTER_VARIANCE
        elif "\u1160" <= letter <= "\u11ff":
            # The further parts of a Korean syllable share the place of its first.
            continue
        elif unicodedata.east_asian_width(letter) in "WF":
            width += _SYLLABLE if letter < "\u1160" else 1
        else:
            own = _ARABIC.get(letter, (_UNLISTED, _UNLISTED))[following not in _ARABIC]
            width, unsure = width + own, unsure + own
    return width, variance + _UNLISTED_VARIANCE * unsure + (_WORD_SPREAD * width + _UNLISTED_SPREAD * unsure) ** 2


def typewriter_width(word: str) -> float:
    """In a font whose letters are all equally wide."""
    return _TYPED * len(word) - _TYPED_SIDE_SPACE - _TYPED_PUNCTUATION_SPACE * (word[-1:] in ".,:;)'")


def formula_width(latex: str) -> float:
    """A rough guess: fractions and indexes stack their signs."""
    return _FORMULA_SIGN * len(re.sub(r"\\[a-zA-Z]+|\\.", "x", _LATEX_WITHOUT_INK.sub("", latex)))
