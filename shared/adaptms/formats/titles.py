"""What a column's title says: which quantity it holds, and of which run or channel."""

import re
from collections import Counter
from dataclasses import replace

from adaptms.formats import tmt
from adaptms.formats.grids.grid import Grid
from adaptms.formats.layout import Family
from adaptms.formats.runs import Run, named_run

UNNAMED = "Sample 1"  # a file of one run need not name it
_CHANNEL = r"(?P<channel>1[1-3]\d[NC]?D?)"
# What follows the quantity in Proteome Discoverer: a file, a channel, a sample type, study factors.
_DISCOVERER = re.compile(
    rf"(?=F\d|1[1-3]\d)(?P<file>F\d+)?(?:[\W_]*{_CHANNEL})?(?P<factors>[\W_].*)?"
    rf"|(?P<name>[^:]*?)(?:: ?{_CHANNEL.replace('channel', 'tag')})?"
    r"(?P<rest>(?::|, ?(?=Sample\b|Control\b)).*)?",
    re.IGNORECASE,
)
_SAMPLE_TYPE = re.compile(r"^[\W_]*(?:Sample|Control|Standard)(?![a-z])[\W_]*", re.IGNORECASE)


def families_in(
    grid: Grid, names: list[str], families: tuple[Family, ...]
) -> dict[Family, dict[int, Run]]:
    """The families that these titles are of, best first, each with its runs by position."""
    titles: dict[Family, dict[int, dict[str, str]]] = {family: {} for family in families}
    # "A MaxLFQ Intensity" is not the "Intensity" of a run called "A MaxLFQ".
    longest_first = sorted(families, key=lambda family: -len(family.name))
    for i, title in enumerate(names):
        for family in longest_first:
            if found := family.pattern.fullmatch(title):
                titles[family][i] = _parts(found.groupdict(""))
                break
    return {family: _runs(grid, parts) for family, parts in titles.items() if parts}


def _parts(groups: dict[str, str]) -> dict[str, str]:
    if "name" in groups:
        return {"run": groups["run"] or groups["name"]}
    if "file" not in groups or not (found := _DISCOVERER.fullmatch(groups["file"])):
        return groups
    parts = found.groupdict("")
    return {
        "plex": parts["file"] or parts["name"],
        "channel": parts["channel"] or parts["tag"],
        "factors": parts["factors"] or parts["rest"],
    }


def _runs(grid: Grid, titles: dict[int, dict[str, str]]) -> dict[int, Run]:
    # Beside columns that name their run or plex, one that does not is their total.
    titles = {i: p for i, p in titles.items() if p.get("run") or p.get("plex")} or titles
    numbers = sorted({int(parts["number"]) for parts in titles.values() if "number" in parts})
    tags = dict(zip(numbers, tmt.kit(len(numbers)), strict=False))
    runs = {}
    for i, parts in titles.items():
        plex = parts.get("plex", "")
        if number := parts.get("number"):
            channel = tags.get(int(number), number)
            runs[i] = Run(f"{number} {plex}".strip(), True, plex, channel, number)
        elif channel := parts.get("channel", "").upper():
            runs[i] = Run(f"{plex} {channel}".strip(), True, plex, channel)
        elif "node" in parts:
            runs[i] = Run(parts["node"], True)
        elif "assay" in parts:
            name = f"assay[{parts['assay']}]"
            runs[i] = grid.runs.get(name, Run(name, True))
        else:
            runs[i] = named_run(plex or parts.get("run") or UNNAMED)
    words = {i: _pool_word(titles[i].get("factors", "")) for i, r in runs.items() if r.channel}
    return with_references(runs, words)


def _pool_word(factors: str) -> str:
    parts = re.split(r"[,:]", _SAMPLE_TYPE.sub("", factors))
    return next((part.strip() for part in parts if tmt.is_pool(part)), "")


def with_references(runs: dict[int, Run], words: dict[int, str]) -> dict[int, Run]:
    """Mark the channels that are called pools, unless so many are that it is a group's name."""
    claims = Counter(runs[i].plex for i, word in words.items() if word)
    for i, word in words.items():
        # Healthy people are called a reference too.
        if word and claims[runs[i].plex] <= (1 if word.casefold() == "reference" else 2):
            runs[i] = replace(runs[i], is_reference=True)
    return runs


def channel_runs(titles: dict[int, str], one_plex: bool) -> tuple[dict[int, Run], list[str]]:
    """TMT channels under their samples' names, and the titles of those that are left out."""
    runs = {i: named_run(title) for i, title in titles.items()}
    uses = Counter(run.name for run in runs.values())
    pools = {i: run.name for i, run in runs.items() if tmt.is_pool(run.name)}
    unused = [
        i
        for i, run in runs.items()
        if tmt.is_unused(run.name) or (uses[run.name] > 1 and not (one_plex and i in pools))
    ]
    if one_plex:
        tags = tmt.kit(len(runs))
        for n, (i, run) in enumerate(runs.items()):
            named = tmt.split_channel(run.name)
            channel = named[1] if named else tags[n] if tags else str(n + 1)
            name = run.name if uses[run.name] == 1 else f"{run.name} {channel}"
            runs[i] = replace(run, name=name, channel=channel, number=str(n + 1))
        runs = with_references(runs, pools)
    return {i: run for i, run in runs.items() if i not in unused}, [titles[i] for i in unused]
