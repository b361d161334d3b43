"""The `tokviz` command."""
