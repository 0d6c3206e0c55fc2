"""The `vlog` command. Each module parses and prints for one group of commands, and is imported on demand."""

import importlib
import io
import os
import sys
from collections import Counter
from functools import partial

import click

from vlog.cli.output import say
from vlog.errors import VlogError

_COMMANDS = {
    "init": "setup:init",
    "serve": "serve:serve",
    "demo": "demo:demo",
    "key": "keys:key",
    "token": "tokens:token",
    "append": "write:append",
    "import": "imports:import_",
    "proxy": "proxy:proxy",
    "hook": "hook:hook",
    "spool": "spool:spool",
    "audit": "audit:audit",
    "sessions": "sessions:sessions",
    "runs": "trail:runs",
    "flows": "trail:flows",
    "findings": "trail:findings",
    "silences": "report:silences",
    "export": "export:export",
    "report": "report:report",
    "mcp": "mcp:mcp",
    "checkpoint": "prove:checkpoint",
    "consistency": "prove:consistency",
    "prove": "prove:prove",
    "verify": "verify:verify",
    "verify-page": "verify_page:verify_page",
    "erase": "remove:erase",
    "expire": "remove:expire",
    "hold": "remove:hold",
    "config": "config:config",
    "pii": "pii:pii",
    "witness": "witness:witness",
    "monitor": "monitor:monitor",
    "logs": "tenants:logs",
    "move": "tenants:move",
    "upgrade": "tenants:upgrade",
    "publish": "publish:publish",
    "backup": "restore:backup",
    "successor": "restore:successor",
}


def _parse_once(command: click.Command, ctx: click.Context, args: list[str]) -> list[str]:
    """Refuse an option that takes one value and is given twice. click would keep the last, in silence."""
    _, _, given = command.make_parser(ctx).parse_args(list(args))
    for option, times in Counter(given).items():
        if times > 1 and isinstance(option, click.Option) and not (option.multiple or option.is_flag):
            ctx.fail(f"{max(option.opts, key=len)} takes one value, but is given {times} times")
    return type(command).parse_args(command, ctx, args)


def _strict(command: click.Command) -> click.Command:
    command.parse_args = partial(_parse_once, command)  # type: ignore[method-assign]
    for subcommand in command.commands.values() if isinstance(command, click.Group) else ():
        _strict(subcommand)
    return command


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module, name = _COMMANDS[cmd_name].split(":")
        return _strict(getattr(importlib.import_module(f"vlog.cli.{module}"), name))

    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
            sys.stdout.flush()
        except BrokenPipeError:  # click would exit with 1, which here means that the evidence fails.
            sys.exit(141)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(package_name="vlog-server", message="vlog %(version)s")
def vlog() -> None:
    """A signed, verifiable audit log for AI-agent gateways.

    Exit status: 0 fine, 1 the evidence fails, 2 bad usage or input, 3 not trusted, 4 could not run.
    """


def _run() -> int:
    try:
        return vlog.main(prog_name="vlog", standalone_mode=False) or 0
    except click.ClickException as error:
        error.show(text := io.StringIO())  # click repeats arguments, such as file names, as they are.
        say(*text.getvalue().removesuffix("\n").split("\n"))
        return 2
    except click.Abort:
        return 130
    except VlogError as error:
        say(f"vlog: {error}", *getattr(error, "__notes__", ()))
        return error.exit_status
    except OSError as error:
        say(f"vlog: {error.filename}: {error.strerror}" if error.filename else f"vlog: {error}")
    except Exception:
        sys.excepthook(*sys.exc_info())
    return 4


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        sys.exit(_run())
    finally:
        try:
            sys.stdout.flush()
        except OSError:  # Already reported. Python would try once more on leaving, and exit with 120.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
