# The same checks as `make lint`, which installs these tools into .venv.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: .venv/bin/ruff check --fix
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format
        language: system
        types: [python]
      - id: mypy
        name: mypy
        entry: .venv/bin/mypy
        language: system
        files: ^(services|training)/.*\.py$|^pyproject\.toml$
        pass_filenames: false
      - id: lint-imports
        name: import layers
        entry: .venv/bin/lint-imports --no-cache
        language: system
        files: ^(services|training)/.*\.py$|^pyproject\.toml$
        pass_filenames: false
