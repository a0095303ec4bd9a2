"""The bodies of requests and replies. The OpenAPI document is made from these."""

from __future__ import annotations

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from agents.conversation.events import EventType
from agents.conversation.feedback import MAX_COMMENT_CHARS, MAX_TAGS, Feedback, Rating
from agents.conversation.inbox import IfBusy
from agents.conversation.view import owned_by
from agents.exceptions import UserError
from agents.stores import DeferredCall, PendingApproval
from agents.stores.summary import Status

NotBlank = Annotated[str, Field(pattern=r"\S")]
Name = Annotated[str, Field(min_length=1, max_length=512, pattern=r"^[^\x00]*[^\s\x00][^\x00]*$")]
InlineImage = Annotated[
    str,
    # A model server that was given any other URL would fetch it, from inside your network.
    Field(pattern=r"^data:image/", description="A data: URL. Links are not followed."),
]


def _storable(metadata: dict[str, Any]) -> dict[str, Any]:
    try:
        owned_by(None, None, metadata)
    except UserError as error:
        raise ValueError(str(error)) from None
    return metadata


Metadata = Annotated[dict[str, Any], AfterValidator(_storable)]
Cursor = Annotated[str, Field(pattern=r"^[0-9]{1,17}\.[0-9]{1,17}$")]
Tag = Annotated[Name, Field(max_length=100)]
_STAFF_ONLY = "Only staff are shown this."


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
    if_busy: IfBusy = Field("queue", description="What to do if a run is under way.")
    owner: Name | None = Field(None, description="For staff: whose conversation it is.")
    tenant: Name | None = None
    metadata: Metadata | None = Field(None, description="For staff: kept with a first message.")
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


class ByStaff(Given):
    by: Name | None = Field(None, description="Who you are, if the server does not know.")


class Result(Run, ByStaff):
    result: Any
    resume: bool = Field(True, description="Carry on with the run. If not, the reply is empty.")


class Answer(Run):
    answer: Any


class Take(ByStaff):
    force: bool = Field(False, description="Take it from whoever has it.")


class Post(ByStaff):
    text: NotBlank
    private: bool = Field(False, description="For other staff only.")


class HandBack(ByStaff):
    note: str = Field("", description="For the model.")
    to: Name | None = Field(None, description="In place of the agent that had the conversation.")


class Transfer(ByStaff):
    to: Name


class InTenant(Given):
    tenant: Name | None = Field(None, description="For staff who have no tenant of their own.")


class Owning(InTenant):
    owner: Name
    metadata: Metadata | None = None


class Prune(Given):
    older_than_days: float = Field(gt=0, le=36_500)


class Queue(InTenant):
    name: Name | None = None
    limit: int = Field(100, ge=1, le=1000)
    offset: int = Field(0, ge=0, lt=2**63)


class Review(ByStaff):
    """With no rating, comment or tags, it removes the caller's feedback."""

    message: Cursor | None = Field(None, description="Its event's id. By default, the last answer.")
    rating: Rating | None = None
    comment: str = Field("", max_length=MAX_COMMENT_CHARS)
    tags: list[Tag] = Field([], max_length=MAX_TAGS)


class ReviewListing(InTenant):
    conversation_id: Name | None = None
    rating: Rating | None = None
    tag: Tag | None = None
    search: str | None = Field(None, description="Text to find in the comment or the tags.")
    limit: int = Field(100, ge=1, le=1000)
    offset: int = Field(0, ge=0, lt=2**63)


class Cancel(Given):
    grace: float = Field(30, ge=0, le=600, description="Seconds for a tool to finish.")
    withdraw_all: bool = Field(False, description="Also give up the calls of earlier messages.")


class Whose(InTenant):
    owner: Name | None = None
    agent: Name | None = None


class Page(Whose):
    limit: int | None = Field(None, ge=1, lt=2**63)
    offset: int = Field(0, ge=0, lt=2**63)


class Reading(Given):
    as_user: bool = Field(False, description="For staff: only what the user may see.")


class HistoryPage(Reading):
    limit: int | None = Field(None, ge=1, lt=2**63, description="Only the last so many items.")
    before: Cursor | None = Field(None, description="From the page after.")


class EventPage(Reading):
    after: Cursor | None = Field(None, description="From the page before.")
    wait: float = Field(0, ge=0, le=25, description="Seconds to wait if there is nothing yet.")
    limit: int = Field(100, ge=1, le=1000)


class Listing(Whose):
    in_doubt: bool = Field(False, description="Only those with calls in doubt.")
    status: Status | None = None
    taken_by: Name | None = Field(None, description="For staff.")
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


class Question(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    call_id: str
    question: str
    answer_schema: dict[str, Any]
    expires_at: datetime | None


class Waits(BaseModel):
    questions: list[Question] = []
    approvals: list[PendingApproval] = Field([], description=_STAFF_ONLY)
    deferred: list[DeferredCall] = Field([], description=_STAFF_ONLY)


class Turn(Waits):
    """How a run ended."""

    conversation_id: str
    status: Literal["idle", "paused", "with_human", "cancelled"]
    agent: str
    output: Any = Field(description="Text, or a value of the agent's output type. Or null.")
    usage: Spent | None = Field(description=_STAFF_ONLY)


class Queued(BaseModel):
    """The message is stored, and will be answered. To get its reply, send it with this id."""

    conversation_id: str
    status: Literal["queued"] = "queued"
    message_id: str


class Summary(BaseModel):
    """What the store knows of a conversation, less an error's own text."""

    model_config = ConfigDict(from_attributes=True)

    agent: str
    status: Status
    error_code: str | None = Field(description="Why the run failed or was cancelled.")
    in_doubt: bool
    owner: str | None
    tenant: str | None
    queue: str | None
    queued_at: datetime | None
    metadata: dict[str, Any] = Field(description=_STAFF_ONLY)
    taken_by: str | None = Field(description=_STAFF_ONLY)
    reason: str | None = Field(description=f"Why it is with a person. {_STAFF_ONLY}")


class Standing(Summary, Waits):
    """Where a conversation stands."""

    conversation_id: str
    usage: Spent | None = Field(description=_STAFF_ONLY)


class Removed(BaseModel):
    removed: int = Field(description="How many conversations.")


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


class Note(BaseModel):
    type: Literal["note"] = "note"
    agent: str | None = Field(description="Who wrote it.")
    content: str


Item = Annotated[Said | Called | Returned | HandedOver | Note, Field(discriminator="type")]


class Transcript(BaseModel):
    items: list[Item]
    before: str | None = Field(description="For the page before this one, if there may be one.")


class Happened(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    id: str
    type: EventType
    at: datetime
    author: str | None = Field(description="The agent or the member of staff. Null for the user.")
    data: dict[str, Any]


class Events(BaseModel):
    events: list[Happened]
    after: str | None = Field(description="For the next page.")


class Listed(Summary):
    id: str
    title: str
    record_count: int
    created_at: datetime
    updated_at: datetime


class Deferrals(BaseModel):
    deferred: list[DeferredCall]


class Conversations(BaseModel):
    conversations: list[Listed]


class Approvals(BaseModel):
    approvals: list[PendingApproval]


class Reviews(BaseModel):
    feedback: list[Feedback]


class Health(BaseModel):
    status: Literal["ok"] = "ok"


class Problem(BaseModel):
    model_config = ConfigDict(extra="allow")

    code: str
    message: str


class Failure(BaseModel):
    error: Problem
