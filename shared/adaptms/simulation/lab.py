"""A simulated clinical lab. The same seed and the same calls give the same samples."""

from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import count

import numpy as np

from adaptms.domain.errors import InputError
from adaptms.domain.sample import Measurement, Sample, SampleEvent
from adaptms.domain.source import Source
from adaptms.domain.task import Task
from adaptms.domain.types import Floats
from adaptms.monitoring.contamination import PANELS
from adaptms.simulation import subjects
from adaptms.simulation.proteome import Proteome
from adaptms.simulation.subjects import LABELS, Subject

_OPENED = datetime(2024, 1, 1, 8, tzinfo=UTC)
_BETWEEN_RUNS = timedelta(hours=1)
_INJECTION_NOISE = 0.25  # of a protein's spread between people; another visit has 0.55
_RED_CELLS = dict(
    zip(PANELS["haemolysis"].values(), (0.4, 0.45, 0.06, 0.04, 0.04, 0.01), strict=True)
)


class Lab:
    """Draws samples from one made-up population.

    Args:
        effect: Scales every disease signal; at 0 the proteins show none.
        missing: The share of values below the detection limit.
        confounding: Scales how much older cases are; age moves proteins of its own.
        site_shift: Scales the differences between sites.
        sites: Site -> its share of cases. Unset: north, south and west, each with half.

    Set `wear`, from 0 to 1, to have the instrument degrade: at 1 it loses 80% of the signal.
    """

    def __init__(
        self,
        seed: int = 0,
        proteins: int = 2000,
        *,
        effect: float = 1.0,
        missing: float = 0.2,
        confounding: float = 1.0,
        site_shift: float = 1.0,
        sites: Mapping[str, float] | None = None,
    ) -> None:
        self.sites = dict(sites or {"north": 0.5, "south": 0.5, "west": 0.5})
        if seed < 0 or proteins < 1 or not 0 <= missing < 1:
            raise InputError("a lab needs seed >= 0, proteins >= 1 and 0 <= missing < 1")
        self._proteome = Proteome(seed, proteins, effect, missing)
        self.genes = self._proteome.genes  # protein -> gene names
        self.markers = self._proteome.markers  # "disease", "age", ... -> the proteins it moves
        self._confounding, self._site_shift = confounding, site_shift
        self._rng = np.random.default_rng([seed, 3])
        self._shifts: dict[str, Floats] = {}
        self._subjects: dict[str, Subject] = {}
        self._runs, self._cases = count(1), count()
        self.wear = 0.0
        # Their own stream, so that a seed gives the same patients with controls and without.
        self._bench, self._controls = np.random.default_rng([seed, 6]), count(1)

    def tasks(self) -> list[Task]:
        """`disease`, `stage` (multiclass), `subtype` (after `disease`), `progression`."""
        return subjects.tasks()

    def draw(
        self,
        n: int,
        site: str | None = None,
        *,
        visits: int = 1,
        case_share: float | None = None,
        labelled: bool = True,
    ) -> list[Sample]:
        """`n` samples of new subjects, who each come `visits` times.

        Without a `site` they come from all of the lab's sites; any other name is a new site.
        The share of cases is the site's or `case_share`, as nearly as `n` allows.
        """
        names = [site] if site else self._rng.permutation(list(self.sites)).tolist()
        plan: list[tuple[str, bool]] = []
        owed = self._rng.random()  # carried from one subject to the next, so the mix is exact
        for name in sorted(names[i % len(names)] for i in range(-(-n // visits))):
            share = self.sites.get(name, 0.5) if case_share is None else case_share
            if not 0 <= share <= 1:
                raise InputError(f"the share of cases at {name} must be 0 to 1, not {share}")
            case, owed = divmod(owed + share, 1)
            plan.append((name, bool(case)))
        people = [self._enrol(*plan[i]) for i in self._rng.permutation(len(plan))]
        return [self._run(people[i % len(people)], labelled) for i in range(n)]

    def revisit(self, sample: Sample, site: str | None = None, *, labelled: bool = True) -> Sample:
        """Another run of the same subject; at another `site`, a bridging sample."""
        return self._run(sample.subject, labelled, site)

    def pool(self, site: str | None = None, material: str = "pool") -> Sample:
        """One injection of a QC pool. Only its name says what it is."""
        name = f"QC_{material}_{next(self._controls):04d}"
        levels = self._as_seen(self._proteome.of_pool(material), site or next(iter(self.sites)))
        measured = self._proteome.measure(levels, self._bench, _INJECTION_NOISE)
        about = {"site": site} if site else {}
        about |= {"qc_material": material} if material != "pool" else {}
        return Sample(name, name, measured, about)

    def blank(self, after: Sample, carry_over: float = 0.002) -> Sample:
        """A blank, with this share of the strongest proteins of the run before it."""
        name, before = f"Blank_{next(self._controls):04d}", after.measurement
        values = np.ceil(before.values * carry_over)
        seen = (values > 10**self._proteome.detection_limit) | (values == values.max())
        about = {key: value for key, value in after.metadata.items() if key == "site"}
        return Sample(name, name, Measurement.of(before.proteins, values * seen), about)

    def reinject(self, sample: Sample, name: str | None = None) -> Sample:
        """The same specimen again, under the same id or another."""
        before = sample.measurement
        noise = self._bench.normal(self._bench.normal(0, 0.05), 0.04, len(before.values))
        seen = self._bench.random(len(noise)) > 0.02
        again = Measurement.of(before.proteins, np.ceil(before.values * 10**noise) * seen)
        return replace(sample, id=name or sample.id, measurement=again)

    def fail(self, sample: Sample, share: float = 0.1) -> Sample:
        """A failed injection of it: only this share of its proteins, the strongest."""
        run = self.reinject(sample).measurement
        seen = run.values >= np.quantile(run.values, 1 - share)
        return replace(sample, measurement=Measurement.of(run.proteins, run.values * seen))

    def haemolyse(self, sample: Sample, share: float = 0.2) -> Sample:
        """With red cells' proteins added, at about this share of its signal."""
        run = sample.measurement
        amounts = share * run.values.sum() * 10 ** self._bench.normal(0, 0.05, len(_RED_CELLS))
        found = dict(zip(run.proteins, run.values.tolist(), strict=True))
        for (protein, part), amount in zip(_RED_CELLS.items(), amounts, strict=True):
            found[protein] = found.get(protein, 0) + np.ceil(part * amount)
        bloody = Measurement.of(list(found), np.array(list(found.values())))
        return replace(sample, measurement=bloody)

    def arrivals(
        self, n: int | None = None, *, label_delay: int = 10, returning: float = 0.15
    ) -> Iterator[SampleEvent]:
        """`n` runs (unset: without end), each followed `label_delay` runs later by its labels.

        A `returning` share of the runs are repeat visits. The last labels come at the end.
        """
        waiting: deque[SampleEvent] = deque()
        earlier: deque[Sample] = deque(maxlen=100)
        for _ in count() if n is None else range(n):
            if earlier and self._rng.random() < returning:
                sample = self.revisit(earlier[self._rng.integers(len(earlier))])
            else:
                [sample] = self.draw(1)
                earlier.append(sample)
            known = {k: v for k, v in sample.metadata.items() if k not in LABELS}
            labels = {k: v for k, v in sample.metadata.items() if k in LABELS}
            source = Source(name="simulated lab", format="simulated")
            yield SampleEvent(sample.id, sample.measurement, known, source, self.genes)
            waiting.append(SampleEvent(sample.id, metadata=labels))
            if len(waiting) > label_delay:
                yield waiting.popleft()
        yield from waiting

    def _enrol(self, site: str, case: bool) -> str:
        number = len(self._subjects) + 1
        kind = next(self._cases) if case else None
        name = f"SUBJ-{number:05d}"
        self._subjects[name] = subjects.enrol(number, site, kind, self._confounding, self._rng)
        return name

    def _as_seen(self, levels: Floats, site: str) -> Floats:
        if site not in self._shifts:
            self._shifts[site] = self._site_shift * self._proteome.of_site(site)
        levels = levels + self._shifts[site]
        return self._proteome.worn(levels, self.wear) if self.wear else levels

    def _run(self, name: str, labelled: bool, site: str | None = None) -> Sample:
        subject, run = self._subjects[name], next(self._runs)
        site = site or subject.site
        levels = self._as_seen(self._proteome.of_subject(subject.number, subject.traits), site)
        metadata = {
            "subject": name,
            "site": site,
            "collected_at": (_OPENED + run * _BETWEEN_RUNS).isoformat(),
            **subject.covariates,
            **(subject.labels if labelled else {}),
        }
        return Sample(f"SIM-{run:06d}", name, self._proteome.measure(levels, self._rng), metadata)
