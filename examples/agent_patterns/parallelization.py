"""Parallelization: several agents review one proposal at once, and another merges their views."""

import asyncio

from agents import Agent, Runner, UserError, trace

PROPOSAL = "Let customers sign in with a link that we email to them, and drop passwords."

reviewers = [
    Agent(name=concern, instructions=f"Review the proposal in one sentence, for {concern} alone.")
    for concern in ("security", "cost", "usability")
]
chair = Agent(name="Chair", instructions="Weigh the reviews, and decide in two sentences.")


async def main() -> None:
    with trace("Review"):
        results = await asyncio.gather(*(Runner.run(agent, PROPOSAL) for agent in reviewers))
        reviews = "\n".join(f"On {r.last_agent.name}: {r.final_output}" for r in results)
        print(reviews)
        decision = await Runner.run(chair, f"{PROPOSAL}\n\n{reviews}")
        print(f"Decision: {decision.final_output}")


if __name__ == "__main__":
    try:
        asyncio.run(main())
    except UserError as error:  # Such as no API key.
        raise SystemExit(error) from None
