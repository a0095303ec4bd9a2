"""Output guardrails: plain code checks each answer before anyone sees it."""

import asyncio
import re

from agents import (
    Agent,
    GuardrailFunctionOutput,
    OutputGuardrailTripwireTriggered,
    RunContextWrapper,
    Runner,
    UserError,
    output_guardrail,
)


@output_guardrail
def no_prices(ctx: RunContextWrapper, agent: Agent, answer: str) -> GuardrailFunctionOutput:
    has_price = bool(re.search(r"[$€£]\s?\d", answer))
    return GuardrailFunctionOutput("Only a mechanic may quote a price.", has_price)


receptionist = Agent(
    name="Receptionist",
    instructions="You answer for a bicycle workshop, in one sentence.",
    output_guardrails=[no_prices],
)


async def main() -> None:
    for question in ["Why does my chain skip?", "Guess the cost of a new chain, in the form $N."]:
        print(f"You: {question}")
        try:
            print(f"Receptionist: {(await Runner.run(receptionist, question)).final_output}")
        except OutputGuardrailTripwireTriggered as blocked:
            print(f"Withheld: {blocked.guardrail_result.output.output_info}")


if __name__ == "__main__":
    try:
        asyncio.run(main())
    except UserError as error:  # Such as no API key.
        raise SystemExit(error) from None
