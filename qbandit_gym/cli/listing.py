"""`qbandit list`."""

import inspect

import click

from qbandit_gym.tasks.ids import all_ids


@click.command("list")
def list_all() -> None:
    """List the environments and the agents."""
    from qbandit_gym import registry

    click.echo("Environments (for gymnasium.make: 'qbandit_gym:qbandit/NAME-v0')")
    for name, row in all_ids().items():
        click.echo(f"  {name:24}{row.description}")
    click.echo("\nAgents (or your own, as my_module:MyAgent)")
    ours = registry.bandit_agent_names()
    for name in sorted(registry.names(), key=lambda name: name not in ours):
        try:
            summary = (inspect.getdoc(registry.find(name)) or "").partition("\n")[0]
        except ImportError as error:  # one broken plugin should not hide the rest
            summary = f"(cannot be loaded: {error})"
        click.echo(f"  {name:24}{summary}")
