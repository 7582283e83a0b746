"""Everything that adaptms keeps in Redis, by name."""

# Public streams: each entry has the one field `json`.
SAMPLES = "adaptms:samples"
RESULTS = "adaptms:results"
EVENTS = "adaptms:events"
DEAD = "adaptms:dead"
PUBLISHED = {"results": RESULTS, "events": EVENTS, "dead": DEAD}
FIELD = b"json"

# Workers of every release enrol as its consumers. The first also read it, so it stays empty.
ROSTER = "adaptms:jobs"
ANSWERS = "adaptms:answers"
ARTIFACTS = "adaptms:bundles"  # hash: model or calibration id -> its bytes
WATCHERS = "adaptms:watchers"  # hash: watcher -> its latest report, until the hub takes it

HUB_GROUP = "hub"  # reads samples and answers, with one consumer of the same name
WORKER_GROUP = "workers"

STORE = "adaptms:store"  # the id of the store that this database belongs to
LEASE = "adaptms:hub"  # where that store is being served from; expires
BUILD = "adaptms:build"  # of the hub's code
ERASURES = "adaptms:erasures"  # changes with each erasure that Redis has been cleared of
RETRACTIONS = "adaptms:retractions"  # set: withdrawals, erasures and revocations, for a restore
REWRITE = "adaptms:rewrite"  # exists while Redis's files may hold something erased
TRIES = "adaptms:tries"  # hash: entry of the samples stream -> tries to store it


def jobs(build: str) -> str:
    """A stream for each build, so that a worker can get no job that it might misread."""
    return f"adaptms:jobs:{build}"


def heartbeat(worker: str) -> str:
    """Exists while a worker lives."""
    return f"adaptms:worker:{worker}"


def cursor(stream: str) -> str:
    """The last ledger entry that was published on a stream."""
    return f"{stream}:cursor"
