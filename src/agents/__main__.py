"""`python -m agents` is the `agents` command."""

from agents.cli import main

if __name__ == "__main__":
    main()
