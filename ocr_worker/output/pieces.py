"""Cutting what is too large for one stream chunk into pieces, and joining a page's pieces again."""

from collections.abc import Iterable, Iterator

from ocr_worker.wire import Json, encode

_REGION_TEXTS = ("content", "text")


def slices(text: str, room: int) -> Iterator[str]:
    """Each takes at most `room` bytes as JSON, which needs up to six for a character."""
    step = max(1, room // 6)
    return (text[start : start + step] for start in range(0, len(text), step))


def split_list(key: str, items: list[Json], room: int) -> list[Json]:
    """Chunks with as many items as fit. An item that is too large alone goes as pieces of its JSON."""
    chunks: list[Json] = []
    left = 0
    for item in items:
        data = encode(item)
        if len(data) > room:
            pieces = list(slices(data.decode(), room))
            chunks += [
                {"type": key, key: [], "json": piece, "part": part, "parts": len(pieces)}
                for part, piece in enumerate(pieces, 1)
            ]
            left = 0
            continue
        if len(data) > left:
            chunks.append({"type": key, key: []})
            left = room
        chunks[-1][key].append(item)
        left -= len(data) + len(", ")
    return chunks


def split_text(chunk: Json, key: str, room: int) -> list[Json]:
    """For a chunk that has a data URL under `key`."""
    starts = range(0, len(chunk[key]), room)
    return [
        chunk | {key: chunk[key][start : start + room], "part": part, "parts": len(starts)}
        for part, start in enumerate(starts, 1)
    ]


def split_page(page: Json, room: int) -> list[Json]:
    if len(encode(page)) <= room:
        return [page]
    empty = page | {"markdown": "", "layout": [], "images": {}, "warnings": []}
    room -= len(encode(empty)) + 100
    fragments: list[Json] = [{"markdown": text} for text in slices(page["markdown"], room // 2)]
    for region in page["layout"]:
        keys = [key for key in _REGION_TEXTS if region.get(key)]
        bare = region | dict.fromkeys(keys, "") | ({"words": []} if "words" in region else {})
        entries = [bare | {key: text} for key in keys for text in slices(region[key], room // 2)]
        entries += [bare | {"words": group} for group in _groups(region.get("words", []), room // 2)]
        fragments += [{"layout": [entry]} for entry in entries or [region]]
    for name, image in page["images"].items():
        fragments += [{"images": {name: text}} for text in slices(image, room // 2)]
    fragments += [{"warnings": [warning]} for warning in page["warnings"]]
    groups = _groups(fragments, room)
    return [
        join_pieces(empty | fragment for fragment in group) | {"part": part, "parts": len(groups)}
        for part, group in enumerate(groups, 1)
    ]


def _groups(items: list[Json], room: int) -> list[list[Json]]:
    """As many in each as fit."""
    groups: list[list[Json]] = []
    left = 0
    for item in items:
        size = len(encode(item)) + len(", ")
        if size > left:
            groups.append([])
            left = room
        groups[-1].append(item)
        left -= size
    return groups


def join_pieces(pieces: Iterable[Json]) -> Json:
    """These append: the Markdown, an image of the same name, and the text and words of a region of the same index."""
    page: Json = {"markdown": "", "layout": [], "images": {}, "warnings": []}
    for piece in pieces:
        page = {key: value for key, value in piece.items() if key not in ("part", "parts")} | page
        page["markdown"] += piece["markdown"]
        page["warnings"] += piece["warnings"]
        for name, text in piece["images"].items():
            page["images"][name] = page["images"].get(name, "") + text
        for region in piece["layout"]:
            if page["layout"] and page["layout"][-1]["index"] == region["index"]:
                for key in filter(region.get, (*_REGION_TEXTS, "words")):
                    page["layout"][-1][key] = page["layout"][-1][key] + region[key]
            else:
                page["layout"].append(dict(region))
    return page
