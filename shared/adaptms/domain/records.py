"""What the ledger's events add up to, for one sample and for one task. All of it is immutable."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from adaptms.domain import events
from adaptms.domain.calibrations import Calibrations, key_of
from adaptms.domain.errors import NotFoundError
from adaptms.domain.events import Activation, Decision, ModelBuilt, SiteCalibrated
from adaptms.domain.kept import Revision
from adaptms.domain.names import category
from adaptms.domain.question import same_question
from adaptms.domain.run_types import RunType, run_type
from adaptms.domain.standing import Origin, Standing, origin_of
from adaptms.domain.task import Policy, Task
from adaptms.domain.types import Metadata

_Proposal = events.Proposed | events.ChangeProposed
_MODEL = "model"  # the topic of a proposal to use another


@dataclass(slots=True, frozen=True)
class Snapshot:
    """A sample as it stood at one time: which measurement, with which metadata."""

    sample_id: str
    measurement: Revision
    metadata_seq: int  # 0 before there is any
    metadata: Metadata
    withdrawn: bool = False  # itself, or as a sample of a withdrawn subject
    twins: tuple[str, ...] = ()  # the runs that its values show to be of the same specimen
    person: str = ""  # in a reference: stands for all the subjects that such runs link

    @property
    def subject(self) -> str:
        """The person, as far as is known: a sample without a subject stands for itself."""
        return self.person or category(self.metadata.get("subject", self.sample_id))

    @property
    def origin(self) -> Origin:
        return origin_of(self.metadata)

    @property
    def run_type(self) -> RunType:
        return run_type(self.sample_id, self.metadata)


class ModelRecord(ModelBuilt):
    """One version of a task, promoted or not. `seq` is of its last build, and `at` of its first."""

    version: int


@dataclass(slots=True, frozen=True)
class TaskRecord:
    """A task's definition and what has happened to it."""

    task: Task
    policy: Policy
    models: Mapping[str, ModelRecord] = field(default_factory=dict)
    decisions: tuple[Decision, ...] = ()
    activation: Activation | None = None  # the decision that chose the model in use
    candidate: ModelRecord | None = None  # what the last refresh built
    held: bool = False  # a rollback stands: nothing is promoted automatically
    calibrations: Calibrations = field(default_factory=Calibrations)
    standings: Mapping[Origin, Standing] = field(default_factory=dict)  # as last announced
    alerts: frozenset[str] = frozenset()  # keys of the alerts already raised
    removed: bool = False
    # By topic: those that wait for a person, and the last that one rejected.
    proposals: Mapping[str, _Proposal] = field(default_factory=dict)
    rejected: Mapping[str, _Proposal] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.task.name

    @property
    def model(self) -> ModelRecord | None:
        """The model in use."""
        return self.models.get(self.activation.model_id or "") if self.activation else None

    @property
    def in_force(self) -> list[SiteCalibrated]:
        """The versions that bear on results under the model in use."""
        return list(self.calibrations.under(self.model.model_id if self.model else None))

    @property
    def calibration_ids(self) -> dict[str, str]:
        """Those that correct a reference's rows, by origin. Under `auto` a model learns its own."""
        general = self.calibrations.under(None) if self.task.method == "paper" else ()
        return {
            key_of(c.origin): c.calibration_id for c in general if c.calibration_id and not c.drift
        }

    def find_model(self, name: str) -> ModelRecord:
        """A model by its version number (`3`, `v3`), or by the start of its id."""
        for model in self.models.values():
            by_id = len(name) >= 6 and model.model_id.startswith(name)
            if by_id or name.removeprefix("v") == str(model.version):
                return model
        raise NotFoundError(
            f'"{self.name}" has no model "{name}"; it has {len(self.models)} versions'
        )

    def after(self, event: events.Event) -> "TaskRecord":
        """The record with one more event."""
        return replace(self._with(event), proposals=self._proposals_after(event))

    def _proposals_after(self, event: events.Event) -> dict[str, _Proposal]:
        waiting = dict(self.proposals)
        if isinstance(event, Activation):  # a calibration for another model would change nothing
            waiting = {
                topic: one
                for topic, one in waiting.items()
                if isinstance(one, events.Proposed) or one.change.model_id in (None, event.model_id)
            }
        match event:
            case events.Proposed():
                waiting[_MODEL] = event
            case events.ChangeProposed():
                waiting[event.change.topic] = event
            case events.Promoted() | events.RolledBack():
                waiting.pop(_MODEL, None)
            case events.TaskDefined() if event.task != self.task:
                waiting.pop(_MODEL, None)
            case SiteCalibrated() if event.model_id in (
                None,
                self.model.model_id if self.model else None,
            ):
                waiting.pop(event.topic, None)
            case events.TaskRemoved():
                waiting.clear()
            case events.Withdrawn():
                for topic, one in self.proposals.items():
                    made_from = one.change.samples if isinstance(one, events.ChangeProposed) else ()
                    if not set(event.samples).isdisjoint(made_from):
                        del waiting[topic]
            case events.Rejected():
                return {topic: one for topic, one in waiting.items() if one.seq != event.proposal}
        return waiting

    def _with_rejection(self, event: events.Rejected) -> "TaskRecord":
        closed = {topic: one for topic, one in self.proposals.items() if one.seq == event.proposal}
        # Once the definition in use is back, the rejected one's candidate says nothing of it.
        restored = self.model and self.model.task == self.task
        other = self.candidate and self.candidate.task != self.task
        candidate = self.model if restored and other else self.candidate
        return replace(
            self,
            decisions=(*self.decisions, event),
            rejected={**self.rejected, **closed},
            candidate=candidate,
        )

    def _with(self, event: events.Event) -> "TaskRecord":
        match event:
            case events.TaskDefined():
                return self._redefined(event)
            case events.TaskRemoved():
                return replace(self, removed=True)
            case ModelBuilt():
                return self._with_model(event)
            case events.Rejected():
                return self._with_rejection(event)
            case Decision():
                holding = isinstance(event, events.RolledBack | events.Promoted | events.HoldLifted)
                return replace(
                    self,
                    decisions=(*self.decisions, event),
                    activation=event if isinstance(event, Activation) else self.activation,
                    held=isinstance(event, events.RolledBack) if holding else self.held,
                )
            case SiteCalibrated():
                return replace(self, calibrations=self.calibrations.after(event))
            case events.Withdrawn():
                kept = self.calibrations.without(event.samples, event.seq)
                return replace(self, calibrations=kept)
            case events.StandingChanged(standing=now):
                origin = Origin(now.site, now.instrument)
                return replace(self, standings={**self.standings, origin: now.state})
            case events.AlertRaised():
                return replace(self, alerts=self.alerts | {event.key})
        return self

    def _redefined(self, event: events.TaskDefined) -> "TaskRecord":
        record = replace(self, task=event.task, policy=event.policy, removed=False)
        # The same question resumes with its model, or removing a task would bypass the gate.
        if self.removed and not (self.model and same_question(self.model.task, event.task)):
            return replace(record, activation=None, candidate=None, held=False)
        return record

    def _with_model(self, event: ModelBuilt) -> "TaskRecord":
        # Correcting a label back gives the same model again, which keeps its number and its date.
        known = self.models.get(event.model_id)
        version, at = (known.version, known.at) if known else (len(self.models) + 1, event.at)
        model = ModelRecord.extending(event, version=version, at=at)
        # A rebuild of an older model says nothing about what the last refresh has seen.
        origins = (None, self.candidate and self.candidate.model_id)
        candidate = model if event.rebuilt_from in origins else self.candidate
        return replace(self, models={**self.models, model.model_id: model}, candidate=candidate)
