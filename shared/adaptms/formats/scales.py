"""Whether values are intensities or their logarithms."""

import re

import numpy as np

from adaptms.domain.errors import InputError
from adaptms.domain.types import Floats
from adaptms.formats.options import Scale

_LARGEST_LOG = 64  # no instrument reports 2**64
_LARGEST_LOG10 = 13
# As natural logarithms, these would be a typical intensity of 7e7 and a largest one of 1e13.
_TYPICAL_LN, _LARGEST_LN = 18, 30
_BASES: dict[Scale, float] = {"log2": 2.0, "log10": 10.0, "ln": np.e}
_SAMPLE = 20_000


def blank_missing(values: Floats, keep_zero: bool = False) -> tuple[float, float]:
    """Turn zeros and infinities into NaN, in place. Returns the range; NaN if nothing is left."""
    values[np.isinf(values)] = np.nan
    low = np.fmin.reduce(values, axis=None, initial=np.nan)
    high = np.fmax.reduce(values, axis=None, initial=np.nan)
    # Among log ratios, which lie on both sides of it, zero is a value.
    if not keep_zero and (low == 0 or (low < 0 and high > _LARGEST_LOG)):
        values[values == 0] = np.nan
        low = np.fmin.reduce(values, axis=None, initial=np.nan)
    return float(low), float(high)


def settle_scale(
    values: Floats, low: float, high: float, stated: Scale | None, may_be_ln: bool = True
) -> Scale:
    """The stated scale if the values allow it, or else the only one that they do allow."""
    span = f"its values run from {low:g} to {high:g}"
    if stated == "linear":
        if low < 0:
            values[values <= 0] = np.nan
        return stated
    if stated:
        if max(high, -low) > _LARGEST_LOG:
            raise InputError(f"{span}, which cannot be {stated}. Give --scale linear.")
        return stated
    some = values[:: 1 + values.size // _SAMPLE // 16, :: 1 + min(15, values.size // _SAMPLE)]
    some = some[np.isfinite(some)]
    some = some if some.size else values[np.isfinite(values)]
    bottom, middle, top = np.sort(some)[[len(some) // 100, len(some) // 2, -1 - len(some) // 100]]
    whole = bool((some == np.round(some)).all())
    like_log2 = not whole and bottom > 3 and middle > _LARGEST_LOG10 and top < 45
    if like_log2 and high <= _LARGEST_LOG:
        if may_be_ln and middle <= _TYPICAL_LN and high <= _LARGEST_LN:
            raise InputError(
                f"{span}, so they are logarithms, but the base is ambiguous. "
                "Give --scale log2 or --scale ln."
            )
        return "log2"
    if low < 0 and high > _LARGEST_LOG:
        raise InputError(
            f"{span}, and an intensity cannot be negative. Correct them, or give --scale linear "
            "to read them as missing."
        )
    if low >= 0 and not like_log2 and (whole or high > _LARGEST_LOG):
        return "linear"
    raise InputError(
        f"{span}, so the scale is ambiguous. "
        "Give --scale log2, --scale log10, --scale ln or --scale linear."
    )


def in_titles(titles: list[str]) -> Scale | None:
    """The scale that every title names, as in "log2 intensity A"."""
    for scale in _BASES:
        word = re.compile(rf"(?<![a-zA-Z])(?:{scale}|{scale.replace('log', 'Log')})(?![a-z\d])")
        if all(map(word.search, titles)):
            return scale
    return None


def integrator_scale(values: Floats, low: float, high: float) -> Scale:
    """TMT-Integrator writes log2, unless that was switched off."""
    ratios = low >= 0 and 0.5 < np.nanmedian(values) < 2 and np.isfinite(values).sum() > 20
    return "linear" if high > _LARGEST_LOG or ratios else "log2"


def to_linear(values: Floats, scale: Scale) -> Floats:
    return values if scale == "linear" else np.power(_BASES[scale], values)
