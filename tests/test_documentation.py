"""Run the examples in the README, in docs/ and in every --help, each in an empty folder."""

import doctest
import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

import bpd_exact
import bpd_exact.cli.main
import proofs_check
import proofs_check.cli.main

ROOT = Path(__file__).parents[1]
GUIDE = ROOT / "docs" / "guide"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
GROUPS = {"bpd": bpd_exact.cli.main.main, "bpd-check": proofs_check.cli.main.main}
COMMANDS = [*GROUPS, *(f"{name} {sub}" for name, group in GROUPS.items() for sub in group.names)]
SHELL_OPERATORS = {"|", "<", ">", ">>", "2>", "&&", "||", ";"}
# Their examples start worker processes, or count or sample for several seconds.
SLOW_PAGES = [GUIDE / "claims.md", GUIDE / "curves.md", GUIDE / "estimates.md"]
SLOW_COMMANDS = ["bpd-check", "bpd-check claims", "bpd estimate"]


def page_name(page):
    return str(page.relative_to(ROOT))


def marked(cases, slow):
    return [pytest.param(case, marks=pytest.mark.slow) if case in slow else case for case in cases]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    yield
    if "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close("all")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def run_in_shell(line):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path}
    done = subprocess.run(line, shell=True, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, f"{line}\n{done.stdout}{done.stderr}"
    return done


def output_of(line):
    """What a line prints. It runs in this process, unless it needs a shell or another program."""
    program, *arguments = shlex.split(line, comments=True)
    if program not in GROUPS or SHELL_OPERATORS.intersection(arguments):
        return run_in_shell(line).stdout
    done = CliRunner().invoke(GROUPS[program], arguments, prog_name=program, catch_exceptions=False)
    assert done.exit_code == 0, f"{line}\n{done.output}"
    return done.stdout


@pytest.mark.parametrize("page", marked(PAGES, SLOW_PAGES), ids=page_name)
def test_a_page_runs_and_shows_real_output(page):
    Path("page.py").write_text("\n".join(blocks(page, "python")), "utf-8")
    runpy.run_path("page.py", run_name="__main__")
    for session in blocks(page, "console"):
        for step in re.split(r"^\$ (?:uv run (?:--extra \w+ )*)?", session, flags=re.M)[1:]:
            command, _, shown = step.partition("\n")
            printed = output_of(command)
            # The cases that a seed gives depend on the version of Hypothesis.
            if shown and not command.startswith("bpd-check claims"):
                flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
                assert doctest.OutputChecker().check_output(shown, printed, flags), printed


def test_the_readme_shows_what_its_python_prints(capsys):
    (program,) = blocks(ROOT / "README.md", "python")
    exec(program, {})
    shown = re.findall(r"^print.*# ([\d/ ]+)", program, re.M)
    assert capsys.readouterr().out.splitlines() == shown


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


@pytest.mark.parametrize("folder", ["guide", "formats", "internals"])
def test_a_folder_lists_its_pages(folder):
    index = ROOT / "docs" / folder / "README.md"
    listed = set(re.findall(r"\]\(([\w-]+\.md)", index.read_text("utf-8")))
    assert listed == {page.name for page in index.parent.glob("*.md") if page != index}


def test_the_pages_that_the_code_names_exist():
    for folder in ("bpd_exact", "proofs_check", "benchmarks"):
        for source in (ROOT / folder).rglob("*.py"):
            for page in re.findall(r"docs/[\w/-]+\.md", source.read_text("utf-8")):
                assert (ROOT / page).exists(), f"{source} names {page}"


def test_the_guide_is_short():
    words = sum(len(page.read_text("utf-8").split()) for page in GUIDE.rglob("*.md"))
    assert 0 < words <= 14_000


def options_by_command():
    options = {}
    for group in GROUPS.values():
        for name in group.names:
            parameters = group.get_command(click.Context(group), name).params
            shown = [p for p in parameters if isinstance(p, click.Option) and not p.hidden]
            options[name] = {max(option.opts, key=len) for option in shown}
    return options


def test_the_table_of_options_is_true():
    real = options_by_command()
    page = (GUIDE / "commands.md").read_text("utf-8")
    listed = {command: set() for command in real}
    for options, cell in re.findall(r"^\| (`--.*) \| (.*) \|$", page, re.M):
        named = set(re.findall(r"`(\w+)`", cell))
        assert named <= set(real)
        commands = set(real) - named if cell.startswith("all") else named
        for command in commands:
            listed[command].update(re.findall(r"`(--[\w-]+)`", options))
    for command, options in real.items():
        assert listed[command] == options, command


@pytest.mark.parametrize("command", marked(COMMANDS, SLOW_COMMANDS))
def test_help_has_an_example_that_runs(command):
    text = output_of(f"{command} --help")
    (example,) = re.findall(r"Examples?:\n((?: {4}.*\n)+)", text)
    assert command in example
    for line in example.splitlines():
        output_of(line)


@pytest.mark.parametrize("package", [bpd_exact, proofs_check])
def test_every_public_name_loads_and_is_listed(package):
    listed = set(re.findall(r"`(\w+)`", (GUIDE / "library.md").read_text("utf-8")))
    assert set(package.__all__) <= listed
    assert all(getattr(package, name) for name in package.__all__)


@pytest.mark.parametrize(
    ("command", "written"),
    [
        ("bpd count chain:n=12 --tau 1 --certificate proof.jsonl", "proof.jsonl"),
        ("bpd curve chain:n=4 --csv curve.csv", "curve.csv"),
        ("bpd-check claims gpd-ties --report out", "out/report.html"),
    ],
)
def test_a_closed_pipe_ends_quietly_and_loses_no_file(command, written):
    notes = run_in_shell(f"{command} | head -n 0").stderr.splitlines()
    assert all(note.startswith(("Wrote", "Working")) for note in notes)
    assert Path(written).stat().st_size


def test_a_small_count_loads_no_heavy_library():
    loaded = run_in_shell("python -X importtime -m bpd_exact count chain:n=6 --tau 1").stderr
    assert "flint" in loaded
    assert not re.search(
        r"numba|numpy|sympy|matplotlib|networkx|hypothesis|storm|certificates", loaded
    )
