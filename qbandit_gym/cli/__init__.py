"""The `qbandit` command. A user's mistake gets one line and exit status 2."""

import io
import os
import sys
from collections.abc import Sequence

import click

import qbandit_gym
from qbandit_gym.checks import InputError
from qbandit_gym.cli.listing import list_all
from qbandit_gym.cli.reproduce import reproduce
from qbandit_gym.cli.run import run
from qbandit_gym.cli.sweep import report, sweep


@click.group(
    commands=[list_all, run, sweep, report, reproduce],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(qbandit_gym.__version__, prog_name="qbandit-gym")
def qbandit() -> None:
    """Compare agents on multi-armed quantum bandits."""


def main(args: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows has no √ or ρ
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return qbandit.main(args, "qbandit", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
        return 0
    except click.ClickException as error:
        return _fail(error.format_message(), error.exit_code)
    except InputError as error:
        return _fail(str(error), 2)
    except click.Abort as abort:
        if isinstance(abort.__cause__, EOFError):  # Click takes it for the end of a prompt
            raise abort.__cause__ from None
        _fail("interrupted", 130)
        sys.stdout.flush()
        os._exit(130)  # a normal exit could wait for, or crash under, a thread that is compiling


def _fail(message: str, status: int) -> int:
    click.echo(f"qbandit: {' '.join(message.splitlines())}", err=True)
    return status
