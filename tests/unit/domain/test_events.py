"""The ledger outlives the code: what each kind stores is pinned here, by version."""

import json
from pathlib import Path

import pytest

from adaptms.domain.events import Described, Kind, Measured, class_of, read_event
from adaptms.domain.kept import Description, Revision

STORED = json.loads(Path(__file__).with_name("stored_names.json").read_text())
HEADER = {"seq", "at", "actor", "kind", "sample_id", "task_name"}


@pytest.mark.parametrize("kind", Kind)
def test_a_stored_name_is_never_dropped_without_a_new_version(kind):
    cls = class_of(kind)
    names = {field.alias or name for name, field in cls.model_fields.items()} - HEADER
    assert sorted(names) == STORED[kind][str(cls.stored_version)]


def test_an_older_version_is_upgraded_and_a_later_one_refused():
    header = 7, "2026-01-01T00:00:00", "ana", "rolled_back", None, "disease"
    body = {"model_id": "new", "reason": "doubt", "evidence": {"asked_for": "old"}}
    event = read_event(json.dumps(body), *header)
    assert (event.asked_for, event.actor, event.task_name) == ("old", "ana", "disease")
    assert read_event(event.body(), *header) == event
    with pytest.raises(ValueError, match="later adaptms"):
        read_event(json.dumps(body | {"v": 99}), *header)


def test_what_a_store_keeps_of_an_entry_is_all_that_it_says():
    header = {"seq": 7, "at": "2026-01-01T00:00:00", "actor": "ana", "sample_id": "S-1"}
    measured = Measured(
        **header, revision=2, hash="ab", quantity="lfq", depth=3, basis="file", fingerprint="AA",
        source={"name": "a.tsv", "library": "v2"}, stream_place="1-1/00",
    )  # fmt: skip
    described = Described(
        **header, metadata={"age": "71"}, sheet={"name": "s.csv", "sha256": "cd"}, dropped=True,
        stream_place="1-2/00",
    )  # fmt: skip
    for event, cls in ((measured, Revision), (described, Description)):
        kept = cls.read(**header, body=event.body())
        said = {k: v for k, v in event if k not in ("kind", "task_name", "salt")}
        assert {name: getattr(kept, name) for name in said} == said
        with pytest.raises(ValueError, match="later adaptms"):
            cls.read(**header, body=event.body()[:-1] + ',"v":2}')
