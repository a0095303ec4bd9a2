"""The provider of a run that names none."""

from agents.models.adapter import as_native
from agents.models.interface import Model, ModelTracing, NativeModel
from agents.models.multi_provider import MultiProvider

default_provider = MultiProvider()


def inner_model(model: str | Model | None) -> NativeModel:
    """The model that another wraps. A name is looked up at each call, as an agent's is."""
    found = default_provider.get_model(model) if isinstance(model, str | None) else model
    return as_native(found, ModelTracing.DISABLED)  # The run's span already covers the call.
