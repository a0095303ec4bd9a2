"""The SDK logs to the standard logger named `agents`."""

import logging
import sys

from agents._core.util import logger


def enable_verbose_stdout_logging() -> None:
    """Print all of the SDK's log messages, with a line for each step of each run."""
    logger.setLevel(logging.DEBUG)
    logger.addHandler(logging.StreamHandler(sys.stdout))
