"""Where conversations are kept: an append-only log for each, with one writer at a time."""

from agents.stores.annotation import Annotation
from agents.stores.base import Claim, Store
from agents.stores.memory import MemoryStore
from agents.stores.postgres import PostgresStore
from agents.stores.sqlite import SQLiteStore
from agents.stores.summary import ConversationInfo, DeferredCall, PendingApproval, Summary

__all__ = [
    "Annotation",
    "Claim",
    "ConversationInfo",
    "DeferredCall",
    "MemoryStore",
    "PendingApproval",
    "PostgresStore",
    "SQLiteStore",
    "Store",
    "Summary",
]
