"""What goes in A2A messages: content, what a task waits for, and the replies to that."""

from __future__ import annotations

import base64
import hashlib
import json
import mimetypes
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Any, Literal, TypeAlias

from a2a.helpers import new_data_part
from a2a.types import Message, Part, Task, TaskState, TaskStatus
from a2a.utils.errors import ContentTypeNotSupportedError, InvalidParamsError
from google.protobuf.json_format import MessageToDict
from pydantic import BaseModel, TypeAdapter, ValidationError

from agents._core.data_urls import data_url
from agents._core.unicode import encodable
from agents._core.util import Json
from agents.exceptions import UserError
from agents.messages import Content
from agents.serving.service import Decision

UNDER_WAY = (TaskState.TASK_STATE_SUBMITTED, TaskState.TASK_STATE_WORKING)
WAITING = (TaskState.TASK_STATE_INPUT_REQUIRED, TaskState.TASK_STATE_AUTH_REQUIRED)
STOPPED = (TaskState.TASK_STATE_FAILED, TaskState.TASK_STATE_CANCELED)
DROP_UNANSWERED = "drop_unanswered"
"""A key of a message's metadata."""

CALLS_ONLY = "calls_only"
"""Another, on decisions: make the calls, and ask no model until the task is carried on."""

RESUME_CANCELLED = "resume_cancelled"
"""Another: the message is meant to carry its task on, even if that has been cancelled."""

STAFF = "staff"
"""Another, on a message that a member of staff wrote: their name."""

Awaited: TypeAlias = Literal["result", "staff"]
INPUT_MODES = ["text/plain", "application/json", "image/*"]


class Approval(BaseModel):
    """A call that waits for a decision."""

    call_id: str
    tool_name: str
    arguments: str
    """JSON text, because a data part would turn its integers into floats."""

    scope: str = ""
    """The same for all of one agent's calls to one tool, and for no others."""


class Question(BaseModel):
    """A tool's question to the user."""

    call_id: str
    question: str
    answer_schema: Json


class Answer(BaseModel):
    call_id: str
    answer: Any


_APPROVALS, _DECISIONS = TypeAdapter(list[Approval]), TypeAdapter(list[Decision])
_QUESTIONS, _ANSWERS = TypeAdapter(list[Question]), TypeAdapter(list[Answer])


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]


def text_part(text: str, media_type: str = "") -> Part:
    return Part(text=encodable(text), media_type=media_type)


def requests_part(approvals: Iterable[Approval], questions: Iterable[Question]) -> Part:
    data = {"approvals": [each.model_dump() for each in approvals]}
    if asked := [each.model_dump() for each in questions]:
        data["questions"] = asked
    return new_data_part(json.loads(encodable(json.dumps(data, ensure_ascii=False))))


def approvals_in(parts: Iterable[Part]) -> list[Approval]:
    """Another maker's agent may use the key in some other way, and then there are none."""
    try:
        return _APPROVALS.validate_python(_listed(parts, "approvals") or [])
    except ValidationError:
        return []


def questions_in(parts: Iterable[Part]) -> list[Question]:
    try:
        return _QUESTIONS.validate_python(_listed(parts, "questions") or [])
    except ValidationError:
        return []


def has_requests(parts: Iterable[Part]) -> bool:
    """Whether they list what is wanted, so that their words are no question."""
    return _listed(parts, "approvals") is not None


def awaited_part(awaited: Awaited) -> Part:
    return new_data_part({"waiting_for": awaited})


def awaited_in(status: TaskStatus) -> Awaited | None:
    """What a task that is working waits for, if no agent is at work on it."""
    awaited = _listed(status.message.parts, "waiting_for") if status.state in UNDER_WAY else None
    return awaited if awaited in ("result", "staff") else None


def staff_messages(task: Task) -> list[Message]:
    return [message for message in task.history if STAFF in message.metadata]


def answers_part(answers: Iterable[Answer]) -> Part:
    return new_data_part({"answers": [each.model_dump() for each in answers]})


def answers_in(parts: Iterable[Part]) -> list[Answer] | None:
    if (given := _listed(parts, "answers")) is None:
        return None
    try:
        return _ANSWERS.validate_python(given)
    except ValidationError:
        shape = '{"answers": [{"call_id": "...", "answer": ...}]}'
        raise InvalidParamsError(f"Answers have the form {shape}.") from None


def as_answer(parts: Sequence[Part], schema: Json) -> Any:
    """A data part's value, or else text, which is read as JSON if only that fits the schema."""
    from jsonschema import Draft202012Validator

    if data := [_data(part) for part in parts if part.HasField("data")]:
        return data[0]
    if not isinstance(text := as_input(parts), str):
        raise ContentTypeNotSupportedError("An answer is text or data.")
    if not Draft202012Validator(schema).is_valid(text):
        with suppress(ValueError, RecursionError):
            value = json.loads(text)
            json.dumps(value, allow_nan=False)
            return value
    return text


def decisions_part(decisions: Iterable[Decision]) -> Part:
    return new_data_part({"decisions": [asdict(each) for each in decisions]})


def decisions_in(parts: Iterable[Part]) -> list[Decision] | None:
    """Only a data part can decide. Text never does, so nor does anything that a model wrote."""
    if (given := _listed(parts, "decisions")) is None:
        return None
    try:
        return _DECISIONS.validate_json(json.dumps(given), strict=True)
    except ValidationError:
        shape = '{"decisions": [{"call_id": "...", "approved": true}]}'
        raise InvalidParamsError(f"Decisions have the form {shape}.") from None


def has_flag(message: Message, key: str) -> bool:
    return MessageToDict(message.metadata).get(key) is True


def as_text(parts: Iterable[Part]) -> str:
    """Text parts run together, as they are often pieces of a stream. Others get a line each."""
    return "".join(part.text if part.HasField("text") else f"\n{_line(part)}\n" for part in parts)


def as_input(parts: Sequence[Part]) -> Any:
    """A caller's message as a user's input, whatever role it claims."""
    texts, images = [], []
    for part in parts:
        if part.HasField("text") or part.HasField("data"):
            texts.append(part.text if part.HasField("text") else _line(part))
        elif part.raw and part.media_type.startswith("image/"):
            url = f"data:{part.media_type};base64,{base64.b64encode(part.raw).decode()}"
            images.append({"type": "input_image", "image_url": url})
        else:
            raise ContentTypeNotSupportedError(
                "Send text, data, or the bytes of an image. Links are not followed."
            )
    text = "\n\n".join(texts)
    if not images and not text.strip():
        raise InvalidParamsError("The message is empty.")
    content = [{"type": "input_text", "text": text}, *images] if text.strip() else images
    return [{"role": "user", "content": content}] if images else text


def attachments(content: Content) -> list[Part]:
    """The images and files in a user's message."""
    given = [] if isinstance(content, str) else content
    return list(filter(None, map(_attachment, given)))


def _attachment(part: Json) -> Part | None:
    if not (source := part.get("image_url") or part.get("file_data") or part.get("file_url")):
        return None
    name = part.get("filename")
    media_type: str | None
    if (inline := data_url(source)) and inline.is_base64:
        media_type, data = ";".join([inline.media_type, *inline.parameters]), inline.data
    elif part.get("file_data") and not inline:  # Bare base64.
        media_type, data = mimetypes.guess_type(name or "")[0], source
    else:
        return Part(url=source, filename=name)
    try:
        return Part(raw=base64.b64decode(data), media_type=media_type, filename=name)
    except ValueError as error:
        raise UserError(f"The data of {name or 'an attachment'} is not base64: {error}.") from error


def _line(part: Part) -> str:
    if part.HasField("data"):
        return json.dumps(_data(part), ensure_ascii=False)
    about = " ".join(filter(None, (part.filename, part.media_type, part.url)))
    if not part.raw:
        return f"[File: {about}]"
    if part.media_type.startswith(("text/", "application/json")):
        with suppress(UnicodeDecodeError):
            return f"[File: {about}]\n{part.raw.decode('utf-8-sig')}"
    return f"[File: {about}. Its data is left out.]"


def _listed(parts: Iterable[Part], key: str) -> Any:
    found = (_data(part) for part in parts if part.HasField("data"))
    return next((data[key] for data in found if isinstance(data, dict) and key in data), None)


def _data(part: Part) -> Any:
    return _with_integers(MessageToDict(part.data))


def _with_integers(value: Any) -> Any:
    if isinstance(value, dict):  # Sorted, since protobuf's order differs from one time to the next.
        return {key: _with_integers(value[key]) for key in sorted(value)}
    if isinstance(value, list):
        return [_with_integers(each) for each in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
