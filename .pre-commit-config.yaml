# The checks of `make lint`, run with the tools in .venv so that their versions are the same.
# To turn them on: make lint && .venv/bin/pre-commit install
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: .venv/bin/ruff check --fix --force-exclude
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format --force-exclude
        language: system
        types: [python]
      - id: mypy
        name: mypy
        entry: .venv/bin/mypy
        language: system
        files: ^(tokviz/.*\.py|app\.py|pyproject\.toml)$
        pass_filenames: false
      - id: lint-imports
        name: import rules
        entry: .venv/bin/lint-imports
        language: system
        files: ^(tokviz/.*\.py|pyproject\.toml)$
        pass_filenames: false
      - id: biome
        name: biome
        entry: node_modules/.bin/biome check --write --error-on-warnings
        language: system
        files: ^tokviz/.*\.(js|ts)$
        pass_filenames: false
      - id: tsc
        name: JavaScript types
        entry: node_modules/.bin/tsc --checkJs
        language: system
        files: ^tokviz/.*\.(js|ts)$
        pass_filenames: false
