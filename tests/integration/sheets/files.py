"""Small made-up files, and what a hub holds of them."""

from pathlib import Path

from adaptms_services.answers.samples import StoredSample
from adaptms_services.connecting import connect


def write(name, *rows):
    """Cells are parted by `|`."""
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(row.replace("|", "\t") + "\n" for row in rows), "utf-8")
    return path


def table(name, first, titles, seed=0):
    rows = (
        "|".join([f"P3{p:04}", *(str(10_000 * p * (i + 1) + seed) for i in range(len(titles)))])
        for p in range(1, 31)
    )
    return write(name, "|".join([first, *titles]), *rows)


def matrix(name, *runs, seed=0):
    return table(name, "protein", runs, seed)


def maxquant(name="proteinGroups.txt", plexes=("mixA",), first=1):
    numbers = range(first, first + 6)
    titles = [f"Reporter intensity corrected {n} {plex}" for plex in plexes for n in numbers]
    return table(name, "Protein IDs", titles)


def discoverer(name="Proteins.txt", seed=0):
    titles = [f"Abundance: F1: {tag}, Sample" for tag in ("126", "127N", "127C")]
    return table(name, "Accession", titles, seed)


def stored(home, column=None):
    """Each measured sample's metadata, or one column of it."""
    with connect(home) as client:
        found = {s.sample_id: s.metadata for s in client.pages("/api/samples", StoredSample, 1000)}
    return {name: about.get(column) for name, about in found.items()} if column else found
