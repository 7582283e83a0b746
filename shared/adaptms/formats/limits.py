"""Sizes past which a file is refused. Each is well above what a lab brings."""

from adaptms.domain.errors import InputError

FILE_BYTES = 20_000_000_000
LINE_BYTES = 16_000_000  # a header of 50,000 runs with long paths
COLUMNS = 200_000
VALUES = 100_000_000  # 10,000 samples x 10,000 proteins: 800 MB
PROTEINS = 1_000_000  # or peptides
SAMPLES = 100_000
SHEET_BYTES = 100_000_000
OPTIONS_BYTES = 10_000
SHEET_CELLS = 5_000_000
# A workbook is held in memory whole, at about 100 bytes a cell.
WORKBOOK_BYTES = 250_000_000  # unpacked
WORKBOOK_CELLS = 5_000_000
# Real Parquet and gzipped reports pack 2 to 20 times. Small files are not held to this.
PACKING = 200
PACKED_BYTES = 50_000_000


def unpacked_bytes(packed_bytes: int) -> int:
    """The most that a packed file of this size may hold."""
    return max(PACKED_BYTES, PACKING * packed_bytes)


def check(amount: int, limit: int, what: str, advice: str = "Split it into several files.") -> None:
    """Refuse a file that has more of something than its limit."""
    if amount > limit:
        raise InputError(f"too large: more than {limit:,} {what}. {advice}")
