"""The Agent2Agent protocol: serve an agent, and use agents that are served elsewhere."""

import warnings

from agents._core.util import needs_extra

with needs_extra("a2a"), warnings.catch_warnings():
    # The SDK says this on import wherever OpenTelemetry is installed, which with us it always is.
    warnings.filterwarnings("ignore", "Legacy A2A tracing", DeprecationWarning)
    from agents.a2a.app import create_app
    from agents.a2a.peer import RemoteAgentError
    from agents.a2a.remote_agent import RemoteAgent
    from agents.serving import running, serve

__all__ = ["RemoteAgent", "RemoteAgentError", "create_app", "running", "serve"]
