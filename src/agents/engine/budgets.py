"""Stops a run, resumably, before it spends what it has not got."""

from __future__ import annotations

from collections.abc import Iterator

from agents.budget import Budget
from agents.engine.run import Run
from agents.engine.state import State
from agents.exceptions import BudgetExceededError, UserError


class UnenforceableBudget(UserError):
    """A budget in dollars has met a model with no price."""

    budget: Budget


def check_before_model_call(run: Run) -> None:
    for budget, state in _in_force(run):
        usage = state.run.usage if budget.per == "run" else state.total_usage
        if budget.tokens is not None and usage.total_tokens >= budget.tokens:
            raise BudgetExceededError(budget, "tokens", usage.total_tokens)
        if budget.usd is None:
            continue
        if unpriced := usage.unpriced_models:
            problem = UnenforceableBudget(
                f"A budget in dollars cannot be kept: there is no price for {', '.join(unpriced)}, "
                "or its server reports no tokens. Use set_price(), or a budget in tokens."
            )
            problem.budget = budget
            raise problem
        if (spent := usage.cost_usd or 0) >= budget.usd:
            raise BudgetExceededError(budget, "usd", spent)


def check_before_tool_call(run: Run) -> None:
    for budget, state in _in_force(run):
        made = state.run.tool_calls if budget.per == "run" else state.total_tool_calls
        if budget.tool_calls is not None and made >= budget.tool_calls:
            raise BudgetExceededError(budget, "tool_calls", made)


def stops(run: Run, error: Exception) -> bool:
    """Whether an error from a nested agent is over a budget that binds this run too."""
    if not isinstance(error, BudgetExceededError | UnenforceableBudget):
        return False
    return any(budget is error.budget for budget, _ in _in_force(run))


def _in_force(run: Run) -> Iterator[tuple[Budget, State]]:
    """The outermost first, since that is the one that a caller can raise and resume."""
    if run.outer:
        yield from _in_force(run.outer)
    for budget in run.config.budgets:
        yield budget, run.state
