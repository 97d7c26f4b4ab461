"""The check that assembling lost and invented nothing. It shares no comparison with the rules that it checks."""

import html
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from ocr_worker.markup.marks import without_marks
from ocr_worker.model.document import Block, Document

# Tags that part words, the signs that stand for some of them in plain text, and the bars of a pipe table.
_BETWEEN_WORDS = re.compile(
    r"</?(?:t[a-z]+|caption|col\w*|br|p|div|[uo]l|li|del|s|su[bp])(?:\s[^<>]*)?/?>|~~|[\^_]|\\?\|", re.IGNORECASE
)
# A cell of the row that aligns a pipe table's columns.
_ALIGNMENT = re.compile(r":?-+:?")
_WITHIN_A_WORD = re.compile(r"</?(?:[biu]|em|strong|span|ins)(?:\s[^<>]*)?/?>", re.IGNORECASE)


def unaccounted_words(document: Document) -> list[str]:
    """The words that the pages have more often, or less often, than the blocks and `left_out` together."""
    texts = Counter(region.text for page in document.pages for region in page.regions)
    texts.subtract(text for block in document.blocks for text in _texts(block))
    texts.subtract(each.text for each in document.left_out)
    # Most regions stand in the document as they were read, and so have just cancelled out.
    on_pages, in_document = _words((+texts).elements()), _words((-texts).elements())
    lost, added = on_pages - in_document, in_document - on_pages
    for word in list(added.elements()):
        for first, second in _halves(word):
            if lost[first] > (first == second) and lost[second] > 0:
                lost.subtract((first, second))
                added[word] -= 1
                break
    has_bars = any("|" in text for text in +texts)
    return [*(word for word in lost.elements() if not (has_bars and _ALIGNMENT.fullmatch(word))), *added.elements()]


def _texts(block: Block) -> Iterator[str]:
    yield from (part.region.text for part in block.captions)
    if table := block.table:
        yield html.escape(table.title, quote=False)
        yield "<td>".join(cell.html for row in (*table.header, *table.body) for cell in row.cells)
    else:
        yield from (part.region.text for part in block.parts)


def _words(texts: Iterable[str]) -> Counter[str]:
    plain = without_marks("\n".join(texts)).replace("\0", "\ufffd")
    # Twice, because the text of a pipe table's cell is escaped once more than the same text in HTML.
    plain = html.unescape(html.unescape(plain))
    return Counter(_BETWEEN_WORDS.sub(" ", _WITHIN_A_WORD.sub("", plain)).split())


def _halves(word: str) -> Iterator[tuple[str, str]]:
    """What it may have been before a page break was mended."""
    for cut in range(1, len(word)):
        yield from ((word[:cut], word[cut:]), (f"{word[:cut]}-", word[cut:]))
