"""The protocols of chat front ends. `turns` and `reply` are what they have in common."""
