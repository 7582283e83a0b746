"""Diagnostic results from discovery proteomics. For research use only."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from adaptms.method.estimator import AdaptiveClassifier
    from adaptms.method.regressor import AdaptiveRegressor

__all__ = ["AdaptiveClassifier", "AdaptiveRegressor"]
__version__ = "0.2.0.dev0"

NOTICE = "For research use only. Not for use in diagnostic procedures."

# Imported on first use: scikit-learn takes a second, and the CLI must start in a fraction of one.
_HOMES = {
    "AdaptiveClassifier": "adaptms.method.estimator",
    "AdaptiveRegressor": "adaptms.method.regressor",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'adaptms' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
