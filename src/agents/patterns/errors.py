"""Why a pattern could not give an output."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NoReturn

from agents.exceptions import ToolError
from agents.items import FinishedCall


class PatternError(ToolError):
    """A pattern cannot go on. A model that called it as a tool is told this text."""


class StepRejected(PatternError):
    """Whoever had to approve a step refused."""


class TransactionFailed(PatternError):
    """A transaction failed, and has been rolled back as far as it could be."""

    def __init__(
        self,
        cause: str,
        undone: Sequence[FinishedCall],
        undo_failed: Sequence[tuple[FinishedCall, str]],
        without_undo: Sequence[FinishedCall],
        uncertain: Sequence[FinishedCall],
    ) -> None:
        groups = {
            "Undone": undone,
            "Could not be undone": [call for call, _ in undo_failed],
            "Ran, with no undo": without_undo,
            "May have taken effect": uncertain,
        }
        told = (f"{k}: {', '.join(c.name for c in calls)}." for k, calls in groups.items() if calls)
        super().__init__(" ".join([cause, *told]))
        self.undone = list(undone)
        self.undo_failed = list(undo_failed)
        """Each call, and what went wrong with its undo."""

        self.without_undo = list(without_undo)
        self.uncertain = list(uncertain)
        """Calls that began and gave no result to undo them by."""


def raise_again(context: object, error: Exception) -> NoReturn:
    """A `failure_error_function` that ends the run with the error as it is."""
    raise error
