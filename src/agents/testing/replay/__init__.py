"""Records what real models say, and says it again."""
