"""Models that wrap models: fallback, caches, limits, and tool calls written as text."""

from agents.wrappers.cache import CachedModel
from agents.wrappers.fallback import FallbackModel
from agents.wrappers.limit import Limit, LimitedModel
from agents.wrappers.semantic_cache import SemanticCachedModel
from agents.wrappers.text_tools import TextToolsModel
from agents.wrappers.tool_format import ToolFormat

__all__ = [
    "CachedModel",
    "FallbackModel",
    "Limit",
    "LimitedModel",
    "SemanticCachedModel",
    "TextToolsModel",
    "ToolFormat",
]
