"""How wide a word is expected to be in print."""

import functools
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
# The space before a word's first letter and after its last, a Korean syllable, and a letter that is not listed above.
_SIDE_SPACE, _SYLLABLE, _UNLISTED = 0.08, 0.94, 0.62


@functools.lru_cache(1 << 15)
def word_width(word: str) -> float:
    """In ems."""
    width = 0.0
    letters = [each for each in unicodedata.normalize("NFD", word) if unicodedata.category(each) not in ("Mn", "Cf")]
    for letter, following in zip(letters, [*letters[1:], " "], strict=False):
        if letter in _WIDTHS:
            width += _WIDTHS[letter]
        elif "\u1160" <= letter <= "\u11ff":
            # The further parts of a Korean syllable share the place of its first.
            continue
        elif unicodedata.east_asian_width(letter) in "WF":
            width += _SYLLABLE if letter < "\u1160" else 1
        else:
            width += _ARABIC.get(letter, (_UNLISTED, _UNLISTED))[following not in _ARABIC]
    return max(2 * _SIDE_SPACE, width - _SIDE_SPACE)
