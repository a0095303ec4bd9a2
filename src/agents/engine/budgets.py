"""Stops a run, resumably, before it spends what it has not got."""

from __future__ import annotations

from collections.abc import Iterator

from agents._core.budget import Budget
from agents.engine.run import Run
from agents.engine.state import State
from agents.exceptions import BudgetExceededError, UserError


class UnenforceableBudget(UserError):
    """A budget in dollars has met a model with no price."""


def check_before_model_call(run: Run) -> None:
    for budget, state in _in_force(run):
        usage = state.run.usage if budget.per == "run" else state.total_usage
        if budget.tokens is not None and usage.total_tokens >= budget.tokens:
            raise _blamed(BudgetExceededError(budget, "tokens", usage.total_tokens), state)
        if budget.usd is None:
            continue
        earlier = 0 if budget.per == "run" else state.skipped.cost_usd or 0
        if unpriced := usage.unpriced_models:
            problem = UnenforceableBudget(
                f"A budget in dollars cannot be kept: there is no price for {', '.join(unpriced)}, "
                "or its server reports no tokens. Use set_price(), or a budget in tokens."
            )
            raise _blamed(problem, state)
        if (spent := (usage.cost_usd or 0) + earlier) >= budget.usd:
            raise _blamed(BudgetExceededError(budget, "usd", spent), state)


def check_before_tool_call(run: Run) -> None:
    for budget, state in _in_force(run):
        made = state.run.tool_calls if budget.per == "run" else state.total_tool_calls
        if budget.tool_calls is not None and made >= budget.tool_calls:
            raise _blamed(BudgetExceededError(budget, "tool_calls", made), state)


def stops(run: Run, error: Exception) -> bool:
    """Whether an error from a nested agent is over a budget that binds this run too."""
    is_budgets = isinstance(error, BudgetExceededError | UnenforceableBudget)
    return is_budgets and any(error in state.budget_errors for _, state in _in_force(run))


def _in_force(run: Run) -> Iterator[tuple[Budget, State]]:
    """The outermost first, since that is the one that a caller can raise and resume."""
    if run.is_undoing:
        return
    if run.outer:
        yield from _in_force(run.outer)
    for budget in run.config.budgets:
        yield budget, run.state


def _blamed(error: Exception, state: State) -> Exception:
    """Runs may share a `Budget`, so note whose is spent."""
    state.budget_errors.append(error)
    return error
