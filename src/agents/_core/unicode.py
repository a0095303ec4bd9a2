"""Text that is safe to send and to store."""


def encodable(text: str) -> str:
    """With a question mark for each lone surrogate, which UTF-8 cannot hold."""
    return text.encode(errors="replace").decode()
