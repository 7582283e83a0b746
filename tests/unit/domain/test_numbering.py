import numpy as np

from adaptms.domain import fingerprint
from adaptms.domain.sample import Measurement
from adaptms.method.proteins import Catalogue
from adaptms.store.vocabulary import Vocabulary, unpack


def test_a_stored_run_gives_the_answers_of_a_plain_one_as_vocabularies_grow():
    rng = np.random.default_rng(0)
    names = [f"P{i}" for i in range(300)] + [f"P{i};Q{i}" for i in range(300, 400)]
    catalogue, stores = Catalogue([f"P{i}" for i in range(0, 400, 3)]), [Vocabulary(), Vocabulary()]
    for count in [0, *rng.integers(1, 200, 40)]:
        own = rng.choice(names, count, replace=False).tolist()
        run, vocabulary = Measurement.of(own, rng.lognormal(9, 2, count)), stores[rng.integers(2)]
        if new := vocabulary.missing([run], []):
            vocabulary.extend(new)
        stored = vocabulary.measurement(*unpack(vocabulary.encode(run)), run.quantity)
        logs = np.log10(run.values)
        assert stored.proteins == run.proteins
        assert fingerprint.of(stored) == fingerprint.fingerprint(run.proteins, logs)
        np.testing.assert_equal(catalogue.locate(stored), catalogue.lay_out(run.proteins, logs))
