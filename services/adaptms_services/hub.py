"""The hub: the one place where the store, the workers and the use cases are wired together."""

import gc
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Self

from adaptms.domain.errors import StoreError
from adaptms.domain.events import Erased, Event
from adaptms.formats.options import ReadOptions
from adaptms.store.store import Listener, Store
from adaptms_services.answers.samples import Added
from adaptms_services.app.audit import Audit
from adaptms_services.app.browsing import Browsing
from adaptms_services.app.courses import Courses
from adaptms_services.app.identity import Identity
from adaptms_services.app.models import Models
from adaptms_services.app.overview import Overview
from adaptms_services.app.previews import Previews
from adaptms_services.app.proposals import Proposals
from adaptms_services.app.qc import Qc
from adaptms_services.app.questions import Questions
from adaptms_services.app.releases import Releases
from adaptms_services.app.results import Results
from adaptms_services.app.reviews import Reviews
from adaptms_services.app.samples import Samples
from adaptms_services.app.sites import Sites
from adaptms_services.app.streams import Streams
from adaptms_services.app.tasks import Tasks
from adaptms_services.app.tokens import Tokens
from adaptms_services.app.validation import Validation
from adaptms_services.app.watchers import Watchers
from adaptms_services.app.webhooks import Webhooks
from adaptms_services.app.worklist import Worklist
from adaptms_services.messaging.embedded import LocalScorers
from adaptms_services.scheduler.qualifier import Qualifier
from adaptms_services.scheduler.refresh import Refresher
from adaptms_services.scheduler.timer import Timer
from adaptms_services.scheduler.trainer import TrainingProcess, train
from adaptms_services.scoring.controls import Controls
from adaptms_services.scoring.dispatcher import Dispatcher
from adaptms_services.scoring.worker import Scorer

if TYPE_CHECKING:
    from adaptms.formats.delivery import Upload

# How long a refresh lets new samples be scored first. Without workers, it must not wait for ever.
_SCORE_FIRST_SECONDS = 10


class Hub:
    """Owns a home folder until it is closed.

    A serving hub keeps the schedules and fits in a process of its own. Any other does what it is
    asked, and nothing in the background before `start_scoring`, `wait` or `settle`.
    """

    def __init__(
        self, home: Path, *, serving: bool = False, scorers: int = 1, start: bool = True
    ) -> None:
        self.home, self.serving = home, serving
        with _uncollected(for_good=serving):
            self._store = store = Store(home)
        # For transports: the jobs to hand out, and a place for their shutdown, which comes first.
        self.dispatcher = Dispatcher(store, yields_to_new_samples=serving)
        self.on_close = ExitStack()
        self.scorers: LocalScorers | None = None
        self._scorer, self._scorer_count = Scorer(store.shelf.artifact), scorers
        self._starting = threading.Lock()
        self._process = TrainingProcess() if serving else None
        self._qualifier = qualifier = Qualifier(store, self._scorer)
        refresher = Refresher(store, self._process or train, self._score_first, qualifier)
        self._timer = Timer(store, refresher, qualifier)

        self.samples, self.tasks, self.results = Samples(store), Tasks(store), Results(store)
        self.models, self.sites = Models(store, refresher), Sites(store, self._scorer, qualifier)
        self.previews, self.browsing = Previews(store, self._scorer), Browsing(store, self._scorer)
        self.audit, self.tokens = Audit(store, refresher), Tokens(store)
        self.streams, self.webhooks = Streams(store, self.audit), Webhooks(store)
        self._controls = Controls(store, self._scorer)
        self.qc = Qc(store, self._controls)
        self.releases, self.reviews = Releases(store), Reviews(store)
        self.proposals = Proposals(store, self._scorer, refresher)
        self.watchers = Watchers(store, serving)
        self.identity, self.validation = Identity(store), Validation(store, self._scorer)
        self.courses = Courses(store, self.previews)
        self.questions = Questions(store, self.tasks, self._process or train)
        self.overview = Overview(store, self.identity, self.tasks, self.sites)
        self.worklist = Worklist(store, self.proposals, self.sites, self.watchers)

        self._wired = ExitStack()
        self._wired.callback(store.close)
        self._wired.enter_context(store.listening(self._notice))
        if serving:
            # A sample passes through several threads; by default each hand-over can take 5 ms.
            sys.setswitchinterval(0.001)
            gc.set_threshold(50_000, 20, 100)
            self._controls.catch_up()  # before any worker is given a job
            if start:
                self.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def problem(self) -> str | None:
        """Why results are not being recorded."""
        return (self.scorers.problem if self.scorers else None) or self._store.problem()

    def listening(self, listener: Listener) -> AbstractContextManager[None]:
        """Have events told as they are recorded. A listener only takes note, and returns."""
        return self._store.listening(listener)

    def start(self) -> None:
        """Begin a serving hub's own work, once. It starts by looking at every sample."""
        self.start_scoring()
        self._timer.start()

    def start_scoring(self) -> LocalScorers:
        """Start the hub's own scorers, once."""
        with self._starting:
            if self.scorers is None:
                self._controls.catch_up()
                self.scorers = LocalScorers(self.dispatcher, self._scorer, self._scorer_count)
            return self.scorers

    def build_first_models(self) -> None:
        """Give each task its model and each site its standing now, not within a second."""
        self._timer.catch_up()
        self._qualifier.review()

    def add_to_score(
        self, files: Sequence["Upload"], sheet: "Upload | None", options: ReadOptions, actor: str
    ) -> Added:
        """Store files whose results are waited for."""
        # A labelled sample is scored by a model that has not learnt from it, where one can be had.
        self.build_first_models()
        added = self.samples.add_files(files, sheet, options, actor)
        self.build_first_models()
        return added

    def wait(self, sample_ids: Iterable[str] | None = None, timeout: float | None = None) -> bool:
        """Until these samples, or all, have every result that is due. False if time runs out."""
        scorers, samples = self.start_scoring(), None if sample_ids is None else list(sample_ids)
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        while not self.dispatcher.wait(samples, min(0.5, deadline - time.monotonic())):
            if scorers.problem:
                raise StoreError(scorers.problem)
            if time.monotonic() >= deadline or self.dispatcher.closed:
                return False
        return True

    def settle(self) -> None:
        """Do all that a serving hub would do next, short of scheduled refreshes."""
        self.build_first_models()
        self.wait()
        self._qualifier.review()  # those results may show a drift
        self.wait()
        self._timer.announce()
        self._timer.watch()

    def close(self) -> None:
        """Finish what is in hand. Whatever is left is found again at the next start."""
        self.dispatcher.close()
        try:
            self.on_close.close()
        finally:
            if self._process:
                self._process.close()
            self._timer.close()
            if self.scorers:
                self.scorers.close()
            self._wired.close()

    def _score_first(self, sample_ids: Iterable[str]) -> None:
        self.wait(sample_ids, _SCORE_FIRST_SECONDS if self.serving else None)

    def _notice(self, recorded: Sequence[Event]) -> None:
        if isinstance(recorded[-1], Erased):
            self._scorer.forget()
        self._qualifier.census.notice(recorded)
        try:
            self._controls.notice(recorded)
        finally:
            self.dispatcher.notice(recorded)


@contextmanager
def _uncollected(*, for_good: bool) -> Iterator[None]:
    """Looking for garbage would walk what is loaded again and again: 170 ms at 10,000 samples."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
        gc.freeze()
        if not for_good:
            gc.unfreeze()  # into the oldest generation, which is seldom looked at
    finally:
        if collecting:
            gc.enable()
