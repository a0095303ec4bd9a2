"""A local web page for talking to a team, and for looking into its stored conversations."""

from agents._core.util import needs_extra

with needs_extra("studio"):
    import nicegui  # noqa: F401 - first, so that a missing extra is named as this one

from agents.studio.server import running_studio, serve_studio

__all__ = ["running_studio", "serve_studio"]
