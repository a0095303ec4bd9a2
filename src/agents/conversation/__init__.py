"""Conversations that outlive the process, and the host that keeps many of them going."""

from agents.conversation.core import Attention, TurnOptions
from agents.conversation.door import Conversation
from agents.conversation.events import Event, RunInfo
from agents.conversation.feedback import Feedback, find_feedback
from agents.conversation.host import Host
from agents.conversation.hosted_run import Fleet, HostedRun
from agents.conversation.starts import Start
from agents.engine.undo import UndoReport
from agents.stored.context import copied as copied_context

__all__ = [
    "Attention",
    "Conversation",
    "Event",
    "Feedback",
    "Fleet",
    "Host",
    "HostedRun",
    "RunInfo",
    "Start",
    "TurnOptions",
    "UndoReport",
    "copied_context",
    "find_feedback",
]
