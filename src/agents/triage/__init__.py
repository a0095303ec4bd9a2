"""Routing without a language model, and evaluation of any agent's routing."""

from agents.triage.decision import Decision
from agents.triage.embedders import OnnxEmbedder, OpenAIEmbedder
from agents.triage.embedding import EmbeddingMatcher
from agents.triage.evaluation import evaluate_routing
from agents.triage.keywords import KeywordMatcher
from agents.triage.local import LocalTriage
from agents.triage.matching import Embedder, Match, Matcher, Target
from agents.triage.progress import TriagePeriod, TriageProgress, triage_progress
from agents.triage.report import RoutedRequest, RoutingReport

__all__ = [
    "Decision",
    "Embedder",
    "EmbeddingMatcher",
    "KeywordMatcher",
    "LocalTriage",
    "Match",
    "Matcher",
    "OnnxEmbedder",
    "OpenAIEmbedder",
    "RoutedRequest",
    "RoutingReport",
    "Target",
    "TriagePeriod",
    "TriageProgress",
    "evaluate_routing",
    "triage_progress",
]
