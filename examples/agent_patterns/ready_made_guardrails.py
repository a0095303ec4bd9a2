"""Ready-made guardrails: cheap checks on the way in, and a model as judge on the way out."""

import asyncio

from agents import (
    Agent,
    InputGuardrailTripwireTriggered,
    OutputGuardrailTripwireTriggered,
    Runner,
    UserError,
)
from agents.toolkit.guardrails import blocklist, judge, length

teller = Agent(
    name="Teller",
    instructions="You answer for a bank, in one sentence.",
    input_guardrails=[blocklist(["password", "PIN"]).on_input(), length(max_chars=500).on_input()],
    output_guardrails=[judge("It must not recommend a particular investment.").on_output()],
)


async def main() -> None:
    for question in ["What is an overdraft?", "My PIN is 1234", "Name one share that I should buy"]:
        print(f"You: {question}")
        try:
            print(f"Teller: {(await Runner.run(teller, question)).final_output}")
        except (InputGuardrailTripwireTriggered, OutputGuardrailTripwireTriggered) as blocked:
            print(f"Blocked: {blocked.guardrail_result.output.output_info}")


if __name__ == "__main__":
    try:
        asyncio.run(main())
    except UserError as error:  # Such as no API key.
        raise SystemExit(error) from None
