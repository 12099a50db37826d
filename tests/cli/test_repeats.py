import json
import shlex

import click
import pytest
from click.testing import CliRunner

import proofs_check.cli.main
from bpd_exact.cli.main import main
from bpd_exact.cli.repeats import check_repeats

GROUPS = [main, proofs_check.cli.main.main]
COUNT = "count chain:n=3 --tau 1"


def run(line, group=main):
    return CliRunner().invoke(group, shlex.split(line), catch_exceptions=False)


@pytest.mark.parametrize("group", GROUPS)
def test_no_option_of_any_command_drops_a_value_in_silence(group, capsys):
    for name in group.names:
        command = group.get_command(click.Context(group), name)
        for option in command.params:
            if not isinstance(option, click.Option) or option.is_flag or option.multiple:
                continue
            one, two = ([option.opts[0], *[value] * option.nargs] for value in "12")
            check_repeats(command, one + one)
            assert capsys.readouterr().err == ""
            try:
                check_repeats(command, one + two)
                said = capsys.readouterr().err
            except click.UsageError as error:
                said = error.message
            assert option.opts[0] in said


def test_a_setting_is_overridden_with_a_note():
    result = run(f"{COUNT} --gamma 1/2 --jobs 2 --gamma=-0 --jobs 1 --json --json")
    assert (result.exit_code, json.loads(result.stdout)["gamma"]) == (0, "0")
    assert "Note: --gamma -0 overrides --gamma 1/2" in result.stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{COUNT} --reach s1 --reach s2", "--reach takes one value, but was given 's1' and 's2'"),
        (f"{COUNT} --prior left=2 --prior right=3", "join the entries with commas"),
        ("policies chain:n=3 --sample 1 --tau 0 --tau 1", "--tau takes one value"),
        ("curve chain:n=3 --range 0 1 --range 2 3", "'0 1' and '2 3'"),
        ("curve chain:n=3 --space '--prior left=2 --prior right=2'", "--prior takes one value"),
    ],
)
def test_what_a_user_may_expect_to_add_up_is_refused(line, message):
    result = run(line)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_the_other_program_has_the_rule_too():
    result = run("claims lemma3 --model chain:n=2 --model chain:n=3", GROUPS[1])
    assert result.exit_code == 2
    assert "--model takes one value" in result.stderr
