"""The provider of a run that names none."""

from agents.models.multi_provider import MultiProvider

default_provider = MultiProvider()
