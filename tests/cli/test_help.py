import re

import pytest
import typer

from judgekit.cli._main import app


@pytest.mark.parametrize("command", ["", *typer.main.get_command(app).commands])
def test_switches_are_not_shown_as_taking_a_value(cli, command):
    shown = cli(*command.split(), "--help")
    assert shown.code == 0
    assert re.search(r"--help +Show this message", shown.out)
    assert "bool" not in shown.out.lower()


def test_options_still_show_their_value(cli):
    shown = cli("run", "--help").out
    assert re.search(r"--retries +N +Retries", shown)
    assert re.search(r"--level +\W?trace\|thread", shown)
