"""The `kswap` command. Modules here import the rest of abm only inside a command, so that help is quick."""


def main() -> None:
    from abm.cli.failures import clear_failures

    with clear_failures():
        from abm.cli.app import app

        app(prog_name="kswap")
