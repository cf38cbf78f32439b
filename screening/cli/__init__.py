"""The `screening` command. Subcommand `name` is the function `name` in the module `name`.

Each imports its heavy dependencies inside the function, so that `--help` stays quick.
"""

import errno
import os
import pkgutil
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from screening.errors import ScreeningError

EXTRA_OF_MODULE = {
    "celery": "distributed",
    "grpc": "distributed",
    "kombu": "distributed",
    "minio": "distributed",
    "psycopg": "distributed",
    "redis": "distributed",
    "tritonclient": "distributed",
    "urllib3": "distributed",
    "matplotlib": "evaluation",
    "sklearn": "evaluation",
    "onnx": "training",
    "timm": "training",
    "torch": "training",
    "torchvision": "training",
}

EXAMPLES = """\b
Examples:
  screening demo
  screening analyze photographs/ --out results/
  SCREENING_PACS=dicom://PACS@pacs.example:104 screening serve

\b
Exit codes: 0 done, 1 failed for the reason given, 2 wrong usage.
"""


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = getattr(import_module(f"{__name__}.{cmd_name}"), cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ScreeningError as error:
            raise click.ClickException(str(error)) from error
        except OSError as error:
            if error.errno in (None, errno.EPIPE):
                raise
            place = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{place}{error.strerror}.") from error
        except ModuleNotFoundError as error:
            extra = EXTRA_OF_MODULE.get((error.name or "").partition(".")[0])
            if extra is None:
                raise
            raise click.ClickException(
                f"This needs the '{extra}' extra. In the project's folder, run: pip install '.[{extra}]'"
            ) from error


@click.group(cls=Commands, epilog=EXAMPLES, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="glaucoma-screening")
@click.option(
    "--config",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A TOML file of settings. SCREENING_CONFIG names one too.",
)
def main(config: Path | None) -> None:
    """Screen fundus photographs for glaucoma. An aid to screening, not a cleared medical device."""
    # Photographs run side by side, so OpenCV's own threads would only spin.
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    if config:
        os.environ["SCREENING_CONFIG"] = str(config.resolve())
