"""`qbandit run`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from qbandit_gym.checks import InputError
from qbandit_gym.cli.sweep import exit_status, sweep_into
from qbandit_gym.cli.values import read_agents, read_count, read_settings

if TYPE_CHECKING:
    from qbandit_gym.experiments.comparison import Study
    from qbandit_gym.sweeps.outcome import Outcome
    from qbandit_gym.tasks.task import Task


@click.command()
@click.argument("env")
@click.option(
    "--agents",
    multiple=True,
    metavar="A,B",
    help="Names, such as ucb, 'ucb(sigma=0.5)' or my_module:MyAgent. [default: all that can play]",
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
@click.option("--workers", type=int, metavar="N", help="Cores to use. [default: all]")
@click.option("--plot", type=click.Path(path_type=Path), help="Save the regret plot to this file.")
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
    workers: int | None,
    plot: Path | None,
    out: Path | None,
) -> int:
    """Compare agents on the environment ENV, and print their regret."""
    from qbandit_gym.experiments.comparison import compare
    from qbandit_gym.tasks.options import make_task

    options = read_settings(settings)
    if horizon is not None and "horizon" in options:
        raise InputError("--horizon clashes with --set horizon=. Give only one.")
    if horizon is not None:
        options["horizon"] = read_count("--horizon", horizon)
    task = make_task(env, **options)
    if plot:
        from qbandit_gym.experiments.plots import checked_figure_path

        checked_figure_path(plot)
    names, count = read_agents(agents), read_count("--runs", runs)
    names = None if names == ["all"] else names
    if out is None:
        _show(compare(task, names, count, seed, workers=workers), [plot])
        return 0
    outcome, study = _compare_into(out, task, options, names, count, seed, workers)
    if study:
        _show(study, [outcome.folder / "regret.png", plot])
    click.echo(outcome.headline())
    return exit_status(outcome)


def _compare_into(
    out: Path,
    task: "Task",
    options: dict[str, Any],
    names: list[str] | None,
    runs: Any,
    seed: int,
    workers: int | None,
) -> "tuple[Outcome, Study]":
    """Do what `compare` does, as a sweep of one setting."""
    from qbandit_gym.experiments.comparison import Study, labelled
    from qbandit_gym.experiments.contestants import player_for
    from qbandit_gym.experiments.simulation import check_runs
    from qbandit_gym.sweeps.loading import latest_results

    check_runs(task, runs, seed, workers)
    grid = {key: [value] for key, value in options.items() if key != "render_mode"}
    agents = [{"name": name, "label": label} for label, name in labelled(names, [task]).items()]
    for name in names or ():  # one that was asked for by name is refused, not skipped
        try:
            player_for(name, task.problem)
        except InputError:
            raise
        except Exception:
            continue  # the sweep reports it, after playing the others
    table = {"env": task.name, "grid": grid, "agents": agents, "runs": runs, "seed": seed}
    outcome = sweep_into(out, table, workers=workers, keep=True)
    return outcome, Study(latest_results(outcome, task))


def _show(study: "Study", figures: list[Path | None]) -> None:
    click.echo(study)
    for path in filter(None, figures):
        study.plot(path=path)
        click.echo(f"Saved {path}")
