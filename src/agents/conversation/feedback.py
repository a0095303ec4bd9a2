"""What people have said about a message."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, TypeAlias

from agents._core.util import Json
from agents.exceptions import UserError
from agents.stores import Annotation, ConversationInfo, Store

Rating: TypeAlias = Literal["good", "bad"]

MAX_TAGS = 8
MAX_COMMENT_CHARS = 10_000
_MAX_TAG_CHARS = 100
_COLLECTION = "feedback"


@dataclass(frozen=True, slots=True)
class Feedback:
    """One person's view of one message."""

    conversation_id: str
    message: str
    """The id of the message's event."""

    rating: Rating | None
    comment: str
    tags: tuple[str, ...]
    by: str | None
    trace_id: str | None
    """That of the message's run."""

    at: datetime


async def find_feedback(
    store: Store,
    *,
    tag: str | None = None,
    rating: Rating | None = None,
    search: str | None = None,
    conversation_id: str | None = None,
    tenant: str | None = None,
    limit: int | None = 100,
    offset: int = 0,
) -> list[Feedback]:
    """The newest first. `search` is plain text to find in the comment or the tags."""
    _check_rating(rating)
    found = await store.annotations(
        _COLLECTION,
        label=_label(rating, tag and tag.strip().casefold()) if rating or tag else None,
        search=search,
        conversation_id=conversation_id,
        tenant=tenant,
        limit=limit,
        offset=offset,
    )
    return [_feedback_in(each) for each in found]


def _feedback_in(saved: Annotation) -> Feedback:
    fields: Json = saved.data | {"tags": tuple(saved.data["tags"])}
    return Feedback(conversation_id=saved.conversation_id or "", at=saved.at, **fields)


async def save_feedback(
    store: Store,
    info: ConversationInfo,
    message: str,
    rating: Rating | None,
    comment: str,
    tags: Iterable[str],
    by: str | None,
    trace_id: str | None,
) -> None:
    _check_rating(rating)
    if not isinstance(comment, str) or len(comment) > MAX_COMMENT_CHARS:
        raise UserError(f"A comment is text of at most {MAX_COMMENT_CHARS:,} characters.")
    if not isinstance(by, str | None):
        raise UserError(f"by is the name of whoever gives the feedback, not {by!r:.100}.")
    names = _tags([tags] if isinstance(tags, str) else list(tags))
    key = hashlib.sha256(json.dumps([info.id, message, by]).encode()).hexdigest()
    if not (rating or comment.strip() or names):
        return await store.remove_annotations(_COLLECTION, [key])
    data = {"message": message, "rating": rating, "comment": comment, "tags": list(names)}
    labels = {_label(each, tag) for each in (None, rating) for tag in (None, *names) if each or tag}
    saved = Annotation(
        _COLLECTION,
        key,
        data | {"by": by, "trace_id": trace_id},
        tuple(sorted(labels)),
        "\n".join([comment, *names]),
        info.id,
        info.owner,
        info.tenant,
    )
    return await store.annotate([saved])


def _tags(given: list[str]) -> tuple[str, ...]:
    fit = (isinstance(tag, str) and 0 < len(tag.strip()) <= _MAX_TAG_CHARS for tag in given)
    if len(given) > MAX_TAGS or not all(fit):
        raise UserError(f"Give at most {MAX_TAGS} tags, each of 1 to {_MAX_TAG_CHARS} characters.")
    return tuple(dict.fromkeys(tag.strip().casefold() for tag in given))


def _label(rating: Rating | None, tag: str | None) -> str:
    """A store finds by one label, so there is one for each pair."""
    return f"{rating or ''}:{tag or ''}"


def _check_rating(rating: object) -> None:
    if rating not in (None, "good", "bad"):
        raise UserError(f'A rating is "good", "bad" or None, not {rating!r:.100}.')
