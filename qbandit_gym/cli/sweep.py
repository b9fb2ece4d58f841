"""`qbandit sweep` and `qbandit report`."""

import contextlib
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from qbandit_gym.checks import InputError
from qbandit_gym.cli.values import read_agents, read_count

if TYPE_CHECKING:
    from qbandit_gym.sweeps.account import Account

scale_option = click.option(
    "--scale", type=click.Choice(["auto", "linear", "log"]), default="auto", help="Of plots' axes."
)


@click.command()
@click.argument("file")
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="The folder for the results. [default for a suite: NAME-suite]",
)
@click.option(
    "--agents", multiple=True, metavar="A,B", help="More agents, such as my_module:MyAgent."
)
@click.option("--runs", metavar="N", help="Replaces the file's number of runs.")
@click.option("--workers", type=int, metavar="N", help="Processes to use. [default: one a core]")
@click.option("--ray", metavar="ADDRESS", help="Use the Ray cluster at HOST:PORT, or auto.")
def sweep(
    file: str,
    out: Path | None,
    agents: tuple[str, ...],
    runs: str | None,
    workers: int | None,
    ray: str | None,
) -> int:
    """Play the study in the TOML file FILE; run it again to resume or extend it.

    For FILE, the word standard scores agents on the standard suite, and short-horizon on its
    track with the RL learners.
    """
    from qbandit_gym.sweeps import leaderboard
    from qbandit_gym.sweeps.store.folder import Folder
    from qbandit_gym.sweeps.study import parsing

    is_suite = file in parsing.SUITES
    if out is None and not is_suite:
        raise InputError("--out is missing. Add --out DIR, the folder for the results.")
    out = out or Path(f"{file}-suite")
    more = {"agents": read_agents(agents), "runs": read_count("--runs", runs)}
    account = sweep_into(out, file, workers=workers, ray=ray, **more)
    if is_suite:
        click.echo(leaderboard.markdown(Folder(account.folder)))
    click.echo(account.headline())
    return exit_status(account)


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option("--max-problems", type=int, metavar="N", help="Settings to draw. [default: 20]")
@scale_option
def report(folder: Path, max_problems: int | None, scale: str) -> None:
    """Write an HTML page, a LaTeX table, and PNG and PDF figures, for the study in DIR."""
    from qbandit_gym import reports

    limit = reports.MAX_PROBLEMS if max_problems is None else max_problems
    with _using(folder):
        page = reports.report(folder, max_problems=limit, scale=scale)
    click.echo(f"Saved {page}, and its figures in {page.parent / 'figures'}")


def sweep_into(out: Path, study: Any, **options: Any) -> "Account":
    """Run a sweep for a command, and print its notes."""
    from qbandit_gym import sweeps
    from qbandit_gym.sweeps.account import SweepWarning

    with _using(out), warnings.catch_warnings(action="ignore", category=SweepWarning):
        account = sweeps.sweep(study, out, **options)
    for note in account.notes():
        click.echo(note, err=True)
    return account


def exit_status(account: "Account") -> int:
    """Print the failures of a sweep, and return 1 if it had any."""
    for line in account.failures():
        click.echo(line, err=True)
    return int(bool(account.failed))


@contextlib.contextmanager
def _using(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise click.ClickException(
            f"Cannot go on in {folder}: {error}. Finished results are safe; "
            "mend this and give the same command again."
        ) from None
