"""`qbandit run`."""

from pathlib import Path

import click

from qbandit_gym.checks import InputError
from qbandit_gym.cli.values import read_settings, read_value, split_list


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
def run(
    env: str,
    agents: tuple[str, ...],
    runs: str,
    horizon: str | None,
    seed: int,
    settings: tuple[str, ...],
    workers: int | None,
    plot: Path | None,
) -> None:
    """Compare agents on the environment ENV, and print their regret."""
    from qbandit_gym.envs.ids import make_task
    from qbandit_gym.experiments.comparison import compare

    options = read_settings(settings)
    if horizon is not None and "horizon" in options:
        raise InputError("--horizon clashes with --set horizon=. Give only one.")
    if horizon is not None:
        options["horizon"] = read_value(horizon)
    task = make_task(env, **options)
    if plot:
        from qbandit_gym.experiments.plots import checked_figure_path

        checked_figure_path(plot)
    names = split_list(",".join(agents)) if agents else None
    study = compare(task, names, read_value(runs), seed, workers=workers)
    click.echo(study)
    if plot:
        study.plot(path=plot)
        click.echo(f"Saved {plot}")
