"""Human approval: the run pauses before a risky tool, is saved as text, and resumes."""

import asyncio
import json

from agents import Agent, Runner, RunState, ToolApprovalItem, UserError, function_tool

backups = {"staging", "production"}


@function_tool(needs_approval=True)
def delete_backup(name: str) -> str:
    """Delete the backup named "staging" or "production"."""
    backups.remove(name)
    return f"Deleted {name}."


janitor = Agent(name="Janitor", instructions="Do as asked, and report.", tools=[delete_backup])


def person_agrees(call: ToolApprovalItem) -> bool:
    """Your program would show the call to someone here. This one has a fixed opinion."""
    name: str = json.loads(call.arguments)["name"]
    return name != "production"


async def main() -> None:
    result = await Runner.run(janitor, "Delete the staging and production backups.")
    while result.interruptions:
        saved = result.to_state().to_string()  # Keep this for as long as the person takes.
        state = await RunState.from_string(janitor, saved)
        for call in state.get_interruptions():
            if person_agrees(call):
                print(f"Approved: {call.name} {call.arguments}")
                state.approve(call)
            else:
                print(f"Rejected: {call.name} {call.arguments}")
                state.reject(call, rejection_message="The production backup must stay.")
        result = await Runner.run(janitor, state)
    print(f"Janitor: {result.final_output}")
    print(f"Backups left: {', '.join(sorted(backups))}")


if __name__ == "__main__":
    try:
        asyncio.run(main())
    except UserError as error:  # Such as no API key.
        raise SystemExit(error) from None
