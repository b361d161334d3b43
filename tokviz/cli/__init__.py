"""The `tokviz` command.

Each subcommand is a module. Its docstring is its help, `configure` adds its arguments, and `run`
returns its exit status.
"""
