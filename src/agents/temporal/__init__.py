"""Conversations on a fleet of Temporal workers. The log stays in the store."""

from agents._core.util import needs_extra

with needs_extra("temporal"):
    from agents.temporal.client import TemporalConversation
    from agents.temporal.errors import WorkerError
    from agents.temporal.fleet import TemporalFleet
    from agents.temporal.protocol import TemporalResult
    from agents.temporal.worker import conversation_worker

__all__ = [
    "TemporalConversation",
    "TemporalFleet",
    "TemporalResult",
    "WorkerError",
    "conversation_worker",
]
