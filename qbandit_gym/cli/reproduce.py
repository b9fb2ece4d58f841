"""`qbandit reproduce`."""

from pathlib import Path

import click


@click.command()
@click.option("--quick", is_flag=True, help="Fewer runs, agents and rounds: under a minute.")
@click.option(
    "--out",
    default="reproduction",
    show_default=True,
    metavar="DIR",
    type=click.Path(path_type=Path),
    help="The folder for claims.csv, measurements.csv, table.md and the figures.",
)
@click.option("--results", metavar="A,B", help="Some of 1 to 8 and pure. [default: all]")
@click.option(
    "--replace",
    "swaps",
    multiple=True,
    metavar="OURS=YOURS",
    help="Hold your agent to the claims about one of ours, as in ucb=my_module:MyAgent.",
)
@click.option("--seed", default=0, show_default=True, help="Picks the states and outcomes.")
@click.option("--workers", type=int, metavar="N", help="Cores to use. [default: all]")
def reproduce(
    quick: bool,
    out: Path,
    results: str | None,
    swaps: tuple[str, ...],
    seed: int,
    workers: int | None,
) -> None:
    """Measure the paper's Table I.

    The exit status is 1 if a claim fails or, without --quick, is inconclusive.
    """
    from qbandit_gym.checks import InputError
    from qbandit_gym.experiments import claims

    stand_ins = {}
    for swap in swaps:
        ours, _, yours = map(str.strip, swap.partition("="))
        if not yours:
            raise InputError(f"Cannot read --replace {swap}. Write it as ucb=my_module:MyAgent.")
        stand_ins[ours] = yours
    reproduction = claims.reproduce(
        results.replace(",", " ").split() if results else None,
        quick=quick,
        seed=seed,
        out=out,
        stand_ins=stand_ins,
        workers=workers,
        progress=None,
    )
    click.echo(f"{reproduction}\n\nSaved the tables and figures in {out}")
    if failed := reproduction.failed:
        raise click.ClickException(
            f"{len(failed)} of the claims failed or are inconclusive. The first is of Result "
            f"{failed[0].result}: {failed[0].claim}, but it measured {failed[0].low:.3g} to "
            f"{failed[0].high:.3g}."
        )
