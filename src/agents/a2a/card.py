"""The card that tells callers what a served agent does. Its instructions are never on it."""

from __future__ import annotations

from typing import Any

from a2a.types import AgentCapabilities, AgentCard, AgentInterface, AgentSkill

from agents._core.names import snake_name
from agents.a2a.parts import INPUT_MODES
from agents.agent import Agent
from agents.handoffs import handoffs_of
from agents.tool import FunctionTool


def card_of(
    agent: Agent[Any], overrides: AgentCard, url: str, needs_token: bool, *, list_tools: bool
) -> AgentCard:
    """A skill for the agent, and one for each agent that it always offers to hand off to."""
    routes = [route for route in handoffs_of(agent) if route.is_enabled is True]
    skills = [_skill(each) for each in (agent, *(route.agent for route in routes)) if each]
    skills += [
        _tool_skill(tool)
        for tool in (agent.tools if list_tools and agent.turns_taken_by == "model" else ())
        if isinstance(tool, FunctionTool) and tool.is_enabled is True
    ]
    card = AgentCard(
        name=agent.name,
        description=skills[0].description,
        version="1",
        supported_interfaces=[
            AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version="1.0")
        ],
        capabilities=AgentCapabilities(streaming=True),
        default_input_modes=INPUT_MODES,
        default_output_modes=["text/plain", "application/json"],
        skills=list({skill.id: skill for skill in skills}.values()),
    )
    if needs_token:
        card.security_schemes["token"].http_auth_security_scheme.scheme = "Bearer"
        card.security_requirements.add().schemes["token"].SetInParent()
    for field, _ in overrides.ListFields():
        card.ClearField(field.name)
    card.MergeFrom(overrides)
    return card


def _tool_skill(tool: FunctionTool) -> AgentSkill:
    return AgentSkill(
        id=f"tool:{tool.name}",  # An agent may have the same name.
        name=tool.name,
        description=tool.description or f"The {tool.name} tool.",
        tags=tool.tags or [tool.name],
    )


def _skill(agent: Agent[Any]) -> AgentSkill:
    return AgentSkill(
        id=snake_name(agent.name),
        name=agent.name,
        description=agent.handoff_description or f"The {agent.name} agent.",
        tags=agent.handoff_tags or [agent.name],
        examples=agent.handoff_examples,
    )
