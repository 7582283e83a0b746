"""What the JSON bodies of requests have in common."""

from codecs import BOM_UTF8
from typing import Annotated

import orjson
from fastapi import HTTPException, Request
from pydantic import BaseModel, ConfigDict, StringConstraints

Reason = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]


async def strict_json(request: Request) -> None:
    """FastAPI's parser lets in NaN, Infinity and half a character, which nothing can store."""
    is_parsed = getattr(request.scope["route"], "body_field", None) is not None
    kind = request.headers.get("content-type", "application/json").partition(";")[0]
    if is_parsed and kind.strip().lower().endswith("json") and (body := await request.body()):
        try:
            orjson.loads(body.removeprefix(BOM_UTF8))
        except orjson.JSONDecodeError as error:
            raise HTTPException(422, f"the body is not valid JSON in UTF-8: {error}") from None


class Body(BaseModel):
    """A misspelt field is an error, not a default."""

    model_config = ConfigDict(extra="forbid", frozen=True)


class Reasoned(Body):
    """A decision, and why it was made, for the ledger."""

    reason: Reason = "no reason given"
