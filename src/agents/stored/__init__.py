"""The stored forms of records, contexts, run states and conversations. All private."""
