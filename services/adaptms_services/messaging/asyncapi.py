"""The public streams in AsyncAPI 3, which FastStream generates from their types."""

from importlib.metadata import version

from faststream import AsyncAPI
from faststream.redis import RedisBroker

from adaptms import NOTICE
from adaptms.domain.ledger import LedgerEntry
from adaptms.domain.result import Result
from adaptms.domain.types import Json
from adaptms_services.answers.redis import DeadLetter
from adaptms_services.ingest.events import EventBody
from adaptms_services.messaging.streams import keys

_SENT = {
    keys.RESULTS: (Result, "Each recorded result, once and in order."),
    keys.EVENTS: (LedgerEntry, "Model decisions, drift and changed calls."),
    keys.DEAD: (DeadLetter, "Refused events and jobs given up."),
}


def document() -> Json:
    """Actions are the hub's. This broker never connects: the hub's also has internal streams."""
    broker = RedisBroker()

    @broker.subscriber(stream=keys.SAMPLES, title=keys.SAMPLES)
    def samples(event: EventBody) -> None:
        """Measurements, labels and metadata."""

    for stream, (schema, description) in _SENT.items():
        broker.publisher(stream=stream, title=stream, schema=schema, description=description)
    about = f"A payload is the value of an entry's one field, `json`. {NOTICE}"
    api = AsyncAPI(broker, title="adaptms", version=version("adaptms"), description=about)
    found: Json = api.to_specification().to_jsonable()
    for message in found["components"]["messages"].values():
        del message["correlationId"]  # a header of FastStream's envelope, which is not used
    return found
