"""The options that say which log a command works on."""

import functools
from typing import Any

from vlog.cli.shared.options import Command, any_folder, env_option, json_option, typed_flags
from vlog.cli.shared.target import Target, choose_target


def with_folder(command: Command) -> Command:
    """Adds --dir, --log and --database, and passes them as `target`."""

    @env_option(
        "--dir", "directory", "The data folder. Default: vlog in the user's data folder.", type=any_folder
    )
    @env_option("--log", "log_name", "Which log.", metavar="NAME")
    @env_option("--database", "database", "PostgreSQL, for new logs and those kept there.", metavar="URL")
    @functools.wraps(command)
    def run(directory: str | None, log_name: str | None, database: str | None, **options: Any) -> None:
        url, token = options.pop("url", None), options.pop("token", None)
        command(target=choose_target(directory, log_name, url, token, database, typed_flags()), **options)

    return run


def with_target(command: Command) -> Command:
    """Adds --url and --token as well."""
    url = env_option("--url", "url", "Work on this server.", metavar="URL")
    token = env_option("--token", "token", "The server's token.", callback=None)
    return url(token(with_folder(command)))


def with_log(command: Command) -> Command:
    """Adds --json too, and passes the open log as `log`."""

    @functools.wraps(command)
    def run(target: Target, **options: Any) -> None:
        with target.open() as log:
            command(log=log, **options)

    return json_option(with_target(run))
