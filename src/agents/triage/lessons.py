"""What triage has been taught, as it is kept in a store.

A lesson holds the request's text and no vector, so it serves whatever the embedder.
"""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass

from agents.models.sender import Sender
from agents.stores import Annotation, Store

MAX_LESSONS = 3_000
"""The fit takes time cubic, and memory quadratic, in their number."""

MAX_CORRECTIONS = 500
MAX_PER_USER = 200
"""So that no user can push the others' lessons out."""


@dataclass(frozen=True, slots=True)
class Lesson:
    """A request, and who should get it."""

    text: str
    agent: str | None
    """None is nobody."""

    voice: str | None = None
    """Stands for the user who sent it. None if it is a person's correction."""

    offered: tuple[str, ...] = ()
    """The handoffs that the fallback chose among."""

    stands_for: float = 1.0
    """An audit is one of many requests like it, which were routed without a label.

    It is 0 for one that was picked because it was suspect, and so is no sample of the traffic.
    """

    overruled: str | None = None
    """The agent that triage was sure of, if an audit found another."""


def voice_of(sender: Sender, thread: str | None) -> str:
    """The owner, or failing that the conversation, session or run."""
    return _digest(
        sender.tenant, sender.owner, None if sender.owner else sender.conversation_id or thread
    )


async def save_lesson(store: Store, name: str, lesson: Lesson, sender: Sender) -> None:
    key = _digest(lesson.text.casefold())
    if lesson.voice is None:
        collection, keep = f"triage/corrections/{name}", MAX_CORRECTIONS
    else:
        collection, keep = f"triage/lessons/{name}", MAX_LESSONS
        key = f"{lesson.voice}/{int(key, 16) % MAX_PER_USER}"
    # The conversation may be kept in another store.
    id = sender.conversation_id
    is_here = id is not None and await store.info(id) is not None
    data = {
        "agent": lesson.agent,
        "voice": lesson.voice,
        "offered": list(lesson.offered),
        "stands_for": lesson.stands_for,
        "overruled": lesson.overruled,
    }
    annotation = Annotation(
        collection,
        key,
        data,
        text=lesson.text,
        conversation_id=id if is_here else None,
        owner=sender.owner,
        tenant=sender.tenant,
    )
    await store.annotate([annotation], keep=keep)


async def load_lessons(store: Store, name: str) -> list[Lesson]:
    """The oldest first."""
    found = [
        *reversed(await store.annotations(f"triage/lessons/{name}", limit=MAX_LESSONS)),
        *reversed(await store.annotations(f"triage/corrections/{name}", limit=MAX_CORRECTIONS)),
    ]
    return [
        Lesson(
            each.text,
            each.data["agent"],
            each.data["voice"],
            tuple(each.data["offered"]),
            each.data["stands_for"],
            each.data["overruled"],
        )
        for each in sorted(found, key=lambda each: each.at)
    ]


def _digest(*parts: str | None) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:24]
