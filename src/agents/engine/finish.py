"""The steps that can end a run: taking an output, and checking it."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

from agents._core.masking import Masks, masked_data, masked_json
from agents._core.tool_output import to_plain
from agents._core.util import resolved
from agents.agent import ToolsToFinalOutputResult
from agents.agent_output import AgentOutputSchemaBase, output_schema_of, read_answer
from agents.engine import admission, capabilities, redaction
from agents.engine.guardrails import check_output
from agents.engine.records import Answered, CallFinished, Continued, ModelReplied
from agents.engine.rollback import give_up
from agents.engine.run import Run
from agents.engine.run_items import as_run_item
from agents.engine.snapshot import Snapshot
from agents.engine.turn import Call
from agents.exceptions import AgentsException, ModelBehaviorError, UserError
from agents.messages import Item, Message, ProviderItem, ToolCall, assistant_text
from agents.run_error_handlers import RunErrorData, RunErrorHandlerInput, RunErrorHandlerResult
from agents.tool import FunctionToolResult

_PREMATURE = (
    "Not taken: another call in this reply did not succeed. See its result, and answer again."
)


async def take_output(run: Run, call: Call | None) -> None:
    assert run.state.turn
    offer = await run.offer()
    text = call.arguments if call else assistant_text(run.state.turn.reply.items)
    if offer.output is None and not call and _is_empty(run, run.state.turn.reply):
        return await _ask_again(run)
    if offer.output is None:
        return await (admission.refuse_unknown(run, call) if call else _answer(run, Answered(text)))
    done = (each.finished for each in run.state.turn.calls.values() if each.role != "output")
    if call and (run.state.custody or any(e and e.status not in ("ok", "answered") for e in done)):
        return await run.record(CallFinished(call.id, "ignored", _PREMATURE))
    try:
        text, value = read_answer(offer.output, text, is_message=call is None)
    except (ModelBehaviorError, ValueError) as error:
        problem = ModelBehaviorError(f"The output is not a valid {offer.output.name()}. {error}")
        if not await handled(run, "invalid_final_output", problem):
            await run.record(_correction(call, offer.output_tool, error))
        return None
    return await _answer(run, Answered(text, "typed", text if call else None, value=value))


def _is_empty(run: Run, reply: ModelReplied) -> bool:
    if run.agent.turns_taken_by != "model" or assistant_text(reply.items).strip():
        return False
    return not any(map(_is_answer_without_text, reply.items))


def _is_answer_without_text(item: Item) -> bool:
    match item:
        case ToolCall() | ProviderItem("image_generation_call"):
            return True
        case Message(content=list(parts)):
            return any("text" not in part for part in parts)
    return False


async def _ask_again(run: Run) -> None:
    await run.record(Continued("Your reply was empty. Answer the user."))
    before = run.state.run.replies[-2:-1]
    if before and before[0].agent == run.state.agent and _is_empty(run, before[0]):
        raise ModelBehaviorError(
            f"The model of agent {run.agent.name} gave two empty replies in a row. Resume to ask "
            "again, or if a tool's result is meant to be the answer, make the tool terminal."
        )


def _correction(call: Call | None, tool: str | None, error: Exception) -> CallFinished | Continued:
    if call:
        return CallFinished(
            call.id, "invalid", f"Invalid output. {error}. Correct it and call again."
        )
    if tool:
        return Continued(f"To finish, call the {tool} tool with your answer.")
    return Continued(f"That answer does not fit the schema. {error}. Answer again, in JSON only.")


async def review_results(run: Run) -> None:
    turn, agent, offer = run.state.turn, run.agent, await run.offer()
    assert turn
    results = [
        FunctionToolResult(tool, done.returned, as_run_item(turn.result(call), run.roster))
        for call in turn.calls.values()
        if (done := call.finished)
        and done.status == "ok"
        and (tool := offer.functions.get(call.name))
    ]
    behavior = agent.tool_use_behavior
    if terminal := [result for result in results if result.tool.terminal]:
        verdict = ToolsToFinalOutputResult(True, terminal[0].output)
    elif callable(behavior) and results:
        verdict = await resolved(behavior(run.context, results))
    else:
        names = behavior["stop_at_tool_names"] if isinstance(behavior, Mapping) else ()
        final = [r for r in results if behavior == "stop_on_first_tool" or r.tool.name in names]
        verdict = ToolsToFinalOutputResult(bool(final), final[0].output if final else None)
    if not verdict.is_final_output or run.state.custody:  # No agent speaks over staff.
        await run.record(Continued())
    elif offer.output is None:
        await _answer(run, Answered(str(verdict.final_output)))
    else:
        await _answer(run, _from_tool(offer.output, verdict.final_output))


def _from_tool(schema: AgentOutputSchemaBase, value: Any) -> Answered:
    """A result that fits the output type is given as that type, live or after a pause."""
    text = _json(value)
    try:
        return Answered(text, "typed", value=schema.validate_json(text))
    except (ModelBehaviorError, ValueError):
        return Answered(text, "json", value=value)


async def handled(
    run: Run,
    kind: Literal["max_turns", "model_refusal", "invalid_final_output"],
    error: AgentsException,
) -> bool:
    """Let the run's handler for this kind of error, if it has one, give the final output."""
    if not (handler := (run.error_handlers or {}).get(kind)):
        return False
    so_far = Snapshot(run)
    output = [item.to_input_item() for item in so_far.produced]
    data = RunErrorData(
        so_far.input, so_far.produced, so_far.to_input_list(), output, so_far.responses, run.agent
    )
    given = await resolved(handler(RunErrorHandlerInput(error, run.context, data)))
    if given is None:
        return False
    if isinstance(given, Mapping) and "final_output" in given:
        given = RunErrorHandlerResult(**given)
    elif not isinstance(given, RunErrorHandlerResult):
        given = RunErrorHandlerResult(given)
    await _answer(run, _from_handler(run, given))
    return True


async def stop_with(run: Run, output: Any) -> None:
    """A capability has ended the run."""
    answer = _from_handler(run, RunErrorHandlerResult(output))
    await run.record(*await give_up(run, "the run was stopped"))
    await _answer(run, answer)


def _from_handler(run: Run, given: RunErrorHandlerResult) -> Answered:
    schema = output_schema_of(run.agent.output_type)
    text = _json(given.final_output) if schema else str(given.final_output)
    try:
        value = schema.validate_json(text) if schema else text
    except ModelBehaviorError as error:
        raise UserError(
            f"The output of a handler or capability does not fit output_type: {error}"
        ) from error
    message = text if given.include_in_history else None
    return Answered(text, "typed" if schema else "text", message, replaces_reply=True, value=value)


def _json(value: Any) -> str:
    return json.dumps(to_plain(value), ensure_ascii=False)


async def _answer(run: Run, answer: Answered) -> None:
    if not run.has_messages:
        await run.record(answer)
        return
    agent = run.agent
    output = answer.text if answer.form == "text" else answer.value
    if not (goes_on := run.state.next_in_queue and not answer.replaces_reply):
        before = (
            _json(output) if capabilities.edits_output(run) else None
        )  # It may be changed in place.
        if before and _json(changed := await capabilities.on_end(run, output)) != before:
            answer = _from_handler(run, RunErrorHandlerResult(changed))
            output = answer.text if answer.form == "text" else answer.value
        if run.hooks is not None:
            await resolved(run.hooks.on_agent_end(run.hook_context(), agent, output))
        if agent.hooks is not None:
            await resolved(agent.hooks.on_end(run.hook_context(), agent, output))
    # An agent that owes a typed result has guardrails written for that, not for its messages.
    is_aside = output_schema_of(agent.output_type) is not None and answer.form == "text"
    if answer.replaces_reply:
        run.passed_output = None
    if masks := await check_output(run, output, own=not is_aside, shared=True):
        masked = await _for_history(run, _masked(run, answer, masks))
        await run.record(redaction.of_output(run, output, masks), replace(masked, goes_on=goes_on))
    else:
        answer, turn = await _for_history(run, answer), run.state.turn
        if turn and not answer.replaces_reply and answer.text == assistant_text(turn.reply.items):
            answer = replace(answer, text="", is_reply=True)
        await run.record(replace(answer, goes_on=goes_on))


async def _for_history(run: Run, answer: Answered) -> Answered:
    """The caller gets the answer whole, whatever the history keeps of it."""
    if not capabilities.keepers(run) or (answer.replaces_reply and answer.message is None):
        return answer
    kept = await capabilities.for_history(run, said := Message("assistant", answer.text))
    if kept == said:
        return answer
    return replace(answer, message=kept.text if kept else None, replaces_reply=True)


def _masked(run: Run, answer: Answered, masks: Masks) -> Answered:
    """It takes the place of the reply, and of the results that it was made from."""
    if answer.form == "text":
        text = masked_json(answer.text, masks)
        return Answered(text, message=text, replaces_reply=True)
    text = _json(value := masked_data(json.loads(answer.text), masks))
    if answer.form == "typed" and (schema := output_schema_of(run.agent.output_type)):
        value = schema.validate_json(text)
    return Answered(text, answer.form, text, replaces_reply=True, value=value)
