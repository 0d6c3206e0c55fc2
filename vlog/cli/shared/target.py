"""The options that say which log a command works on: one in a folder, or one behind a server."""

import functools
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click
from click.core import ParameterSource

from vlog.cli.shared.options import Command, any_folder, env_option, json_option
from vlog.errors import InputError
from vlog.system.layout import log_folder

if TYPE_CHECKING:
    from vlog.api.protocols import AnyLog
    from vlog.log.log import Log


class Target(NamedTuple):
    directory: Path
    log_name: str
    url: str | None
    token: str | None
    database: str | None

    @property
    def folder(self) -> Path:
        return log_folder(self.directory, self.log_name)

    @property
    def description(self) -> str:
        """Which log this is, without any password in its URL."""
        if self.url is None:
            return str(self.directory.resolve() / "logs" / self.log_name)
        return re.sub("//[^/]*@", "//", self.url.strip(), count=1).rstrip("/")

    def open_local(self) -> "Log":
        from vlog.log.log import Log

        return Log(self.folder, database=self.database)

    def open(self, patient: bool = False) -> "AnyLog":
        """`patient` is for work that may keep a server busy for hours."""
        if self.url is None:
            return self.open_local()
        from vlog.client.remote import RemoteLog

        return RemoteLog(self.url, self.token, 86_400.0 if patient else 120.0)


def _choose(
    directory: str | None, log_name: str | None, url: str | None, token: str | None, database: str | None
) -> Target:
    context = click.get_current_context()
    if url and context.get_parameter_source("directory") == ParameterSource.COMMANDLINE:
        if context.get_parameter_source("url") == ParameterSource.COMMANDLINE:
            raise InputError("give --dir or --url, not both")
        url = None
    if not url and context.get_parameter_source("token") == ParameterSource.COMMANDLINE:
        raise InputError("--token is for a server; give --url too")
    if directory is None:
        import platformdirs

        directory = platformdirs.user_data_dir("vlog", appauthor=False)
    target = Target(Path(directory).expanduser(), log_name or "default", url or None, token, database)
    if not (url and log_name):
        return target
    base = url.strip().rstrip("/")
    named = re.search(r"[^/]/logs/([^/]+)$", base)
    if not named:
        return target._replace(url=f"{base}/logs/{target.folder.name}")
    if named[1] != log_name and context.get_parameter_source("log_name") == ParameterSource.COMMANDLINE:
        raise InputError(f"the URL names the log {named[1]}, but --log names {log_name}")
    return target


def with_folder(command: Command) -> Command:
    """Adds --dir, --log and --database, and passes them as `target`."""

    @env_option(
        "--dir", "directory", "The data folder. Default: vlog in the user's data folder.", type=any_folder
    )
    @env_option("--log", "log_name", "Which log.", metavar="NAME")
    @env_option("--database", "database", "PostgreSQL, for new logs and those kept there.", metavar="URL")
    @functools.wraps(command)
    def run(directory: str | None, log_name: str | None, database: str | None, **options: Any) -> None:
        target = _choose(directory, log_name, options.pop("url", None), options.pop("token", None), database)
        command(target=target, **options)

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
