"""The client of a hub in this process, for a command on a home that no hub serves."""

import httpx

from adaptms.formats.options import ReadOptions
from adaptms_services.address import home_token
from adaptms_services.answers.results import ScoredFiles
from adaptms_services.client import Client, Files, Named, Query, sent_as
from adaptms_services.hub import Hub


class OwnHub(Client):
    """It speaks the API like any other, except to score its owner's files where they lie."""

    def __init__(self, hub: Hub, token: str | None) -> None:
        owner = home_token(hub.home)
        super().__init__("http://localhost", token or owner, _App(hub, owner))
        self._hub, self._is_owner = hub, token is None

    def score(self, files: Files, sheet: Named | None = None, options: Query = None) -> ScoredFiles:
        """Starting the app would take longer than scoring a run."""
        from adaptms.formats.delivery import Upload

        has_pipe = not all(path.is_file() for path, _ in filter(None, [*files, sheet]))
        if has_pipe or not self._is_owner:  # a pipe can be read only once, so it is uploaded
            return super().score(files, sheet, options)
        hub, given = self._hub, ReadOptions.model_validate(dict(options or {}))
        uploads = [Upload(path, sent_as(name)) for path, name in files]
        beside = sheet and Upload(sheet[0], sent_as(sheet[1]))
        added = hub.add_to_score(uploads, beside, given, hub.tokens.owner.name)
        hub.wait(added.samples)
        seqs, skipped = hub.results.settled(added.samples)
        results = [found.parsed() for found in hub.results.present(seqs)]
        return ScoredFiles.extending(added, skipped=skipped, pending=[], results=results)


class _App(httpx.BaseTransport):
    """Put together at the first request."""

    def __init__(self, hub: Hub, home_token: str) -> None:
        self._hub, self._token = hub, home_token
        self._started: httpx.BaseTransport | None = None

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        from adaptms_services.web.app import create_app
        from adaptms_services.web.in_process import InProcess

        if self._started is None:
            self._started = InProcess(create_app(self._hub, on_demand=True, home_token=self._token))
        return self._started.handle_request(request)

    def close(self) -> None:
        if self._started:
            self._started.close()
