"""A team of agents as an HTTP service."""

from agents._core.util import needs_extra

with needs_extra("server"):
    from agents.server.app import create_app
    from agents.serving import running, serve

__all__ = ["create_app", "running", "serve"]
