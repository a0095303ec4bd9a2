"""The stored forms of records, contexts and run states. All private, and loaded only when used."""
