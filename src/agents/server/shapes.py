"""The bodies of requests and replies. The OpenAPI document is made from these."""

from __future__ import annotations

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from agents.stores import PendingApproval
from agents.stores.summary import Status

NotBlank = Annotated[str, Field(pattern=r"\S")]
Name = Annotated[str, Field(min_length=1, max_length=512)]
InlineImage = Annotated[
    str,
    # A model server that was given any other URL would fetch it, from inside your network.
    Field(pattern=r"^data:image/", description="A data: URL. Links are not followed."),
]


class Given(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Text(Given):
    type: Literal["input_text"]
    text: NotBlank


class Image(Given):
    type: Literal["input_image"]
    image_url: InlineImage


Parts = Annotated[list[Annotated[Text | Image, Field(discriminator="type")]], Field(min_length=1)]


class Run(Given):
    stream: bool = Field(False, description="Reply with server-sent events.")


class Send(Run):
    message: NotBlank | Parts = Field(description="What the user says.")
    message_id: Name | None = Field(None, description="Makes it safe to repeat the request.")
    drop_unanswered: bool = Field(
        False, description="Hide from the model the messages sent since its last answer."
    )


class FoundResult(Given):
    """What a call in doubt turns out to have returned."""

    result: Any


class Resume(Run):
    resolve: dict[str, Literal["retry", "skip"] | FoundResult] = Field(
        {}, description="By call id, what to do about calls in doubt."
    )


class Decide(Run):
    by: Name | None = Field(None, description="Who decided, for the record.")
    always: bool = Field(False, description="Also for this agent's other calls to the tool.")
    resume: bool = Field(True, description="Carry on with the run. If not, the reply is empty.")


class Approve(Decide):
    arguments: dict[str, Any] | None = Field(None, description="In place of the model's.")


class Reject(Decide):
    message: str | None = Field(None, description="What the model is told.")


class Cancel(Given):
    grace: float = Field(30, ge=0, le=600, description="Seconds for a tool to finish.")


class Page(Given):
    limit: int | None = Field(None, ge=1, lt=2**63)
    offset: int = Field(0, ge=0, lt=2**63)


class HistoryPage(Given):
    limit: int | None = Field(None, ge=1, lt=2**63, description="Only the last so many items.")
    before: str | None = Field(
        None, pattern=r"^[0-9]{1,17}\.[0-9]{1,17}$", description="From the page after."
    )


class Listing(Given):
    in_doubt: bool = Field(False, description="Only those with calls in doubt.")
    status: Status | None = None
    search: str | None = Field(None, description="Text to find in the id or the title.")
    limit: int = Field(100, ge=1, le=1000)
    offset: int = Field(0, ge=0, lt=2**63)


class Spent(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    requests: int
    input_tokens: int
    output_tokens: int
    total_tokens: int
    cost_usd: float | None = Field(description="Of the models that have a price.")
    unpriced_models: list[str]


class Turn(BaseModel):
    """How a run ended."""

    conversation_id: str
    status: Literal["idle", "paused", "cancelled"]
    agent: str
    output: Any = Field(description="Text, or a value of the agent's output type. Null if paused.")
    approvals: list[PendingApproval]
    usage: Spent


class Standing(BaseModel):
    """Where a conversation stands."""

    conversation_id: str
    status: Status
    error_code: str | None = Field(description="Why the run failed or was cancelled.")
    in_doubt: bool
    agent: str
    approvals: list[PendingApproval]
    usage: Spent


class Cancelled(BaseModel):
    cancelled: bool = Field(description="False if there was no run to cancel.")


class Said(BaseModel):
    type: Literal["message"] = "message"
    role: str
    agent: str | None = Field(description="Who said it, unless the user did.")
    content: str | list[dict[str, Any]]


class Called(BaseModel):
    type: Literal["tool_call"] = "tool_call"
    agent: str
    call_id: str
    tool_name: str
    arguments: str


class Returned(BaseModel):
    type: Literal["tool_result"] = "tool_result"
    call_id: str
    output: str


class HandedOver(BaseModel):
    type: Literal["handoff"] = "handoff"
    source: str
    target: str


Item = Annotated[Said | Called | Returned | HandedOver, Field(discriminator="type")]


class Transcript(BaseModel):
    items: list[Item]
    before: str | None = Field(description="For the page before this one, if there may be one.")


class Listed(BaseModel):
    """A line of the store's listing, less the error's own text."""

    model_config = ConfigDict(from_attributes=True)

    id: str
    agent: str
    status: Status
    title: str
    record_count: int
    created_at: datetime
    updated_at: datetime
    error_code: str | None
    in_doubt: bool


class Conversations(BaseModel):
    conversations: list[Listed]


class Approvals(BaseModel):
    approvals: list[PendingApproval]


class Health(BaseModel):
    status: Literal["ok"] = "ok"


class Problem(BaseModel):
    model_config = ConfigDict(extra="allow")

    code: str
    message: str


class Failure(BaseModel):
    error: Problem
