"""The `tokviz` command.

Each subcommand is a module, which `commands.py` lists with an example. Its docstring is its
description, `ARGUMENTS` lists what it takes, and `run` returns its exit status.
"""
