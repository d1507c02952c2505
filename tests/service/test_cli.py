import argparse
import re
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest

from scenewise import settings


def parse(*arguments):
    parser = argparse.ArgumentParser()
    settings.add_flags(parser)
    return settings.from_flags(parser.parse_args(arguments))


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=60)


def test_a_flag_wins_over_its_variable_which_wins_over_the_default(monkeypatch):
    variables = {"PORT": "1", "BATCH_SIZE": "3", "API_KEYS": "a, b,", "ALLOW_NO_KEY": "false", "HOST": ""}
    for name, value in variables.items():
        monkeypatch.setenv(f"SCENEWISE_{name}", value)
    chosen = parse("--port", "2")
    assert (chosen.port, chosen.batch_size, chosen.host) == (2, 3, "127.0.0.1")
    assert [key.secret for key in chosen.api_keys] == ["a", "b"]
    assert not chosen.allow_no_key
    assert parse("--allow-no-key").allow_no_key


def test_a_bad_variable_is_refused_by_name(monkeypatch, capsys):
    monkeypatch.setenv("SCENEWISE_QUEUE_SIZE", "0")
    with pytest.raises(SystemExit):
        parse()
    assert "--queue-size: '0' is not a whole number from 1" in capsys.readouterr().err


@pytest.mark.parametrize(
    "command", ["", "serve", "prepare", "index", "search", "caption", "export", "import", "reindex"]
)
def test_help_imports_nothing_heavy_and_shows_no_key(command, monkeypatch):
    monkeypatch.setenv("SCENEWISE_API_KEYS", "secret")
    result = python("-X", "importtime", "-m", "scenewise", *command.split(), "--help")
    assert result.stdout.startswith("usage: scenewise") and "secret" not in result.stdout
    assert not re.search(r"\b(numpy|pydantic|fastapi|torch)\b", result.stderr)


@pytest.mark.parametrize("keys", ["secret:raed", "secret:read:", "secret:write:a:b", "secret,:read"])
def test_a_miswritten_key_is_refused_without_being_shown(keys, capsys):
    with pytest.raises(SystemExit):
        parse("--api-keys", keys)
    message = capsys.readouterr().err
    assert "KEY:read" in message and "secret" not in message


def test_training_without_its_extra_names_the_remedy_in_one_line():
    result = python(
        "-c",
        "import sys; sys.modules['torch'] = None; from scenewise.cli import main; "
        "main(['train', 'data', '--work', 'work', '--out', 'out'])",
    )
    assert result.returncode == 1
    assert result.stderr.count("\n") == 1 and "pip install '.[train]'" in result.stderr


def test_the_reference_lists_every_setting():
    reference = (Path(__file__).parents[2] / "docs" / "api.md").read_text()
    documented = set(re.findall(r"^\| `--([a-z0-9-]+)", reference, re.MULTILINE))
    assert documented == {field.name.replace("_", "-") for field in fields(settings.Settings)}
