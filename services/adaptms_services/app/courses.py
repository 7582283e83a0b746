"""A subject's course: visits in order of time, under one model, each against the first."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from adaptms.domain.change_over_time import FEWEST_REPEATS, ChangeFromBaseline, RepeatSpread
from adaptms.domain.errors import InputError
from adaptms.domain.events import Activation
from adaptms.domain.names import category, fold
from adaptms.domain.records import ModelRecord, Snapshot, TaskRecord
from adaptms.domain.result import Result
from adaptms.domain.rules.due import exclusion
from adaptms.domain.task import Task
from adaptms.domain.visits import DATE_COLUMN, moment, time_columns, times_of
from adaptms.monitoring.repeatability import change_between, score_of
from adaptms.store.store import Store
from adaptms_services.answers.courses import (
    Course,
    IssuedVisit,
    PreviewedVisit,
    SubjectHistory,
    VisitRun,
)
from adaptms_services.answers.results import Preview
from adaptms_services.app.previews import Previews, calibration_under
from adaptms_services.app.repeats import Repeats, hold_on
from adaptms_services.app.states import stated


@dataclass(frozen=True)
class _Asked:
    column: str  # of the times
    as_of: str | None
    by_version: bool


@dataclass(frozen=True)
class _Specimen:
    day: float | None
    runs: list[tuple[Snapshot, VisitRun]]

    @property
    def counted(self) -> list[tuple[Snapshot, VisitRun]]:
        return [(sample, run) for sample, run in self.runs if not run.left_out]

    @property
    def scores(self) -> list[float]:
        return [run.score for _, run in self.counted if run.score is not None]


class Courses:
    def __init__(self, store: Store, previews: Previews) -> None:
        self._store, self._previews, self._repeats = store, previews, Repeats(store, previews)

    def subject(
        self,
        subject: str,
        task: str | None = None,
        version: str | None = None,
        as_of: str | None = None,
        day_column: str | None = None,
    ) -> SubjectHistory:
        """One subject across visits, each task under the model in use, or in use `as_of`.

        A run that this model never scored is scored now, and is not `issued`; not so `as_of`,
        which shows only what had been reported. Visits go by date, or by `day_column`.
        """
        store, last_seq = self._store, self._store.history.seq_as_of(as_of)
        samples = self._samples_as_of(subject, last_seq) if as_of else []
        if not samples:
            present = map(store.samples.get, store.samples.find_subject(subject))
            samples = [] if as_of else list(filter(None, present))
        column = fold(day_column or "") or DATE_COLUMN
        described = [sample.metadata for sample in samples]
        if day_column and samples and not any(column in about for about in described):
            raise InputError(
                f'no run of "{subject}" has a "{day_column}"; columns that could order the '
                f"visits: {', '.join(time_columns(described)) or 'none'}"
            )
        names = [sample.sample_id for sample in samples]
        results = defaultdict(list)
        seqs = store.results.seqs(names, task, superseded=True, as_of=as_of)
        shown = [
            (record, model)
            for record in ([store.tasks.find(task)] if task else store.tasks)
            if (model := record.find_model(version) if version else _in_use(record, last_seq))
        ]
        # Each model whose details are derived has to be loaded: only those that can be shown.
        issued = {found.seq: found.parsed() for found in stated(store, seqs, as_of, details=False)}
        model_ids = {model.model_id for _, model in shown}
        wanted = {*{(r.task, r.sample_id): r.seq for r in issued.values()}.values()}
        wanted.update(r.seq for r in issued.values() if r.model_id in model_ids or r.released_by)
        issued |= {found.seq: found.parsed() for found in stated(store, wanted, as_of)}
        for result in issued.values():
            results[result.task, result.sample_id].append(result)
        asked = _Asked(column, as_of, bool(version))
        courses = [self._course(record, model, samples, results, asked) for record, model in shown]
        named = column if day_column else None
        return SubjectHistory(subject=subject, samples=names, tasks=courses, day_column=named)

    def _samples_as_of(self, subject: str, seq: int) -> list[Snapshot]:
        samples, found = self._store.samples, []
        for name, about in samples.as_of(seq).items():
            if category(about.get("subject", "")) == category(subject) and (
                now := samples.get(name)
            ):
                then = [m for m in samples.revisions(now) if m.seq <= seq]
                found.append(replace(now, measurement=then[-1], metadata=about))
        return sorted(found, key=lambda sample: sample.metadata.get(DATE_COLUMN, ""))

    def _course(
        self,
        record: TaskRecord,
        model: ModelRecord,
        samples: list[Snapshot],
        results: Mapping[tuple[str, str], list[Result]],
        asked: _Asked,
    ) -> Course:
        runs = self._runs(record, model, samples, results, asked)
        times = times_of([sample.metadata for sample, _ in runs], asked.column)
        specimens = self._specimens(runs, times.days)
        placed = [one for one in specimens if one.day is not None and one.scores]
        baseline = placed[0] if placed and placed[0].day != placed[-1].day else None
        spread = doubt = None
        if model.summary.at_chance:
            doubt = "the model is at chance"
        elif asked.as_of:
            doubt = "repeats are not looked up for a past date"
        elif baseline and self._store.tasks.uses_withdrawn(model):
            doubt = "the model holds a withdrawn sample, and scores no repeats"
        elif baseline:
            spread = self._repeats.spread(record, model, baseline.counted[0][0])
        start = specimens[0].day if times.are_dates else None
        visits: list[IssuedVisit | PreviewedVisit] = []
        for one in specimens:
            sample, first = (one.counted or one.runs)[0]
            about = {
                "collected_at": sample.metadata.get(DATE_COLUMN),
                "label": sample.metadata.get(model.task.label),
                "time": sample.metadata.get(asked.column),
                "day": None if one.day is None else one.day - (start or 0),
                "runs": [run for _, run in one.runs],
                "score": fmean(one.scores) if one.scores else None,
                "is_baseline": one is baseline,
                "change": baseline and _change(baseline, one, spread, doubt),
            }
            # A released result stands in for any other, unless a version is asked for.
            is_signed = first.reported and first.reported.released_by and not asked.by_version
            shown = first.reported if is_signed or not first.compared else first.compared
            assert shown is not None
            kind = IssuedVisit if isinstance(shown, Result) else PreviewedVisit
            visits.append(kind.extending(shown, **about))
        return Course(
            task=record.name,
            classes=model.task.classes,
            model_id=model.model_id,
            model_version=model.version,
            scale=_scale(model.task),
            first_date=None if start is None else moment(start),
            visits=visits,
            repeats=spread,
            notes=_notes(specimens, baseline, spread, asked.column),
        )

    def _runs(
        self,
        record: TaskRecord,
        model: ModelRecord,
        samples: list[Snapshot],
        results: Mapping[tuple[str, str], list[Result]],
        asked: _Asked,
    ) -> list[tuple[Snapshot, VisitRun]]:
        """Those that the task has anything to say of."""
        store, task = self._store, model.task
        compared: dict[str, Result | Preview] = {
            sample.sample_id: result
            for sample in samples
            for result in results.get((record.name, sample.sample_id), ())
            if result.model_id == model.model_id
            and result.provenance.measurement.seq == sample.measurement.seq
            and (
                asked.as_of
                or result.provenance.calibration_id == calibration_under(record, model, sample)
            )
        }
        if not (asked.as_of or store.tasks.uses_withdrawn(model)):
            unscored = [
                sample
                for sample in samples
                if sample.sample_id not in compared
                and not exclusion(
                    task, sample, store.results.reported(task, sample.sample_id, 0).parent
                )
            ]
            compared |= {
                one.sample_id: one for one in self._previews.under(record, model, unscored)
            }
        runs = []
        for sample in samples:
            own, now = results.get((record.name, sample.sample_id)), compared.get(sample.sample_id)
            reported = next((r for r in own if r.released_by), own[-1]) if own else None
            score = score_of(now) if now else None
            left_out = None if asked.as_of else hold_on(store, sample)
            if isinstance(now, Result) and now.state == "on_hold":
                left_out = left_out or "on hold"
            if score is None:
                left_out = left_out or ("no call" if now else "not scored by this version")
            if now or reported:
                run = VisitRun(
                    sample_id=sample.sample_id,
                    compared=now,
                    reported=None if reported is now else reported,
                    score=score,
                    left_out=left_out,
                )
                runs.append((sample, run))
        return runs

    def _specimens(
        self, runs: list[tuple[Snapshot, VisitRun]], days: Sequence[float | None]
    ) -> list[_Specimen]:
        """In order of time. Runs of two times are two visits, whatever they are called."""
        repeated = self._store.twins.specimens(sample.sample_id for sample, _ in runs)
        first = {run.sample_id: own[0].sample_id for own in repeated for run in own}
        by_specimen = defaultdict(list)
        for run, day in zip(runs, days, strict=True):
            by_specimen[first.get(run[0].sample_id, run[0].sample_id)].append((day, run))
        found = []
        for own in by_specimen.values():
            own.sort(key=lambda each: self._store.samples.first_seq(each[1][0]))
            timed: list[float | None] = list(
                dict.fromkeys(day for day, _ in own if day is not None)
            )
            # A re-run's row often lacks the time, which is that of its specimen.
            for time in timed or [None]:
                also = (time, None) if not timed or time == timed[0] else (time,)
                found.append(_Specimen(time, [run for day, run in own if day in also]))
        return sorted(found, key=lambda one: (one.day is None, one.day or 0, _arrival(one)))


def _arrival(specimen: _Specimen) -> int:
    return specimen.runs[0][0].measurement.seq


def _change(
    baseline: _Specimen, visit: _Specimen, spread: RepeatSpread | None, doubt: str | None
) -> ChangeFromBaseline | None:
    if visit.day is None or visit.day == baseline.day or not visit.scores:
        return None
    both = [*baseline.counted, *visit.counted]
    if len({sample.origin for sample, _ in both}) > 1:
        doubt = doubt or "not measured at the baseline's site and instrument"
    if any(run.compared and run.compared.quality.contaminated for _, run in both):
        doubt = doubt or "this visit or the baseline may be contaminated"
    return change_between(baseline.scores, visit.scores, spread, doubt)


def _notes(
    specimens: list[_Specimen], baseline: _Specimen | None, spread: RepeatSpread | None, column: str
) -> list[str]:
    unplaced = sum(one.day is None for one in specimens)
    if baseline is None:
        if len(specimens) < 2:
            return []
        if len({one.day for one in specimens} - {None}) > 1:
            return ["Fewer than two times have a score, so no change is shown."]
        return [
            f'"{column}" does not put these visits in order, so there is no line and no baseline. '
            f'Give them dates in "{DATE_COLUMN}", or name a column of study days.'
        ]
    notes = []
    if unplaced:
        notes.append(
            f'{unplaced} of {len(specimens)} visits cannot be placed by "{column}", or '
            "compared. The baseline is the earliest of the others, and may not be the first."
        )
    if spread and spread.sd is None:
        notes.append(
            "Too few repeats to tell a change from measurement noise: this instrument has "
            f"{spread.repeats} of the {FEWEST_REPEATS} needed. Run a QC pool, or some specimens "
            'again under one name in a "specimen" column.'
        )
    elif spread:
        notes.append(
            f"Repeat measurement has an SD of {spread.sd:.2g}, from {spread.repeats} repeats of "
            f"{spread.of}. It alone takes 1 visit in 20 beyond the limit, which does not allow "
            "for a person's own variation from day to day."
        )
    return notes


def _scale(task: Task) -> str:
    if task.numeric:
        return f"{task.label} ({task.numeric.unit})" if task.numeric.unit else task.label
    return f"log-odds of {' or '.join(task.classes[1:])}"


def _in_use(record: TaskRecord, seq: int) -> ModelRecord | None:
    """The model that a task was scored with at one entry."""
    if record.activation is None or record.activation.seq <= seq:
        return record.model
    used = [made for made in record.decisions if isinstance(made, Activation) and made.seq <= seq]
    return record.models.get(used[-1].model_id or "") if used else None
