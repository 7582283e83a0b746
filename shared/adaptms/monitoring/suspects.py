"""Which labels a person should check."""

from collections import Counter
from collections.abc import Mapping, Sequence

from adaptms.domain.evidence import Suspect
from adaptms.domain.names import category
from adaptms.domain.task import Task
from adaptms.domain.types import Ints
from adaptms.monitoring.label_swaps import Doubts, Finding

DOUBTS_LISTED = 100
FINDINGS_LISTED = 10


def still_suspected(
    suspected: Mapping[str, Suspect], sample_ids: Sequence[str], labels: Sequence[str]
) -> dict[int, str]:
    """Row -> the batch that it was blocked in, if its label has not been corrected since."""
    return {
        row: suspect.batch
        for row, name in enumerate(sample_ids)
        if (suspect := suspected.get(name))
        and suspect.batch
        and category(suspect.label) == category(labels[row])
    }


def suspects_of(findings: Sequence[Finding], task: Task, labels: Ints) -> dict[int, Suspect]:
    """Every row of each batch that looks swapped, given the findings with the strongest first.

    Scores miss some wrong labels, and mending only those they show would let the rest pass.
    """
    named: dict[int, str] = {}
    seen = Counter[str]()
    for finding in findings:
        batch = finding.batch
        # A wider batch fails along with a swapped one inside it, and is no news.
        explained = 2 * len(named.keys() & finding.doubts) >= max(len(finding.doubts), 1)
        if (batch.is_sheet or not explained) and (rows := {*batch.rows.tolist()} - named.keys()):
            seen[batch.name] += 1  # stretches of one size are described alike
            number = f" ({seen[batch.name]})" if seen[batch.name] > 1 else ""
            named |= dict.fromkeys(sorted(rows), batch.name + number)
    doubts = {row: doubt for finding in findings[::-1] for row, doubt in finding.doubts.items()}
    return doubted(doubts, task, labels, named) | {
        row: Suspect(label=task.classes[labels[row]], looks_like=None, probability=None, batch=name)
        for row, name in named.items()
        if row not in doubts
    }


def doubted(doubts: Doubts, task: Task, labels: Ints, named: dict[int, str]) -> dict[int, Suspect]:
    """The rows that look like another class, likeliest first."""
    return {
        row: Suspect(
            label=task.classes[labels[row]],
            looks_like=task.classes[other],
            probability=chance,
            batch=named.get(row),
        )
        for row, (chance, other) in sorted(doubts.items(), key=lambda doubt: -doubt[1][0])
    }
