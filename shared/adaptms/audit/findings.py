"""What a verification found."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from adaptms.domain.events import EntriesLost, ResultIssued
from adaptms.domain.ledger import Head, Loss, NotReplayable, Problem, Verification
from adaptms.store.entries import Entry, chain, digest_of

_LISTED = 1000  # of each kind; the counts are complete


@dataclass
class Findings:
    """Counts, and the rows that are not as they should be."""

    entries: int = 0
    reproduced: int = 0
    problems: list[Problem] = field(default_factory=list)
    not_replayable: list[NotReplayable] = field(default_factory=list)
    accepted_losses: list[Loss] = field(default_factory=list)

    def problem(self, entry: Entry, text: str) -> None:
        """Name a row that fails."""
        self.problems.append(Problem.model_validate(_row(entry) | {"problem": text}))

    def missing(self, first: int, last: int) -> None:
        """Name rows that are gone."""
        rows = f"entry {first} was" if first == last else f"entries {first} to {last} were"
        self.problems.append(Problem(seq=first, problem=f"{rows} removed"))

    def gap(self, first: int, last: int, recorded: Sequence[EntriesLost]) -> None:
        """Name rows that are gone from before a later one, with what the ledger says of them."""
        said = [loss for loss in recorded if (loss.first, loss.last) == (first, last)]
        if any(loss.accepted for loss in said):
            self.accepted_losses.append(Loss(first=first, last=last))
        elif said:
            self.problems.append(Problem(seq=first, problem=said[0].advice, lost=True))
        else:
            self.missing(first, last)

    def cannot_replay(self, entry: Entry, reason: str) -> None:
        """Name a result that is intact, as far as can be told, and cannot be computed again."""
        result_id = event.result_id if isinstance(event := entry.event(), ResultIssued) else None
        row = _row(entry) | {"result_id": result_id, "reason": reason}
        self.not_replayable.append(NotReplayable.model_validate(row))

    def check(self, entry: Entry, previous: str | None, erased: Collection[int] = ()) -> bool:
        """Whether an entry's content is what its digest says, and its hash follows `previous`."""
        self.entries += 1
        if entry.body is None:
            fault = None if entry.seq in erased else "its content was removed, by no erasure"
        elif digest_of(entry.body, entry.payload) != entry.digest:
            fault = "its content was edited"
        else:
            fault = None
        if not fault and previous is not None and chain(previous, entry.link()) != entry.hash:
            fault = "it was edited, or does not follow the entry before it"
        if fault:
            self.problem(entry, fault)
        return fault is None

    def verification(self, head: Head) -> Verification:
        """As the CLI and the API report it."""
        return Verification(
            ok=not self.problems,
            head=str(head),
            entries=self.entries,
            results_reproduced=self.reproduced,
            problem_count=len(self.problems),
            problems=self.problems[:_LISTED],
            not_replayable_count=len(self.not_replayable),
            not_replayable=self.not_replayable[:_LISTED],
            accepted_losses=self.accepted_losses,
        )


def _row(entry: Entry) -> dict[str, object]:
    return {"seq": entry.seq, "kind": entry.kind, "sample_id": entry.sample_id, "task": entry.task}
