"""What the modules at the root are built from. Programs import its names from `agents`."""
