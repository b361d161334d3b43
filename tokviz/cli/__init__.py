"""The `tokviz` command.

Each subcommand is a module. `commands.py` lists it with an example. Its docstring is its description,
`configure` adds its arguments, and `run`
returns its exit status.
"""
