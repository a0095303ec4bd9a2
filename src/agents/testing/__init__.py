"""Testing agents: scripted and recorded models, eval suites, and a ban on real models."""

from agents.conversation import Start
from agents.models.ban import RealModelCall
from agents.testing.ban import forbid_real_models
from agents.testing.evals.case_files import read_cases, save_case
from agents.testing.evals.cases import Case
from agents.testing.evals.comparison import Comparison, compare
from agents.testing.evals.judge import Judge
from agents.testing.evals.report import CaseResult, EvalReport, Score
from agents.testing.evals.suite import evaluate
from agents.testing.models import (
    FunctionModel,
    ScriptedModel,
    UnconsumedModelSteps,
    UnexpectedModelCall,
    assistant_message,
    function_call,
)
from agents.testing.replay.player import ReplayMismatch, ReplayModel
from agents.testing.replay.recorder import RecordingModel
from agents.testing.replay.varying import ANY_TIME, ANY_UUID

__all__ = [
    "ANY_TIME",
    "ANY_UUID",
    "Case",
    "CaseResult",
    "Comparison",
    "EvalReport",
    "FunctionModel",
    "Judge",
    "RealModelCall",
    "RecordingModel",
    "ReplayMismatch",
    "ReplayModel",
    "Score",
    "ScriptedModel",
    "Start",
    "UnconsumedModelSteps",
    "UnexpectedModelCall",
    "assistant_message",
    "compare",
    "evaluate",
    "forbid_real_models",
    "function_call",
    "read_cases",
    "save_case",
]
