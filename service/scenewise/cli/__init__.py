"""The command line. Results go to standard output, and everything else goes to standard error."""

import importlib
import os
import sys
from collections.abc import Sequence

import click

from scenewise.cli.loading import loading
from scenewise.errors import ServiceError
from scenewise.logs import start_logging
from scenewise_models.errors import ModelsError

# Each command has the module that declares it, and a summary. `scenewise --help` imports neither module.
COMMANDS = {
    "serve": ("commands", "Run the HTTP service and its web page."),
    "index": ("commands", "Add a folder's photos to a collection."),
    "search": ("commands", "Print the paths of the photos that match a text."),
    "duplicates": ("commands", "List the photos that are copies of one picture."),
    "forget": ("commands", "Remove a folder's photos from a collection."),
    "admit": ("commands", "Let in files whose photos were deleted."),
    "aside": ("commands", "List, restore or erase captions and metadata that are set aside."),
    "caption": ("commands", "Describe picture files, or folders of them."),
    "alt": ("commands", "Write the alt text that a site's pages lack."),
    "prepare": ("commands", "Download and build the models ahead of time."),
    "export": ("commands", "Write collections to a file, as a backup."),
    "import": ("commands", "Add the collections in an exported file."),
    "reindex": ("commands", "Move collections to the present models."),
    "rebuild-search": ("commands", "Copy collections to Milvus afresh."),
    "move-previews": ("commands", "Move the database's previews into the bucket of --preview-url."),
    "train": ("model_commands", "Train the shipped models from COCO-format data."),
    "finetune": ("model_commands", "Adapt captions and search to your own captioned photos."),
    "evaluate": ("model_commands", "Score captions, search, objects and relations."),
}


class _LazyGroup(click.Group):
    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, summary = COMMANDS[cmd_name]
        with loading():
            command = getattr(
                importlib.import_module(f"scenewise.cli.{module}"), f"{cmd_name.replace('-', '_')}_command"
            )
        command.help = f"{summary} {command.callback.__doc__ or ''}"
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])


@click.group(cls=_LazyGroup, no_args_is_help=False, context_settings={"help_option_names": ["-h", "--help"]})
def _scenewise() -> None:
    """Photo captions, scene graphs and search. Each setting's flag is also a SCENEWISE_* variable."""
    start_logging("text")


def main(argv: Sequence[str] | None = None) -> None:
    try:
        with _scenewise.make_context("scenewise", list(sys.argv[1:] if argv is None else argv)) as context:
            _scenewise.invoke(context)
    except click.exceptions.Exit as error:
        sys.exit(error.exit_code)
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "scenewise"
        message = " ".join(error.format_message().split())
        stop = "" if message.endswith((".", "?")) else "."
        print(f"{command}: {message}{stop} See: {command} --help", file=sys.stderr)
        sys.exit(2)
    except (ModelsError, ServiceError) as error:
        sys.exit("scenewise: " + " ".join(str(error).split()))
    except BrokenPipeError:  # This happens under `| head`. Python would complain again as it flushes.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        sys.exit(130)
