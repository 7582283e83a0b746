"""What can happen to a store: one class for each kind of ledger entry.

The chain covers what was stored, so a stored name never changes. To rename a field, give it its
stored name as an alias. To change a meaning, raise `stored_version` and say in `upgraded` how to
read the older entries.
"""

import secrets
from enum import StrEnum
from typing import Annotated, Any, ClassVar, Literal, Self

import orjson
from pydantic import ConfigDict, Field, PlainSerializer

from adaptms.domain.evidence import Alert, GateEvidence, Suspect, UsualLevels
from adaptms.domain.names import category
from adaptms.domain.outcome import IfNumeric, Quality, Status
from adaptms.domain.qc import Control, Instrument, Position, Series
from adaptms.domain.result import ResultBrief
from adaptms.domain.source import SheetSource, Source
from adaptms.domain.standing import Basis as SiteBasis
from adaptms.domain.standing import Drift, Origin, SiteStanding
from adaptms.domain.state import State
from adaptms.domain.summary import ModelSummary
from adaptms.domain.task import Policy, Task
from adaptms.domain.types import Json, Value

# Why other values were taken for the same sample: they are from the same file, or evidently the
# same material; or the sender, or a person who settled a conflict, said so.
Basis = Literal["file", "values", "stated", "settled"]
HoldCause = Literal["values", "subject", "failed"]
Settlement = Literal["replace", "another", "discard"]
Role = Literal["viewer", "submitter", "releaser", "admin"]


class Kind(StrEnum):
    """What an entry records."""

    PROTEINS = "proteins"
    MEASUREMENT = "measurement"
    METADATA = "metadata"
    RUN_HELD = "run_held"
    HELD_METADATA = "held_metadata"
    CONFLICT_SETTLED = "conflict_settled"
    TWINS = "twins"
    TWINS_SEPARATED = "twins_separated"
    REFUSED = "refused"
    TASK = "task"
    TASK_REMOVED = "task_removed"
    BUNDLE = "bundle"
    MODEL = "model"
    REFRESH_FAILED = "refresh_failed"
    PROMOTED = "promoted"
    PROPOSED = "proposed"
    CHANGE_PROPOSED = "change_proposed"
    APPROVED = "approved"
    REJECTED = "rejected"
    BLOCKED = "blocked"
    SUSPECT = "suspect"
    ROLLED_BACK = "rolled_back"
    HOLD_LIFTED = "hold_lifted"
    REBUILT = "rebuilt"
    RETIRED = "retired"
    CALIBRATED = "calibrated"
    STANDING = "standing"
    RESCORE = "rescore"
    RESULT = "result"
    RESULT_KEPT = "result_kept"
    RELEASED = "released"
    AMENDED = "amended"
    HOLD_CHANGED = "hold_changed"
    CALL_CHANGED = "call_changed"
    ACKNOWLEDGED = "acknowledged"
    DRIFT = "drift"
    QC = "qc"
    QC_HOLD = "qc_hold"
    QC_CLEARED = "qc_cleared"
    QC_RESTARTED = "qc_restarted"
    CARRY_OVER = "carry_over"
    LEFT_OUT = "left_out"
    WITHDRAWN = "withdrawn"
    ERASED = "erased"
    LOST = "lost"
    ACCESS = "access"
    WEBHOOK = "webhook"


# Columns of the ledger. An event's other fields are its entry's body.
_HEADER = {"seq", "at", "actor", "kind", "sample_id", "task_name"}
_VERSION = "v"  # in the body; left out while it is 1
_CLASSES: dict[str, type["Event"]] = {}

_IfSet = Field(exclude_if=lambda value: not value)
_StreamPlace = Annotated[str | None, Field(alias="event", exclude_if=lambda place: place is None)]


class Event(Value):
    """A fact. The store fills in `seq`, `at` and `actor` as it records it."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)
    stored_version: ClassVar[int] = 1

    kind: Kind
    seq: int = 0
    at: str = ""
    actor: str = ""
    sample_id: str = ""
    task_name: str = ""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "kind" in vars(cls):
            _CLASSES[vars(cls)["kind"]] = cls

    @classmethod
    def upgraded(cls, body: Json, version: int) -> Json:
        """The body of an older version, as the present one would have it."""
        return body

    def body(self) -> str:
        """What the ledger stores beside the header."""
        body = self.model_dump(mode="json", exclude=_HEADER)
        if self.stored_version > 1:
            body[_VERSION] = self.stored_version
        return orjson.dumps(body).decode()


def class_of(kind: str) -> type[Event]:
    """The class of one kind of entry."""
    return _CLASSES[kind]


def fields_of(cls: type[Event], body: str) -> Json:
    """An entry's JSON as the present version has it, under the stored names."""
    fields: Json = orjson.loads(body)
    if (version := fields.pop(_VERSION, 1)) > cls.stored_version:
        raise ValueError(f"it has version {version}, from a later adaptms")
    return cls.upgraded(fields, version) if version < cls.stored_version else fields


def read_event(
    body: str, seq: int, at: str, actor: str, kind: str, sample_id: str | None, task: str | None
) -> Event:
    """From an entry's JSON. Raises for what no release has written."""
    fields = fields_of(cls := class_of(kind), body)
    fields.update(seq=seq, at=at, actor=actor, sample_id=sample_id or "", task_name=task or "")
    return cls.model_validate(fields)


class ProteinsNumbered(Event):
    """Proteins seen for the first time, which get the next numbers, and new gene names."""

    kind: Kind = Kind.PROTEINS
    names: list[str]
    genes: dict[str, str]


class Measured(Event):
    """One revision of a sample's measurement. The values are the payload."""

    kind: Kind = Kind.MEASUREMENT
    revision: int
    hash: str
    quantity: str
    depth: int
    source: Source
    basis: Basis | None = Field(default=None, exclude_if=lambda basis: basis is None)
    fingerprint: str = Field(default="", exclude_if=lambda text: not text, repr=False)
    stream_place: _StreamPlace = None


class Described(Event):
    """All of a sample's labels and metadata, after a change to any."""

    kind: Kind = Kind.METADATA
    metadata: dict[str, str]
    # A body with few possible values would be given away by its digest once erased.
    salt: str = Field(default_factory=lambda: secrets.token_hex(12))
    sheet: SheetSource | None = Field(default=None, exclude_if=lambda sheet: sheet is None)
    # A row that awaited its run was taken back. It may be given again, as if for the first time.
    dropped: bool = Field(default=False, exclude_if=lambda dropped: not dropped)
    stream_place: _StreamPlace = None


class RunHeld(Event):
    """Other values came under an id in use, and are kept apart. They are the payload."""

    kind: Kind = Kind.RUN_HELD
    cause: HoldCause
    hash: str
    quantity: str
    depth: int
    source: Source
    metadata: dict[str, str]
    distance: float | None
    strangers: float | None


class HeldRunDescribed(Event):
    """All of a held run's labels and metadata, after a change to any."""

    kind: Kind = Kind.HELD_METADATA
    conflict: int
    metadata: dict[str, str]
    salt: str = Field(default_factory=lambda: secrets.token_hex(12))


class ConflictSettled(Event):
    kind: Kind = Kind.CONFLICT_SETTLED
    conflict: int  # the entry that holds the run
    decision: Settlement
    became: str | None = None  # its id, as another sample
    reason: str


class TwinsFound(Event):
    """Two runs' values show them to be of one specimen, until either is revised."""

    kind: Kind = Kind.TWINS
    twin: str
    distance: float
    strangers: float  # how near other people's runs come; 0 without a cohort


class TwinsSeparated(Event):
    """A person says that a run is of another specimen than these."""

    kind: Kind = Kind.TWINS_SEPARATED
    twins: tuple[str, ...]
    reason: str


class Refused(Event):
    """A file or event that was not stored, or a job that was given up."""

    kind: Kind = Kind.REFUSED
    name: str
    reason: str
    result_id: str | None = None


class TaskDefined(Event):
    """A task's definition, the first or a later one."""

    kind: Kind = Kind.TASK
    task: Task
    policy: Policy


class TaskRemoved(Event):
    kind: Kind = Kind.TASK_REMOVED
    reason: str


class ArtifactStored(Event):
    """A model's or a site calibration's bytes, which are the payload, under their content's id."""

    kind: Kind = Kind.BUNDLE
    artifact_id: Annotated[str, Field(alias="id")]


class ModelBuilt(Event):
    """The payload lists its reference, as pairs of measurement and metadata entries."""

    kind: Kind = Kind.MODEL
    model_id: str
    task: Task
    quantity: str
    summary: ModelSummary
    usual_levels: UsualLevels  # of contamination markers in its reference
    calibrations: dict[str, str]  # site -> the calibration applied to its reference rows
    rebuilt_from: str | None  # the model that it is, less withdrawn samples
    labelled: int = 0  # the samples that its rows were selected from; 0 in format 1
    gated_seq: int = 0  # putting it to use accepts the labels up to this entry; 0 in format 1
    # Earlier models that it hardly differs from, the oldest first: their results stand under it.
    spares: Annotated[tuple[str, ...], _IfSet] = ()


class Decision(Event):
    """What was decided about a model, and why."""

    stored_version: ClassVar[int] = 2

    model_id: str | None
    reason: str
    evidence: GateEvidence = Field(default_factory=GateEvidence)
    asked_for: str | None = None  # the model that a person chose, which may have been rebuilt
    requested_by: str | None = None  # who started the refresh, where the gate decided

    @classmethod
    def upgraded(cls, body: Json, version: int) -> Json:
        return body | {"asked_for": body["evidence"].get("asked_for")}


class Activation(Decision):
    """A decision that changes the model that a task is scored with."""


class Promoted(Activation):
    kind: Kind = Kind.PROMOTED


class RolledBack(Activation):
    kind: Kind = Kind.ROLLED_BACK


class Rebuilt(Activation):
    """The model in use gave way to the same without withdrawn samples."""

    kind: Kind = Kind.REBUILT


class Retired(Activation):
    """A withdrawal left too few subjects for any model."""

    kind: Kind = Kind.RETIRED


class Proposed(Decision):
    """A candidate passed the gate, and waits for a person."""

    kind: Kind = Kind.PROPOSED


class Rejected(Decision):
    """A person closed a proposal: of this model or, without one, of another change."""

    kind: Kind = Kind.REJECTED
    proposal: int


class Blocked(Decision):
    kind: Kind = Kind.BLOCKED


class HoldLifted(Decision):
    kind: Kind = Kind.HOLD_LIFTED


class RefreshFailed(Decision):
    kind: Kind = Kind.REFRESH_FAILED


class LabelDoubted(Event, Suspect):
    kind: Kind = Kind.SUSPECT
    model_id: str


class SiteCalibrated(Event):
    """One version of the offsets of a site and instrument, for a task."""

    kind: Kind = Kind.CALIBRATED
    site: str
    instrument: str | None = None  # format 1 has none: it is for those that it was made from
    calibration_id: str | None  # None lifts the calibration
    basis: str  # "none" for a lift and for a drift
    samples: tuple[str, ...]
    comparators: tuple[str, ...] = ()  # those of `samples` that were run elsewhere
    model_id: str | None = None  # the one model that it is for; None suits any
    since: int = 0  # it is for the runs measured in this entry or later
    drift: Drift | None = None  # all that was known of the site is set aside
    standing: SiteStanding | None = None  # that it gives
    offered: dict[SiteBasis, int] = Field(default_factory=dict)  # all the evidence that there was
    inputs: str = ""  # a digest of which entries `samples` stood at
    by_hand: bool = False

    @property
    def origin(self) -> Origin:
        return Origin(category(self.site), category(self.instrument or ""))

    @property
    def is_lift(self) -> bool:
        return self.by_hand and self.basis == "none"

    @property
    def topic(self) -> str:
        """A task has at most one open proposal on each."""
        return "\t".join(("site", *self.origin))

    @property
    def words(self) -> str:
        """What it does, for people."""
        if self.drift:
            return "its calibration is set aside after a drift"
        if not self.calibration_id:
            return "to score the site without offsets"
        used = f"from {len(self.samples) - len(self.comparators)} {self.basis} runs"
        return f"{used}: {self.standing.words}" if self.standing else used


class StandingChanged(Event):
    """A site and instrument is new, has qualified, or has lost its standing."""

    kind: Kind = Kind.STANDING
    model_id: str
    standing: SiteStanding
    reason: str


class ChangeProposed(Event):
    """Under manual approval: an event that is recorded if a person approves."""

    kind: Kind = Kind.CHANGE_PROPOSED
    change: SiteCalibrated
    reason: str


class Approved(Event):
    """The change that was proposed follows."""

    kind: Kind = Kind.APPROVED
    proposal: int
    reason: str


class RescoreRequested(Event):
    """For one sample or, without one, for all."""

    kind: Kind = Kind.RESCORE


class Remainder(Value):
    """What is stored of a re-scored result in place of a payload: see `store/remainders.py`."""

    fields: Json
    last_bytes: str
    seal: str


class ResultKept(Event):
    """A re-scored result that has to outlast its model. The whole is the payload."""

    kind: Kind = Kind.RESULT_KEPT
    result_seq: int


class ResultIssued(Event, ResultBrief):
    """Enough to tell whether a result is up to date. The rest is its payload or remainder."""

    kind: Kind = Kind.RESULT
    quality: Annotated[Quality, PlainSerializer(lambda q: q.model_dump(exclude_defaults=True))]
    standing: Annotated[
        SiteStanding | None, PlainSerializer(lambda s: s and s.model_dump(exclude_defaults=True))
    ] = None
    measurement_seq: int
    metadata_seq: int
    calibration_id: str | None
    planned_seq: int  # the ledger's head when its job was pinned
    member: bool  # the sample is in the model's reference, so the result is not prospective
    unscored: Literal["not_applicable", "failed"] | None  # the method was not run to the end
    needs_release: Annotated[bool, _IfSet] = False
    hold: Annotated[str | None, _IfSet] = None  # why it was on hold as it was issued
    remainder: Annotated[Remainder | None, _IfSet] = None


class StateChanged(Event):
    """A result's state is no longer the one that it was issued in."""

    result_id: str
    result_seq: int
    state: State
    reason: str


class HoldChanged(StateChanged):
    """It went on hold, or came off it."""

    kind: Kind = Kind.HOLD_CHANGED


class Signed(StateChanged):
    """A person made it the sample's result, whatever is scored later."""

    status: Status
    call: str | None
    estimate: IfNumeric = None

    @classmethod
    def of(cls, result: ResultIssued, reason: str, **more: object) -> Self:
        named = ("sample_id", "task_name", "result_id", "status", "call", "estimate")
        about = {name: getattr(result, name) for name in named}
        return cls.model_validate(about | more | {"result_seq": result.seq, "reason": reason})


class Released(Signed):
    kind: Kind = Kind.RELEASED
    state: State = "released"


class Amended(Signed):
    kind: Kind = Kind.AMENDED
    state: State = "amended"
    amends: str  # the result that stood until now
    amends_seq: int


class CallChanged(Event, ResultBrief):
    kind: Kind = Kind.CALL_CHANGED
    needs_release: Annotated[bool, _IfSet] = False  # the new result is preliminary
    previous_call: str | None
    previous_status: Status
    previous_estimate: IfNumeric = None
    contaminated: tuple[str, ...] = ()  # as in the new result


class ChangeAcknowledged(Event):
    kind: Kind = Kind.ACKNOWLEDGED
    change_seq: int
    note: str


class AlertRaised(Event, Alert):
    kind: Kind = Kind.DRIFT


class ControlJudged(Event, Control):
    """A pool or a blank. It is judged again if a sheet places it elsewhere."""

    kind: Kind = Kind.QC


class QcNews(Event):
    """What quality control announces."""

    reason: str


class QcHoldPlaced(QcNews):
    """A pool failed. The hold outlasts whatever becomes of that pool."""

    kind: Kind = Kind.QC_HOLD
    series: Series
    position: Position
    samples: tuple[str, ...] = ()  # held at this moment; later runs join them unannounced


class QcHoldCleared(QcNews):
    kind: Kind = Kind.QC_CLEARED
    instrument: Instrument
    entries: tuple[int, ...]  # the failures
    samples: tuple[str, ...]  # let go
    rejected: tuple[str, ...]  # held until they are measured again


class QcRestarted(QcNews):
    """An instrument's later pools make a new baseline."""

    kind: Kind = Kind.QC_RESTARTED
    instrument: Instrument


class CarryOverFound(QcNews):
    kind: Kind = Kind.CARRY_OVER
    instrument: Instrument


class RunLeftOut(Event):
    """A labelled run is unlike the others of its instrument: the task does not learn from it."""

    kind: Kind = Kind.LEFT_OUT
    measurement_seq: int
    instrument: Instrument
    reason: str


class Withdrawn(Event):
    kind: Kind = Kind.WITHDRAWN
    samples: tuple[str, ...]
    subjects: tuple[str, ...]  # pseudonyms
    reason: str


class Erased(Event):
    kind: Kind = Kind.ERASED
    samples: tuple[str, ...]
    subjects: tuple[str, ...]  # pseudonyms
    entries: tuple[int, ...]  # whose content is removed


class EntriesLost(Event):
    """Entries that were acknowledged are gone: first as it was found, then as an admin accepts."""

    kind: Kind = Kind.LOST
    first: int
    last: int
    accepted: bool = False
    reason: str = ""

    @property
    def advice(self) -> str:
        return (
            f"entries {self.first} to {self.last} were lost or removed after they had been "
            "acknowledged. Send again the samples and labels that came last, repeat any withdrawal "
            "or revocation, and then run `adaptms ledger accept-loss`"
        )


class AccessChanged(Event):
    """A named token was added, with its role and hash, or revoked."""

    kind: Kind = Kind.ACCESS
    change: Annotated[Literal["added", "revoked"], Field(alias="token")]
    name: str
    role: Role = "viewer"
    sha256: str = ""


class WebhookChanged(Event):
    """Only the host is recorded: the rest of an address is often a secret too."""

    kind: Kind = Kind.WEBHOOK
    added: str | None = None
    removed: str | None = None


def kinds_of(*classes: type[Event]) -> tuple[Kind, ...]:
    """The kinds of these classes and of their subclasses."""
    return tuple(Kind(kind) for kind, cls in _CLASSES.items() if issubclass(cls, classes))


# On the events stream and to webhooks.
ANNOUNCED = kinds_of(
    StateChanged,
    ChangeProposed,
    Approved,
    Decision,
    CallChanged,
    AlertRaised,
    QcNews,
    StandingChanged,
)
