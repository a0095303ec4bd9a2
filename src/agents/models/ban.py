"""Lets a test forbid calls to real models. Every way to a provider asks here first."""

from __future__ import annotations


class FailedTest(AssertionError):
    """A fault in a test, and not in a tool. No model is told of it, and it ends the whole run."""


class RealModelCall(FailedTest):
    """A real model was called while that was forbidden."""


bans: dict[object, list[RealModelCall]] = {}
"""The calls that each ban has refused, the latest ban last. They hold for every thread."""


def refuse_if_banned(provider: str) -> None:
    for refused in list(bans.values())[-1:]:
        error = RealModelCall(
            f"Real models are forbidden here, and one was about to be called through {provider}. "
            "Give the agent a ScriptedModel or a ReplayModel, or mark the test real_models."
        )
        refused.append(error)
        raise error
