"""Lists of samples, against the filters told plainly, while the store changes."""

import math
import random

import pytest

from adaptms.domain.errors import InputError
from adaptms.domain.names import category
from adaptms.domain.result import rank_of
from adaptms_services.answers.browsing import Filters
from adaptms_services.hub import Hub
from tests.integration.control.conftest import edit, patients
from tests.integration.hub.steps import add, label

NOTES = ["Straße 1", "STRASSE  1", "1.0", "1", "50%_'", "a\tb", None]


def plainly(hub, filters):
    found = []
    for row in hub.browsing.rows(reversed(hub.samples.ids())):
        said, result = [row.sample_id, *row.metadata.values()], row.results.get("disease")
        if (
            all(any(w in text.casefold() for text in said) for w in filters.q.casefold().split())
            and category(row.metadata.get(filters.column, "")) == category(filters.value)
            and (result or not (filters.task or filters.status))
            and (not filters.status or result.status == filters.status)
        ):
            rank = result and rank_of(result.probabilities, result.estimate)
            sign = {"": 0, "highest": -1, "lowest": 1}[filters.sort]
            found.append((math.inf if sign and rank is None else sign * (rank or 0), row.sample_id))
    return [name for _, name in sorted(found, key=lambda pair: pair[0])]


def check(hub, rng):
    sizes = set()
    for _ in range(12):
        column = rng.choice(["", "", "note"])
        filters = Filters(
            q=rng.choice(["", "", "strasse", "NORTH case", "sim-00004", "%_'", "_"]),
            column=column,
            value=(column and rng.choice(NOTES)) or "",
            task=rng.choice(["", "disease"]),
            status=rng.choice(["", "", "called", "no_call"]),
            sort=rng.choice(["", "highest", "lowest"]),
        )
        expected, page = plainly(hub, filters), hub.browsing.search(filters, 2, 20)
        assert hub.browsing.matching(filters) == expected, filters
        assert (page.matching, page.number) == (len(expected), 1 + (len(expected) > 20))
        assert [row.sample_id for row in page.rows] == expected[20 * page.number - 20 :][:20]
        sizes.add(len(expected))
    assert len(sizes) > 1


def test_a_list_follows_labels_results_releases_an_erasure_and_a_restart(home, lab):
    rng = random.Random(0)
    with Hub(home) as hub:
        check(hub, rng)
        add(hub, [lab.fail(lab.draw(1, labelled=False)[0])])
        first, second, *_ = patients(hub, lab)
        for _ in range(3):
            for name in rng.sample(hub.samples.ids(), 12):
                label(hub, name, note=rng.choice(NOTES))
            check(hub, rng)
        edit(hub, release="manual")
        hub.releases.release([hub.browsing.latest("disease", first.id)[0].result_id], "", "ana")
        edit(hub, {"label": "inverted"})  # the released result stands
        check(hub, rng)
        hub.audit.withdraw([second.id], [], "asked", "ana", erase=True)
        check(hub, rng)
    with Hub(home) as hub:
        add(hub, lab.draw(1))  # and not scored
        check(hub, rng)
        with pytest.raises(InputError, match="at most 100 words"):
            hub.browsing.matching(Filters(q=" ".join(map(str, range(101)))))
