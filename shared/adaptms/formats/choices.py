"""The columns that a user chooses, and how a question spells the options that choose them."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import translate
from functools import lru_cache
from itertools import takewhile

from adaptms.domain.errors import InputError
from adaptms.formats.layout import Columns
from adaptms.formats.options import ReadOptions

# A shell would act on these between quotation marks, or a form's list be split at them.
_AWKWARD = re.compile(r'[,;="$`!\\*]')


@lru_cache(maxsize=64)
def _pattern(wildcards: tuple[str, ...]) -> re.Pattern[str]:
    # Brackets are common in titles, and mean only themselves.
    forms = (translate(text.strip().replace("[", "[[]")) for text in wildcards)
    return re.compile("|".join(forms) or "(?!)", re.IGNORECASE)


def matches(wildcards: tuple[str, ...], *names: str) -> bool:
    return any(map(_pattern(wildcards).fullmatch, names))


def is_chosen(options: ReadOptions, *names: str) -> bool:
    """Whether the column or run that goes by these names is to be read."""
    selected = not options.select or matches(options.select, *names)
    return selected and not (options.ignore and matches(options.ignore, *names))


def is_named(options: ReadOptions, title: str) -> bool:
    """Whether the user has chosen this very column, which settles that it holds quantities."""
    return bool(options.select) and matches(tuple(s for s in options.select if "*" not in s), title)


def none_chosen(names: Iterable[str]) -> InputError:
    return InputError(f"--select and --ignore leave nothing to read. It has {quoted(names)}.")


def named_column(columns: Columns, title: str, flag: str) -> int:
    found = (i for i, name in enumerate(columns.titles) if matches((title,), name))
    index = next(found, columns.find([title]))
    if index is None:
        raise InputError(f'{flag}: no column "{title}"; found {quoted(columns.titles, 20)}.')
    return index


def quoted(titles: Iterable[str], most: int = 8) -> str:
    """Titles for a message."""
    named = [title for title in titles if title]
    more = f" and {len(named) - most} more" if len(named) > most else ""
    return ", ".join(f'"{title[:60]}"' for title in named[:most]) + more


def spelt(flag: str, titles: Iterable[str]) -> str:
    """The option that names these titles, ready to be pasted."""
    return " ".join(f'{flag} "{_AWKWARD.sub("?", title)}"' for title in titles)


def _shared_start(texts: Sequence[str]) -> str:
    columns = takewhile(lambda letters: len(set(letters)) == 1, zip(*texts, strict=False))
    return "".join(letters[0] for letters in columns)


def wildcard(titles: Sequence[str], others: Iterable[str]) -> str | None:
    """Whole words around a `*` that match these titles and none of the others, if there are."""
    start = re.sub(r"[^\W_]+$", "", _shared_start(titles))
    end = re.sub(
        r"^[^\W_]+", "", _shared_start([title[len(start) :][::-1] for title in titles])[::-1]
    )
    form = f"{_AWKWARD.sub('?', start)}*{_AWKWARD.sub('?', end)}"
    return None if len(titles) < 2 or form == "*" or matches((form,), *others) else form


def leaving_out(titles: Sequence[str], kept: Sequence[str]) -> str:
    """The shortest --ignore for these titles."""
    form = wildcard(titles, kept)
    return f'--ignore "{form}"' if form else spelt("--ignore", titles[:40])
