"""Names for the columns and sheets of extracted data, so that no value takes another's place."""

import itertools
from collections.abc import Iterable

# The keys that lead to a value.
Keys = tuple[str, ...]


def column_names(all_keys: Iterable[Keys], unnamed: str, taken: Iterable[str] = ()) -> dict[Keys, str]:
    """Keys are joined with dots. Where two would get one name, the one whose own key has the dot is put in backticks.

    So is a field with the name of one of our own columns, which are `taken`. `unnamed` is for data that has no key.
    """
    wanted, used, names = list(dict.fromkeys(all_keys)), set(taken), {}
    for keys in sorted(wanted, key=len, reverse=True):
        quoted = ".".join(f"`{key}`" if "." in key or len(keys) == 1 else key for key in keys)
        choices = itertools.chain([".".join(keys) or unnamed, quoted], (f"{quoted} {n}" for n in itertools.count(2)))
        names[keys] = name = next(each for each in choices if each and each not in used)
        used.add(name)
    return {keys: names[keys] for keys in wanted}
