"""Record and replay: pay for a run once, then test against it offline while the tools still run."""

import asyncio
import tempfile
import uuid
from pathlib import Path

from agents import Agent, RunConfig, Runner, UserError, function_tool
from agents.models.default_models import get_default_model
from agents.testing import ANY_UUID, RecordingModel, ReplayMismatch, ReplayModel, forbid_real_models


@function_tool
def book_table(guests: int) -> str:
    """Book a table for tonight, and give the booking's reference."""
    return str(uuid.uuid4())


host = Agent(name="Host", instructions="Book tables. Give the reference.", tools=[book_table])
REQUEST = "A table for two tonight, please."


async def main(path: Path) -> None:
    with RecordingModel(get_default_model(), path) as recorder:
        result = await Runner.run(host, REQUEST, run_config=RunConfig(model=recorder))
    print(f"Recorded: {result.final_output}")

    # The tool makes a new reference each time, and the replayed reply takes it up.
    offline = RunConfig(model=ReplayModel(path, varying=ANY_UUID))
    with forbid_real_models():
        result = await Runner.run(host, REQUEST, run_config=offline)
        print(f"Replayed: {result.final_output}")
        try:
            await Runner.run(host.clone(instructions="Book tables."), REQUEST, run_config=offline)
        except ReplayMismatch as error:
            print(f"After an edit: {error}")


if __name__ == "__main__":
    try:
        with tempfile.TemporaryDirectory() as folder:
            asyncio.run(main(Path(folder, "booking.jsonl")))
    except UserError as error:  # Such as no API key.
        raise SystemExit(error) from None
