"""Ready-made parts: retrieval, reading and searching the web, and `guardrails`."""

from agents.toolkit import guardrails
from agents.toolkit.browser import Browser
from agents.toolkit.index import FilteringIndex, Index, Passage
from agents.toolkit.keyless_search import DDGSSearch, web_search
from agents.toolkit.retriever import Retriever
from agents.toolkit.search import SearchResult
from agents.toolkit.serper import SerperSearch
from agents.toolkit.sqlite_index import SQLiteIndex
from agents.toolkit.web_errors import AddressRefusedError, WebError
from agents.toolkit.web_reader import Page, WebReader

__all__ = [
    "AddressRefusedError",
    "Browser",
    "DDGSSearch",
    "FilteringIndex",
    "Index",
    "Page",
    "Passage",
    "Retriever",
    "SQLiteIndex",
    "SearchResult",
    "SerperSearch",
    "WebError",
    "WebReader",
    "guardrails",
    "web_search",
]
