import numpy as np
import pytest

from adaptms.domain.outcome import Quality
from adaptms.domain.task import Task
from adaptms.monitoring.observations import Observation


@pytest.fixture
def task():
    return Task(name="t", label="diagnosis", classes=("control", "case"))


@pytest.fixture
def observe():
    """Makes `n` simulated observations of a steady instrument, whose classes lie `gap` apart."""
    rng = np.random.default_rng(0)

    def make(n, *, gap=2.0, cases=0.5, depth=1500, missing=0.05, shift=0.0, model="m", **metadata):
        made = []
        for case in rng.random(n) < cases:
            p = float(1 / (1 + np.exp(-rng.normal(gap * (case - 0.5)))))
            name = f"S{rng.integers(10**12)}"
            quality = Quality(
                depth=int(rng.normal(depth, 70)),
                missing=abs(rng.normal(missing, 0.03)),
                shift=rng.normal(shift, 0.06),
            )
            about = {"diagnosis": "case" if case else "control"} | metadata
            status = "called" if abs(p - 0.5) > 0.2 else "uncertain"
            given = {"control": 1 - p, "case": p}
            made.append(
                Observation(
                    name, name, model, "2025-03-01T10:00:00Z", status, given, quality, about
                )
            )
        return made

    return make
