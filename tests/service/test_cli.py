import io
import re
import subprocess
import sys
from pathlib import Path

import pytest

from scenewise.cli import COMMANDS, main
from scenewise.settings import ServerSettings

ENGINE = (
    "weights backbone-dir cache-dir device precision threads runtime detector detr-size detr-dir "
    "detectron2-config detectron2-checkpoint detectron2-classes"
)
RELEASED_FLAGS = {
    "serve": "collection host port data-dir database-url redis-url cache-mb api-keys allow-no-key "
    f"allowed-hosts batch-size queue-size max-body-mb log-format {ENGINE}",
    "index": f"prune collection url data-dir database-url max-body-mb {ENGINE}",
    "search": "after before like not literal limit filter min-score json null collection url data-dir "
    f"database-url max-body-mb {ENGINE}",
    "caption": f"format max-words people draw out xmp url max-body-mb {ENGINE}",
    "prepare": ENGINE,
    "export": "replace data-dir database-url",
    "import": "replace data-dir database-url",
    "reindex": f"data-dir database-url {ENGINE}",
    "train": "work out only ablate backbone-out leave-out validate-on effort set photos limit "
    "device backbone-dir",
    "finetune": "out weights work device backbone-dir",
    "evaluate": f"split limit queries without json {ENGINE}",
}


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=60)


@pytest.fixture
def served_with(monkeypatch):
    """Returns the settings with which `scenewise serve` would start."""

    def run(*arguments):
        calls = []
        monkeypatch.setattr("scenewise.cli.server.serve", lambda settings, *_: calls.append(settings))
        main(["serve", *arguments])
        return calls[0]

    return run


@pytest.fixture
def usage_error(capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(arguments)
        message = capsys.readouterr().err
        assert stop.value.code == 2 and message.count("\n") == 1 and message.endswith(" --help\n"), message
        return message

    return run


def test_a_flag_wins_over_its_variable_which_wins_over_the_default(monkeypatch, served_with, tmp_path):
    variables = {"PORT": "1", "BATCH_SIZE": "3", "API_KEYS": "a, b,", "ALLOW_NO_KEY": "false", "HOST": ""}
    for name, value in (variables | {"THREADS": "5", "DATA_DIR": "~/photos"}).items():
        monkeypatch.setenv(f"SCENEWISE_{name}", value)
    chosen = served_with("--port", "2")
    assert (chosen.port, chosen.batch_size, chosen.threads, chosen.host) == (2, 3, 5, "127.0.0.1")
    assert chosen.data_dir == Path.home() / "photos"
    assert [key.secret for key in chosen.api_keys] == ["a", "b"]
    assert not chosen.allow_no_key
    assert served_with("--allow-no-key", str(tmp_path)).allow_no_key
    monkeypatch.setenv("SCENEWISE_ALLOW_NO_KEY", "yes")
    assert served_with().allow_no_key


def test_an_allowed_origin_is_a_site_and_every_site_needs_a_key(usage_error):
    for origin in ("shop.example", "https://shop.example/photos", "https://*.example", "null"):
        assert "SCHEME://HOST" in usage_error("serve", "--allowed-origins", origin)
    with pytest.raises(SystemExit, match="Set SCENEWISE_API_KEYS"):
        main(["serve", "--allowed-origins", "*"])


def test_a_bad_setting_is_refused_by_the_name_that_the_user_gave(monkeypatch, usage_error):
    assert "scenewise serve: --precision: Input should be 'auto'" in usage_error(
        "serve", "--precision", "int4"
    )
    monkeypatch.setenv("SCENEWISE_QUEUE_SIZE", "0")
    assert "SCENEWISE_QUEUE_SIZE: Input should be greater" in usage_error("serve")


def test_a_command_ignores_the_variables_of_other_commands(monkeypatch, tmp_path):
    monkeypatch.setenv("SCENEWISE_PORT", "tcp://scenewise:8000")  # Kubernetes sets this for a service.
    with pytest.raises(SystemExit, match="holds no collection"):
        main(["export", "-", "--data-dir", str(tmp_path)])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "Missing command"),
        (["fetch"], "No such command 'fetch'"),
        (["search", "a dog", "--limit", "0"], "--limit"),
        (["search", "a dog", "--json", "-0"], "not both"),
        (["search"], "Give a QUERY"),
        (["search", "--after", "2019-02-30"], "not a date"),
        (["search", "--after", "2020", "--before", "2019"], "later than"),
        (["caption", "a.jpg", "--max-words", "2"], "--max-words"),
        (["train", "data", "--work", "work"], "exactly one of --out"),
        (["evaluate", "data", "--split", "test", "--without", "eyes"], "semantic-branch"),
    ],
)
def test_a_usage_error_is_one_line(usage_error, arguments, cause):
    assert cause in usage_error(*arguments)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["serve", "--collection", "a/b"], "collection's name"),
        (["search", " "], "QUERY: the text is empty"),
        (["search", "a dog", "--filter", '{"album": "Lisbon"}'], "metadata.KEY"),
    ],
)
def test_input_that_the_api_would_refuse_is_refused_before_the_models_load(arguments, cause, tmp_path):
    with pytest.raises(SystemExit, match=cause):
        main([*arguments, "--weights", str(tmp_path / "absent"), "--data-dir", str(tmp_path)])


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_imports_nothing_heavy_and_shows_no_key(command, monkeypatch):
    monkeypatch.setenv("SCENEWISE_API_KEYS", "secret")
    result = python("-X", "importtime", "-m", "scenewise", *command.split(), "--help")
    assert result.stdout.startswith("Usage: scenewise") and "secret" not in result.stdout
    heavy = {"fastapi", "sqlalchemy", "onnxruntime", "torch", "PIL"}
    heavy |= set() if command in ("train", "finetune", "evaluate") else {"numpy"}
    heavy |= set() if command else {"pydantic"}
    assert not heavy & set(result.stderr.split())


@pytest.mark.parametrize("command", RELEASED_FLAGS)
def test_a_command_keeps_the_flags_that_it_was_released_with(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    listed = re.findall(r"^  (?:-\w, )?--([\w-]+)", capsys.readouterr().out, re.MULTILINE)
    assert set(RELEASED_FLAGS[command].split()) <= set(listed)


@pytest.mark.parametrize("keys", ["secret:raed", "secret:read:", "secret:write:a:b", "secret,:read"])
def test_a_miswritten_key_is_refused_without_being_shown(keys, usage_error):
    message = usage_error("serve", "--api-keys", keys)
    assert "KEY:read" in message and "secret" not in message


def test_a_command_that_talks_to_a_server_imports_neither_numpy_nor_the_database():
    imports = "import sys, scenewise.cli.commands, scenewise.cli.connection, scenewise.library.remote"
    assert python("-c", f"{imports}; print({{'numpy', 'sqlalchemy'}} & set(sys.modules))").stdout == "set()\n"


def test_training_without_its_extra_names_the_remedy_in_one_line():
    result = python(
        "-c",
        "import sys; sys.modules['torch'] = None; from scenewise.cli import main; "
        "main(['train', 'data', '--work', 'work', '--out', 'out'])",
    )
    assert result.returncode == 1
    assert result.stderr.count("\n") == 1 and "pip install '.[train]'" in result.stderr


def test_csv_rows_end_in_one_line_break_on_a_stream_that_translates_them_as_windows_does(
    monkeypatch, tmp_path
):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written := io.BytesIO(), newline="\r\n"))
    (tmp_path / "grey.pgm").write_bytes(b"P5 1 1 255 \x80")
    main(["caption", str(tmp_path / "grey.pgm"), "--format", "csv"])
    sys.stdout.flush()
    assert re.findall(rb"[\r\n]+", written.getvalue()) == [b"\r\n"] * 2


def test_a_local_command_loads_no_web_server_and_refuses_a_large_file_alone(photos_dir, tmp_path):
    (tmp_path / "large.jpg").write_bytes(bytes(1_000_001))
    files = tmp_path / "large.jpg", photos_dir / "cat.jpg"
    result = python("-X", "importtime", "-m", "scenewise", "caption", *files, "--max-body-mb", "1")
    assert result.returncode == 1 and re.fullmatch(r".*cat\.jpg\tA .*cat.*\n", result.stdout)
    assert "large.jpg: The file is larger than 1 MB" in result.stderr
    assert not {"fastapi", "uvicorn"} & set(result.stderr.split())


def test_the_reference_lists_every_setting():
    reference = (Path(__file__).parents[2] / "docs" / "api.md").read_text()
    documented = set(re.findall(r"^\| `--([a-z0-9-]+)", reference, re.MULTILINE))
    assert documented == {name.replace("_", "-") for name in ServerSettings.model_fields}
