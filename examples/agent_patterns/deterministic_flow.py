"""A deterministic flow: your code sets the steps, and a typed output decides whether to go on."""

import asyncio

from pydantic import BaseModel

from agents import Agent, Runner, UserError, trace

EMAIL = "Since Tuesday the app closes when I open Settings and tap Export. I'm on Android."


class BugReport(BaseModel):
    summary: str
    steps_to_reproduce: list[str]


reader = Agent(
    name="Reader",
    instructions="Turn the email into a bug report. List only steps that the email gives.",
    output_type=BugReport,
)
planner = Agent(name="Planner", instructions="Describe one test that would catch this bug.")


async def main() -> None:
    with trace("Bug intake"):  # Both runs in one trace.
        report = (await Runner.run(reader, EMAIL)).final_output_as(BugReport)
        print(f"Report: {report.summary}")
        if not report.steps_to_reproduce:
            print("Stopped: ask the sender how to reproduce it.")
            return
        plan = await Runner.run(planner, report.model_dump_json())
        print(f"Test: {plan.final_output}")


if __name__ == "__main__":
    try:
        asyncio.run(main())
    except UserError as error:  # Such as no API key.
        raise SystemExit(error) from None
