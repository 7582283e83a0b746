"""Answers about webhooks."""

from pydantic import Field

from adaptms.domain.types import Value


class Webhook(Value):
    url: str
    delivered_seq: int
    error: str | None = Field(description="Why it is stuck, if it is.")


class NewWebhook(Value):
    url: str
    secret: str = Field(description="Signs each request. It is not shown again.")
