"""The ledger outlives the code: what each kind stores is pinned here, by version."""

import json
from pathlib import Path

import pytest

from adaptms.domain.events import Kind, class_of, read_event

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
