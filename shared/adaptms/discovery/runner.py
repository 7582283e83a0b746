"""Run folds on all cores, and keep each on disk so that an interrupted study goes on."""

import hashlib
import json
import os
from collections.abc import Callable, Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path

import xgboost
from joblib import Parallel, delayed, effective_n_jobs, parallel_config
from threadpoolctl import threadpool_limits

import adaptms
from adaptms.discovery.dataset import Dataset
from adaptms.discovery.folds import Fold
from adaptms.discovery.settings import Settings, Variant
from adaptms.discovery.workflow import FoldResult, run_fold

Progress = Callable[[int, int], None]  # folds done, of how many

# Beyond the variant and the split, these decide a fold. Others can change without a new run.
_DECISIVE = {"outliers", "normalise", "max_missing", "keep", "aggregate", "search", "trials"}
_IDLE_SECONDS = 10


@cache
def software() -> dict[str, str]:
    libraries = ("numpy", "scikit-learn", "imbalanced-learn", "optuna")
    own = {"adaptms": adaptms.__version__, "xgboost": xgboost.__version__}
    return own | {name: version(name) for name in libraries}


def digest(*parts: object) -> str:
    """SHA-256 of JSON values and arrays."""
    text = json.dumps(parts, sort_keys=True, default=lambda array: array.tolist())
    return hashlib.sha256(text.encode()).hexdigest()


def write_whole(path: Path, text: str) -> None:
    """Write a file so that an interruption leaves the old one or the new one."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    partial.write_text(text, encoding="utf-8", newline="")
    partial.replace(path)


def run_folds(
    data: Dataset,
    folds: Sequence[Fold],
    settings: Settings,
    cache_folder: Path,
    jobs: int | None,
    progress: Progress,
) -> dict[Variant, list[FoldResult]]:
    """Each variant's result for each fold. A file is named by all that went into it."""
    variants = settings.variants(batched=data.batch_column is not None)
    values = hashlib.sha256(data.values.tobytes()).hexdigest()
    study = digest(
        values, data.subjects, data.batches, settings.model_dump(include=_DECISIVE), software()
    )
    paths = [
        {v: cache_folder / f"{digest(study, f, v)[:32]}.json" for v in variants} for f in folds
    ]
    work = [
        delayed(_run_and_save)(data, fold, settings, lacking)
        for fold, files in zip(folds, paths, strict=True)
        if (lacking := {variant: path for variant, path in files.items() if not _saved(path)})
    ]
    done = len(folds) - len(work)
    progress(done, len(folds))
    workers = max(min(jobs or effective_n_jobs(-1), len(work)), 1)
    # If this process is killed, its workers soon find no work and end too.
    with parallel_config("loky", idle_worker_timeout=_IDLE_SECONDS):
        for _ in Parallel(workers, return_as="generator_unordered")(work):
            done += 1
            progress(done, len(folds))
    return {variant: [_load(files[variant]) for files in paths] for variant in variants}


def _run_and_save(
    data: Dataset, fold: Fold, settings: Settings, paths: dict[Variant, Path]
) -> None:
    # One thread is fastest on matrices this small, and gives the same sums whatever the jobs.
    with threadpool_limits(1):
        for variant, result in run_fold(data, fold, settings, list(paths)):
            write_whole(paths[variant], result.model_dump_json())


def _load(path: Path) -> FoldResult:
    return FoldResult.model_validate_json(path.read_bytes())


def _saved(path: Path) -> bool:
    """Whether a fold is there, and no power cut has damaged it."""
    try:
        return bool(_load(path))
    except (OSError, ValueError):
        return False
