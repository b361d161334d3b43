"""The `tokviz` command.

Each subcommand is a module, which `commands.py` lists with an example. Its docstring is its
description, `configure` adds its arguments, and `run` returns its exit status.
"""
