"""The manual's commands, settings and links. Every command is parsed, and those that can be run here are run."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import click
import httpx2
import pytest

from screening.cli import main
from screening.samples import LEFT_EYE
from screening.settings.loading import CONFIG_VARIABLE, variable_names
from tests.support.dicom import encode, two_eyes
from tests.support.programs import require_program, wait_until
from tests.support.service import Role, environment_of, screening

ROOT = Path(__file__).parents[2]
FRONT_PAGES = [ROOT / "README.md", ROOT / "SECURITY.md", ROOT / "CONTRIBUTING.md"]
PAGES = {path.name: path for path in (*FRONT_PAGES, *sorted((ROOT / "docs").glob("*.md")))}
# These never end, take minutes or need an archive. Each has tests of its own.
NOT_RUN = {"serve", "listen", "worker", "web", "demo", "backfill", "train", "label", "calibrate", "evaluate", "export"}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page].read_text(), re.DOTALL | re.MULTILINE)


def shell_lines(page):
    return [line for block in blocks(page, "sh") for line in block.replace("\\\n", "").splitlines()]


def invocations(line):
    """The arguments of each `screening` command in a line of shell."""
    for found in re.finditer(r"(?:^|[ (/])(?<!-A )screening +(?!screening )(.*)", line):
        arguments = shlex.split(found[1], comments=True)
        ends = [index for index, word in enumerate(arguments) if word in ("|", ">", "&", "&&")]
        yield [word.removesuffix(")") for word in arguments[: min(ends, default=None)]]


def parsed(command, arguments):
    """The subcommand's name. Raises a usage error for an unknown or missing name, option or choice."""
    context = click.Context(command, **command.context_settings)
    context.allow_interspersed_args = not isinstance(command, click.Group)
    values, rest, _ = command.make_parser(context).parse_args(list(arguments))
    for parameter in command.params:
        value = values.get(parameter.name)
        given = [each for each in (value if isinstance(value, list | tuple) else [value]) if isinstance(each, str)]
        assert given or not parameter.required or values.get("help") is True, f"{parameter.name} is missing"
        if isinstance(parameter.type, click.Choice):
            for each in given:
                parameter.type.convert(each, parameter, context)
    if not isinstance(command, click.Group) or not rest:
        assert not rest
        return None
    name, subcommand, rest = command.resolve_command(context, rest)
    parsed(subcommand, rest)
    return name


def help_examples(command):
    yield from (command.epilog or "").splitlines()
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from help_examples(command.get_command(context, name))


@pytest.mark.parametrize("page", PAGES)
def test_commands_and_settings_exist(page):
    for line in shell_lines(page):
        for arguments in invocations(line):
            parsed(main, arguments)
    targets = re.findall(r"^make ([\w.-]+)", "\n".join(shell_lines(page)), re.MULTILINE)
    assert set(targets) <= set(re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE))
    assert set(re.findall(r"SCREENING_[A-Z0-9_]+(?==)", PAGES[page].read_text())) <= {
        *variable_names(),
        CONFIG_VARIABLE,
    }


def test_the_examples_in_help_are_valid():
    examples = [found for line in help_examples(main) if line.startswith("  ") for found in invocations(line)]
    assert len(examples) > 30
    for arguments in examples:
        parsed(main, arguments)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page].read_text()):
        path = PAGES[page].parent / (target or page)
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    """Runs a command where a reader of the manual would: beside a service that has one signed study."""
    from screening.demo.pacs import StandInPacs

    folder = tmp_path_factory.mktemp("manual")
    for name in ("study", "photographs"):
        (folder / name).mkdir()
    for name, photograph in zip(("right.dcm", "left.dcm"), two_eyes(), strict=True):
        (folder / "study" / name).write_bytes(encode(photograph))
    shutil.copy(folder / "study/right.dcm", folder)
    for name in ("left.jpg", "right.jpg", "photographs/left.jpg"):
        shutil.copy(LEFT_EYE, folder / name)
    (folder / "screening.toml").write_text('institution = "Sample clinic"\n')

    with StandInPacs() as pacs, Role(folder / "serve", "serve", data_dir=folder / "data", pacs=pacs.url) as serve:
        settings = {"data_dir": folder / "data", "pacs": pacs.url, "dicom_port": serve.port, "web_port": serve.web_port}
        screening("send", folder / "study", **settings).check_returncode()
        wait_until(lambda: len(pacs.files) == 4, timeout=240, what="the study's results")
        token = screening("token", "add", "admin", **settings).stdout.strip()
        httpx2.post(
            f"http://127.0.0.1:{serve.web_port}/api/studies/1/review",
            json={"revision": 1, "action": "rescreen"},
            headers={"Authorization": f"Bearer {token}"},
            timeout=60,
            trust_env=False,
        ).raise_for_status()
        environment = environment_of(**settings) | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}

        def run(*command):
            command = [word.replace(":8080", f":{serve.web_port}") for word in command]
            finished = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, input="")
            assert finished.returncode == 0, finished.stderr

        yield run


def runnable(line):
    if line.startswith("curl"):
        return require_program("curl")
    names = [parsed(main, arguments) for arguments in invocations(line)]
    return names and not NOT_RUN & set(names) and not line.startswith("docker")


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "(?:sh|python)")])
def test_commands_and_examples_run(page, reader):
    lines = [
        re.sub("^curl", "curl --fail --silent --noproxy '*'", line) for line in filter(runnable, shell_lines(page))
    ]
    reader("bash", "-exo", "pipefail", "-c", "\n".join(lines))
    if examples := blocks(page, "python"):
        reader(sys.executable, "-c", "\n".join(examples))
