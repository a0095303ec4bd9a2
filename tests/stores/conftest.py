from tests.support.stores import location, postgres_url, store

__all__ = ["location", "postgres_url", "store"]
