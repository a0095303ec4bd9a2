"""Search, retrieve, validate: find pages, index them, and check that the answer's quote is real.

It needs SERPER_API_KEY. WEB_ALLOW lists any private networks that may be read, with spaces between.
"""

import asyncio
import os

from pydantic import BaseModel, Field

from agents import Agent, OutputGuardrailTripwireTriggered, Runner, UserError
from agents.toolkit import Retriever, SerperSearch, WebError, WebReader
from agents.toolkit.guardrails import rule

QUESTION = "How tall is the Eiffel Tower?"


class Answer(BaseModel):
    answer: str
    source: str
    quote: str = Field(description="The sentence that proves it, copied exactly from that source.")


planner = Agent(name="Planner", instructions="Reply with one web search query for the question.")
writer = Agent(name="Writer", instructions="Answer from the passages.", output_type=Answer)


async def main() -> None:
    query = (await Runner.run(planner, QUESTION)).final_output
    reader, pages = WebReader(allow=os.environ.get("WEB_ALLOW", "").split()), Retriever()
    for result in await SerperSearch().search(query, limit=3):
        try:
            await pages.add_url(result.url, reader=reader)
        except WebError as error:
            print(f"Skipped: {error}")
    if not (passages := await pages.search(QUESTION)):
        print("Nothing was found.")
        return

    def is_quoted(given: Answer) -> bool:
        texts = [passage.text for passage in passages if passage.source == given.source]
        return bool(given.quote.strip()) and any(given.quote in text for text in texts)

    checked = writer.clone(output_guardrails=[rule(is_quoted, "No such quote.").on_output()])
    try:
        found = (await Runner.run(checked, f"{QUESTION}\nPassages: {passages}")).final_output
        print(f"Answer: {found.answer} ({found.source})")
    except OutputGuardrailTripwireTriggered:
        print("Withheld: the answer's quote is not in its source.")


if __name__ == "__main__":
    try:
        asyncio.run(main())
    except (UserError, WebError) as error:  # Such as no API key.
        raise SystemExit(error) from None
