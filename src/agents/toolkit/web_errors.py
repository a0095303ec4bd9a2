"""What can go wrong on the web."""

from agents.exceptions import ToolError

__all__ = ["AddressRefusedError", "WebError"]


class WebError(ToolError):
    """A page could not be read, or a search failed. In a tool, the model is told why."""


class AddressRefusedError(WebError):
    """A URL, or one that it redirects to, leads to an address that is not public."""
