"""Input guardrails: a second agent screens each question before the main one spends any tokens."""

import asyncio

from pydantic import BaseModel

from agents import (
    Agent,
    GuardrailFunctionOutput,
    InputGuardrailTripwireTriggered,
    RunContextWrapper,
    Runner,
    TResponseInputItem,
    UserError,
    input_guardrail,
)


class Screening(BaseModel):
    reason: str
    is_medical: bool


screener = Agent(
    name="Screener",
    instructions="Say whether the message asks for a diagnosis or for advice on medicines.",
    output_type=Screening,
)


@input_guardrail(run_in_parallel=False)
async def no_medical_advice(
    ctx: RunContextWrapper, agent: Agent, input: str | list[TResponseInputItem]
) -> GuardrailFunctionOutput:
    screening = (await Runner.run(screener, input)).final_output_as(Screening)
    return GuardrailFunctionOutput(screening.reason, tripwire_triggered=screening.is_medical)


coach = Agent(
    name="Coach",
    instructions="Give running advice in two sentences.",
    input_guardrails=[no_medical_advice],
)


async def main() -> None:
    for question in ["How do I train for a 5K?", "Which painkiller should I take for my knee?"]:
        print(f"You: {question}")
        try:
            print(f"Coach: {(await Runner.run(coach, question)).final_output}")
        except InputGuardrailTripwireTriggered as blocked:
            print(f"Blocked: {blocked.guardrail_result.output.output_info}")


if __name__ == "__main__":
    try:
        asyncio.run(main())
    except UserError as error:  # Such as no API key.
        raise SystemExit(error) from None
