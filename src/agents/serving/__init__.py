"""What all of our servers share: who may call them, and how they start and stop."""

from agents.serving.callers import Caller
from agents.serving.guard import Guarded, GuardOptions, guarded
from agents.serving.listening import running, serve

__all__ = ["Caller", "GuardOptions", "Guarded", "guarded", "running", "serve"]
