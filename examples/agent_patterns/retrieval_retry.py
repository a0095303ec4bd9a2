"""Retrieval that tries again: when a search does not give the answer, the model rewords it."""

import asyncio

from pydantic import BaseModel, Field

from agents import Agent, Runner, UserError
from agents.toolkit import Retriever

MAX_SEARCHES = 3
HANDBOOK = {
    "leave.md": "Annual leave is 28 days. Up to five can be carried over.",
    "expenses.md": "Rail fares are reimbursed within a month. Keep the receipt.",
}


class Reading(BaseModel):
    answer: str | None = Field(description="From the passages alone. Null if they do not say.")
    next_query: str = Field(description="If they do not, other words that a handbook might use.")


reader = Agent(name="Reader", instructions="Answer from the passages.", output_type=Reading)


async def main() -> None:
    handbook = Retriever()  # By keywords, where wording matters most.
    for source, text in HANDBOOK.items():
        await handbook.add_text(text, source=source)

    question = "How much holiday do I get?"
    queries = [question]
    for _ in range(MAX_SEARCHES):
        passages = await handbook.search(queries[-1])
        print(f"Search: {queries[-1]} ({len(passages)} found)")
        prompt = f"Question: {question}\nQueries tried: {queries}\nPassages: {passages}"
        reading = (await Runner.run(reader, prompt)).final_output_as(Reading)
        if passages and reading.answer:
            print(f"Answer: {reading.answer}")
            return
        queries.append(reading.next_query)
    print("The handbook does not say.")


if __name__ == "__main__":
    try:
        asyncio.run(main())
    except UserError as error:  # Such as no API key.
        raise SystemExit(error) from None
