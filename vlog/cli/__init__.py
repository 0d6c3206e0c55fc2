"""The `vlog` command. Each module parses and prints for one group of commands, and is imported on demand."""

import importlib
import io
import os
import sys
from collections import Counter
from functools import partial

import click

from vlog.cli.shared.output import say
from vlog.errors import VlogError

_COMMANDS = {
    "init": "running.init:init",
    "serve": "running.serve:serve",
    "demo": "running.demo:demo",
    "key": "running.keys:key",
    "token": "running.tokens:token",
    "append": "recording.append:append",
    "import": "recording.imports:import_",
    "proxy": "recording.proxy:proxy",
    "hook": "recording.hook:hook",
    "spool": "recording.spool:spool",
    "audit": "looking.audit:audit",
    "sessions": "looking.sessions:sessions",
    "runs": "looking.trail:runs",
    "flows": "looking.trail:flows",
    "findings": "looking.trail:findings",
    "silences": "proving.report:silences",
    "export": "proving.export:export",
    "report": "proving.report:report",
    "mcp": "looking.mcp:mcp",
    "checkpoint": "proving.prove:checkpoint",
    "consistency": "proving.prove:consistency",
    "prove": "proving.prove:prove",
    "verify": "proving.verify:verify",
    "verify-page": "proving.verify_page:verify_page",
    "erase": "removing:erase",
    "expire": "removing:expire",
    "hold": "removing:hold",
    "config": "running.config:config",
    "pii": "running.pii:pii",
    "witness": "watching.witness:witness",
    "monitor": "watching.monitor:monitor",
    "logs": "running.tenants:logs",
    "move": "running.tenants:move",
    "upgrade": "running.tenants:upgrade",
    "publish": "watching.publish:publish",
    "backup": "running.restore:backup",
    "successor": "running.restore:successor",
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
