"""The model in use is also kept whole, in a file that nothing depends on."""

import pytest

from adaptms.store.shelf import FOLDER
from adaptms_services.hub import Hub
from tests.integration.hub.steps import add, refresh, results


def at_hand(home):
    return [file.name for file in (home / FOLDER).iterdir()]


def in_use(hub):
    return hub.tasks.record("disease").model.model_id


def test_only_the_model_in_use_is_kept_and_none_that_held_an_erased_sample(
    hub, home, lab, reference
):
    assert at_hand(home) == [first := in_use(hub)]
    add(hub, lab.draw(4))
    refresh(hub)
    assert at_hand(home) == [second := in_use(hub)] != [first]
    hub.audit.withdraw([reference[0].id], [], "asked", "tester", erase=True)
    assert second not in at_hand(home)


@pytest.mark.parametrize("damage", [None, lambda b: b[:-99], lambda b: b.replace(b"ase", b"ASE")])
def test_it_spares_reading_the_reference_unless_it_is_damaged(
    hub, home, lab, reference, damage, monkeypatch
):
    file = home / FOLDER / in_use(hub)
    hub.close()
    whole = file.read_bytes()
    file.write_bytes(damage(whole) if damage else whole)
    with Hub(home) as again:
        models, rebuilt = again._store.tasks.model_bytes, []
        rebuild = models.whole
        monkeypatch.setattr(models, "whole", lambda stored: rebuilt.append(1) or rebuild(stored))
        add(again, [sample := lab.draw(1, labelled=False)[0]])
        assert results(again, sample.id)[0]["probabilities"]
        assert (len(rebuilt), file.read_bytes()) == (bool(damage), whole)
        assert again.audit.verify().ok and len(rebuilt) == bool(damage) + 1  # from the ledger
