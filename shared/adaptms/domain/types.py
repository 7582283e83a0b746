"""Types used throughout."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

from pydantic import BaseModel, ConfigDict

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Floats = NDArray[np.floating[Any]]
    Ints = NDArray[np.integer[Any]]
    Mask = NDArray[np.bool_]
    Truth = NDArray[Any]  # labels: class indices or, as floats, a numeric task's numbers
else:  # a command that only reads answers does without numpy
    Floats = Ints = Mask = Truth = Any

Json = dict[str, Any]

# Column -> text. Columns are folded (see `names.fold`); an unknown value has no key.
Metadata = Mapping[str, str]


class Value(BaseModel):
    """What passes between layers. Its JSON form and its schema both come from the class."""

    # Built on first use, so that a command pays only for the types that it meets.
    model_config = ConfigDict(
        frozen=True,
        defer_build=True,
        json_schema_serialization_defaults_required=True,
    )

    @classmethod
    def extending(cls, base: BaseModel, /, **fields: object) -> Self:
        """With the fields of `base`, and these besides or instead."""
        return cls.model_validate(vars(base) | fields)
