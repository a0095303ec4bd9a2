"""How the command ends, other than well."""

FAILED, MISTAKE, PAUSED, INTERRUPTED, PIPE_CLOSED = 1, 2, 3, 130, 141
