"""Pipeline: each step, an agent or a function, gets the output of the one before."""

import asyncio

from pydantic import BaseModel

from agents import Agent, Runner, UserError
from agents.patterns import Pipeline


class Recipe(BaseModel):
    serves: int
    grams: dict[str, float]


def for_twelve(recipe: Recipe) -> Recipe:
    grams = {name: amount * 12 / recipe.serves for name, amount in recipe.grams.items()}
    return Recipe(serves=12, grams=grams)


reader = Agent(name="Reader", instructions="Give the recipe's amounts.", output_type=Recipe)
shopper = Agent(name="Shopper", instructions="Turn the amounts into a one-line shopping list.")
catering = Pipeline("Catering", steps=[reader, for_twelve, shopper])


async def main() -> None:
    result = await Runner.run(catering, "Risotto for four: 300 g of rice and 80 g of parmesan.")
    print(f"Buy: {result.final_output}")


if __name__ == "__main__":
    try:
        asyncio.run(main())
    except UserError as error:  # Such as no API key.
        raise SystemExit(error) from None
