"""`qbandit run`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from qbandit_gym.checks import InputError
from qbandit_gym.cli.sweep import exit_status, scale_option, sweep_into
from qbandit_gym.cli.values import read_agents, read_count, read_settings

if TYPE_CHECKING:
    from qbandit_gym.experiments.comparison import Comparison
    from qbandit_gym.sweeps.account import Account
    from qbandit_gym.tasks.task import Task


@click.command()
@click.argument("env")
@click.option(
    "--agents",
    multiple=True,
    metavar="A,B",
    help="Names, such as ucb, 'ucb(sigma=0.5)' or my_module:MyAgent; or all. "
    "[default: auto, and the baselines that fit in ten seconds]",
)
@click.option("--runs", default="100", metavar="N", show_default=True, help="Episodes an agent.")
@click.option("--horizon", metavar="N", help="Rounds an episode. [default: 1000]")
@click.option("--seed", default=0, show_default=True, help="Picks the hidden states.")
@click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="KEY=VALUE",
    help="An option of the environment: n_qubits=2, paulis=XZ,YI or state=rho.npy.",
)
@click.option(
    "--record",
    multiple=True,
    metavar="A,B",
    help="More scores: simple_regret, for the table; counts, for --out.",
)
@click.option("--identify", is_flag=True, help="Count the shots to be sure of the best arm.")
@click.option("--confidence", type=float, help="For --identify. [default: 0.95]")
@click.option("--tolerance", type=float, help="For --identify: how far below the best will do.")
@click.option("--shared", is_flag=True, default=None, help="For --identify: share Pauli shots.")
@click.option("--workers", type=int, metavar="N", help="Cores to use. [default: all]")
@click.option("--plot", type=click.Path(path_type=Path), help="Save the regret plot to this file.")
@scale_option
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Keep every run, summary.csv and regret.png in this folder, and reuse what is there.",
)
def run(
    env: str,
    agents: tuple[str, ...],
    runs: str,
    horizon: str | None,
    seed: int,
    settings: tuple[str, ...],
    record: tuple[str, ...],
    workers: int | None,
    plot: Path | None,
    scale: str,
    out: Path | None,
    identify: bool,
    **aim: Any,
) -> int:
    """Compare agents on the environment ENV, and print their regret or their shots."""
    from qbandit_gym.experiments.comparison import compare
    from qbandit_gym.play.scores import METRICS, checked_record
    from qbandit_gym.registry import names_that_can_play
    from qbandit_gym.tasks.options import make_task

    options = read_settings(settings)
    if horizon is not None and "horizon" in options:
        raise InputError("--horizon clashes with --set horizon=. Give only one.")
    if horizon is not None:
        options["horizon"] = read_count("--horizon", horizon)
    task = make_task(env, **options)
    if plot:
        from qbandit_gym.experiments.canvas import checked_figure_path

        checked_figure_path(plot)
    names, count = read_agents(agents), read_count("--runs", runs)
    names = names_that_can_play(task.problem) if names == ["all"] else names
    scores = checked_record(read_agents(record), task)
    aim = {name: value for name, value in aim.items() if value is not None}
    if identify:
        if plot or out or record:
            raise InputError("--identify prints a table. Leave out --plot, --out and --record.")
        return _identify(task, names, runs=count, seed=seed, workers=workers, **aim)
    if aim:
        raise InputError(f"--{next(iter(aim))} is for finding the best arm. Add --identify.")
    if out is None:
        if unseen := [name for name in scores if name not in METRICS]:
            raise InputError(f"The table cannot show {unseen[0]}. Add --out DIR to keep it.")
        _show(compare(task, names, count, seed, workers=workers, record=scores), [plot], scale)
        return 0
    account, comparison = _compare_into(out, task, options, names, count, seed, workers, scores)
    if comparison:
        _show(comparison, [account.folder / "regret.png", plot], scale)
    click.echo(account.headline())
    return exit_status(account)


def _identify(task: "Task", names: list[str] | None, **settings: Any) -> int:
    from qbandit_gym.experiments.comparison import labelled
    from qbandit_gym.experiments.identification import identify, shots_table
    from qbandit_gym.experiments.lineup import footnote

    agents, left_out = labelled(names, [task], settings["runs"], identifies=True)
    results = (identify(task, agent, progress=None, **settings) for agent in agents.values())
    click.echo(shots_table(results) + footnote(left_out))
    return 0


def _compare_into(
    out: Path,
    task: "Task",
    options: dict[str, Any],
    names: list[str] | None,
    runs: Any,
    seed: int,
    workers: int | None,
    record: tuple[str, ...],
) -> "tuple[Account, Comparison]":
    """Do what `compare` does, as a sweep of one setting."""
    from qbandit_gym.experiments.comparison import Comparison, labelled
    from qbandit_gym.experiments.contestants import player_for
    from qbandit_gym.experiments.simulation import check_runs
    from qbandit_gym.sweeps.loading import latest_results

    check_runs([task], runs, seed, workers, record)
    grid = {key: [value] for key, value in options.items() if key != "render_mode"}
    contestants, left_out = labelled(names, [task], runs)
    agents = [{"name": name, "label": label} for label, name in contestants.items()]
    for name in names or ():  # one that was asked for by name is refused, not skipped
        try:
            player_for(name, task.problem)
        except InputError:
            raise
        except Exception:
            continue  # the sweep reports it, after playing the others
    table = {"env": task.name, "grid": grid, "agents": agents, "runs": runs, "seed": seed}
    account = sweep_into(out, table | {"record": record}, workers=workers, keep=True)
    return account, Comparison(latest_results(account, task), left_out)


def _show(comparison: "Comparison", figures: list[Path | None], scale: str) -> None:
    click.echo(comparison)
    for path in filter(None, figures):
        comparison.plot(path=path, scale=scale)
        click.echo(f"Saved {path}")
