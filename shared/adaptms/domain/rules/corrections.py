"""What a sheet may change: a value that has been corrected since is no news, however it returns."""

from collections.abc import Sequence

from adaptms.domain.kept import Description
from adaptms.domain.names import category
from adaptms.domain.source import SheetSource


def is_outdated(
    versions: Sequence[Description], column: str, value: str, sheet: SheetSource, since: int | None
) -> bool:
    """Whether a sheet's cell would undo a correction.

    `versions` are the sample's metadata, oldest first. `since` is the first entry that a sheet
    with these very bytes made, if any has.
    """
    values = [version.metadata.get(column, "") for version in versions]
    if sheet.overwrites or not values or value == values[-1]:
        return False
    if category(value) != category(values[-1]):
        value, values = category(value), list(map(category, values))
    if value not in values:
        return False
    correction = versions[max(i for i, old in enumerate(values) if old != values[-1]) + 1]
    if correction.sheet is None or correction.sheet.name != sheet.name:
        return True
    # The sheet that made the correction may take it back, unless this is a copy from before it:
    # the very same file, or one that is nearer in length to the sheet that had this value.
    before = versions[values.index(value)].sheet or correction.sheet
    is_nearer = abs(sheet.rows - before.rows) < abs(sheet.rows - correction.sheet.rows)
    return is_nearer or (since is not None and since < correction.seq)
