"""An entry of a conversation's transcript, as a line."""

from __future__ import annotations

from agents.cli.calls import inline
from agents.cli.terminal import Part, brief, symbol
from agents.conversation import Event
from agents.messages import text_of


def line_for(event: Event) -> list[Part]:
    data, who = event.data, brief(event.author or "user")
    if event.type == "handoff":
        return [(f"  {brief(data['source'])} {symbol('→')} {brief(data['target'])}", "magenta")]
    if event.type == "tool_call":
        name = f"  {symbol('•')} {brief(data['tool_name'])} "
        return [(name, "cyan"), (brief(inline(data["arguments"])), "dim")]
    if event.type == "tool_result":
        return [(f"  {symbol('←')} {brief(data['output'])}", "dim")]
    # Further lines are indented, so that nobody's text can pass for another's message.
    text = text_of(data["content"]).replace("\n", "\n    ")
    if event.type == "note":
        return [(f"{who} (note): ", "bold yellow"), text]
    if data["role"] == "staff":
        return [(f"{who} (staff): ", "bold magenta"), text]
    return [(f"{who}: ", "bold green" if event.author else "bold"), text]
