"""LLM as judge: one agent writes, another marks, and the writer tries again until it passes."""

import asyncio

from pydantic import BaseModel

from agents import Agent, Conversation, Runner, UserError

MAX_DRAFTS = 3


class Verdict(BaseModel):
    feedback: str
    passes: bool


writer = Agent(name="Writer", instructions="Write the error message asked for, and nothing else.")
judge = Agent(
    name="Judge",
    instructions="Pass an error message only if it gives the cause and the remedy in 20 words.",
    output_type=Verdict,
)


async def main() -> None:
    drafting = Conversation(writer)  # The writer remembers its drafts. The judge sees each afresh.
    request = "An upload failed because the file is over 10 MB."
    for number in range(1, MAX_DRAFTS + 1):
        draft = (await drafting.send(request)).final_output
        print(f"Draft {number}: {draft}")
        verdict = (await Runner.run(judge, draft)).final_output_as(Verdict)
        if verdict.passes:
            print("Accepted.")
            return
        print(f"Judge: {verdict.feedback}")
        request = f"Try again. {verdict.feedback}"
    print(f"No draft passed in {MAX_DRAFTS} tries.")


if __name__ == "__main__":
    try:
        asyncio.run(main())
    except UserError as error:  # Such as no API key.
        raise SystemExit(error) from None
