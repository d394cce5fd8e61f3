from pathlib import Path

import pytest


@pytest.fixture
def file(tmp_path):
    """`file(name, text)` writes the text as it is, and gives the path."""

    def write(name, text, encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode(encoding))
        return path

    return write


@pytest.fixture
def inputs():
    """The folder of small, made-up files in other programs' formats."""
    return Path(__file__).parent / "inputs"
