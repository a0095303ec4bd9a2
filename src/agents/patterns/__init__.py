"""Ways to put agents together. Each pattern is itself an `Agent`."""

from agents.patterns.checkpoints import PlanFirst, ProgressReview
from agents.patterns.debate import Debate
from agents.patterns.errors import PatternError, TransactionFailed
from agents.patterns.goals import Goal, Goals
from agents.patterns.pipeline import Pipeline
from agents.patterns.planner import Planner
from agents.patterns.refine import Refine, Verdict
from agents.patterns.staged import Proposal, Staged, StagedAction, StagedResult
from agents.patterns.supervisor import Supervisor
from agents.patterns.swarm import Swarm
from agents.patterns.transaction import Transaction
from agents.patterns.workflow import AgentNode, Workflow, WorkflowResult
from agents.patterns.workflow_graph import END

__all__ = [
    "END",
    "AgentNode",
    "Debate",
    "Goal",
    "Goals",
    "PatternError",
    "Pipeline",
    "PlanFirst",
    "Planner",
    "ProgressReview",
    "Proposal",
    "Refine",
    "Staged",
    "StagedAction",
    "StagedResult",
    "Supervisor",
    "Swarm",
    "Transaction",
    "TransactionFailed",
    "Verdict",
    "Workflow",
    "WorkflowResult",
]
