"""The format of a team and its agents. Docstrings here become descriptions in the JSON Schema."""

# ruff: noqa: RUF012  # Pydantic copies defaults, and ruff cannot see that these are its models.

from __future__ import annotations

from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BeforeValidator, ConfigDict, Field, WithJsonSchema

from agents._core.util import Json
from agents.teams import spec
from agents.teams.spec import Count, Flag, Name, Reference, Seconds, Spec, Step, either

VERSION = 2

Agents: TypeAlias = Annotated[list[Reference], Field(min_length=1)]
Steps: TypeAlias = Annotated[list[Step], Field(min_length=1)]


class Member(Spec):
    """What an agent of any type has."""

    name: Name
    handoff_description: str | None = None
    """Tells other agents when to hand off to this one."""

    handoff_examples: list[str] = []
    """Requests that this agent should get."""

    handoff_tags: list[str] = []
    input_guardrails: list[Reference] = []


class Human(Member):
    """A queue of your staff, as the target of a handoff."""

    type: Literal["human"]
    timeout: Seconds | None = None
    """After which the conversation goes back to the agent, if nobody has taken it."""


class Automated(Member):
    output_guardrails: list[Reference] = []
    output_type: Reference | None = None
    hooks: Reference | None = None
    requires: Reference | None = None
    """A function of the context, which must hold before each turn and tool call."""

    otherwise: Reference | None = None
    """The agent that takes over when it does not."""


class WithModel(Automated):
    instructions: spec.Instructions | None = None
    model: spec.AnyModel | None = None
    model_settings: spec.Settings | None = None
    tools: list[spec.AnyTool] = []
    mcp_servers: list[Reference] = []
    mcp_config: spec.McpConfig | None = None
    handoffs: list[spec.AnyHandoff] = []
    capabilities: list[Reference] = []
    output_mode: Literal["tool", "native"] = "tool"
    tool_use_behavior: spec.Behavior = "run_llm_again"
    reset_tool_choice: Flag = True
    queue_handoffs: Flag = False


class Agent(WithModel):
    """An agent. The keys are the fields of Agent."""

    type: Literal["agent"] = "agent"


class Supervisor(WithModel):
    """An agent that has each worker as a tool."""

    type: Literal["supervisor"]
    workers: Agents


class Pipeline(Automated):
    """Gives each step the output of the one before."""

    type: Literal["pipeline"]
    steps: Steps


class Swarm(Automated):
    """Gives every member the same input, at once."""

    type: Literal["swarm"]
    members: Steps
    aggregator: Step | None = None
    concurrency: Count | None = None
    on_failure: Literal["raise", "skip"] = "raise"


class Planner(Automated):
    """The lead splits the task among the workers, and answers from their results."""

    type: Literal["planner"]
    lead: Reference
    workers: Agents
    max_subtasks: Count | None = None
    max_attempts: Count | None = None
    concurrency: Count | None = None


class Debate(Automated):
    """Agents answer each other for some rounds, and a judge decides."""

    type: Literal["debate"]
    debaters: Agents
    judge: Reference
    rounds: Count | None = None
    concurrency: Count | None = None


class Refine(Automated):
    """The writer tries again until the judge passes a draft."""

    type: Literal["refine"]
    writer: Reference
    judge: Step
    max_attempts: Count | None = None
    on_failure: Literal["raise", "last"] = "raise"


class Transaction(Automated):
    """Runs an agent, and undoes its calls if it fails."""

    type: Literal["transaction"]
    agent: Reference
    fails_on: Reference | None = None


class Staged(Automated):
    """Collects an agent's actions, and runs those that pass a review."""

    type: Literal["staged"]
    agent: Reference
    actions: Annotated[list[spec.AnyTool], Field(min_length=1)]
    reviewer: Reference | None = None
    """An agent or a function. With none, a person reviews."""


class Branch(Spec):
    to: Name
    """A node, or END."""

    when: Reference | None = None
    """A function of the state. The last branch needs none."""


Next: Any = either(
    lambda value: "branches" if isinstance(value, list | dict) else "node",
    node=Name,
    branches=Annotated[list[Branch], Field(min_length=1)],
)


class Node(Spec):
    name: Name
    run: Step
    """An agent, a function or a tool."""

    into: Name | None = None
    """The field of the state that takes an agent's output."""

    prompt: Reference | None = None
    """A function that makes an agent's input from the state."""

    next: Next
    """A node, END, or branches, of which the first that holds is taken."""

    on_rejected: Name | None = None
    """Where to go if its approval is refused."""


class Workflow(Automated):
    """A graph of steps over a typed state. It starts at the first node."""

    type: Literal["workflow"]
    state: Reference
    # Lists, as order matters here, and databases and formatters reorder keys.
    nodes: Annotated[list[Node], Field(min_length=1)]
    input: Name | None = None
    """The field of the state that takes the user's message."""

    max_steps: Count | None = None


BUILT_IN: dict[str, type[Member]] = {
    kind.__name__.lower(): kind
    for kind in (
        *(Agent, Human, Pipeline, Swarm, Supervisor, Planner),
        *(Debate, Refine, Workflow, Transaction, Staged),
    )
}


class Custom(WithModel):
    """An agent of a type that is written in Python."""

    type: Annotated[
        spec.Pointer, WithJsonSchema({"type": "string", "not": {"enum": list(BUILT_IN)}})
    ]
    """A subclass of Agent, or a factory."""

    settings: Json = {}
    """Its own keywords."""


def _type_of(value: Any) -> str:
    kind = value.get("type") if isinstance(value, dict) else None
    if kind is None:
        return "agent"
    return kind if isinstance(kind, str) and kind in BUILT_IN else "custom"


AnyMember: Any = either(_type_of, **BUILT_IN, custom=Custom)


def form_of(member: Any) -> type[Member]:
    """That against which an agent's data is checked."""
    return BUILT_IN.get(_type_of(member), Custom)


class TeamSpec(Spec):
    """A team of agents. Loading one can import and run any Python code that it names."""

    model_config = ConfigDict(title="Team")

    version: Annotated[int, Field(ge=1, le=VERSION), BeforeValidator(spec.whole)] = VERSION
    entry: Name | None = None
    """The agent that runs start at. The first, by default."""

    plugins: list[Name] = []
    """Modules to import. Their public names can then be used."""

    tools: dict[Name, spec.SharedTool] = {}
    """Tools that any agent can list, by the name that the model calls."""

    agents: Annotated[list[AnyMember], Field(min_length=1)]


IGNORED_KEYS = r"^(\$schema$|x-)"
"""At the top level: an editor's pointer to the schema, and somewhere to keep YAML anchors."""


def team_schema() -> Json:
    """The JSON Schema of a team, for editors and for checking one without running any of it."""
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **TeamSpec.model_json_schema(),
        "patternProperties": {IGNORED_KEYS: {}},
    }
