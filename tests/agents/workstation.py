"""A user's machine for the real coding agents: an empty environment, a new home, and no network but loopback."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.processes import eventually
from tests.support.programs import require, require_program

AGENTS = Path(__file__).parents[2] / ".agents" / "node_modules" / ".bin"
MODEL_URL = "http://127.0.0.1:8100"
LOG_URL = "http://127.0.0.1:6962"
USER, HOST = "alice", "laptop-7"

# What is written under /etc lands in the first argument's folder, and only these namespaces see it there.
_BOOT = f"""ip link set lo up
hostname {HOST}
mount -t overlay overlay -o "lowerdir=/etc,upperdir=$0/etc,workdir=$0/etc-work" /etc
echo up
exec cat
"""
_CODEX_CONFIG = f"""# The stand-in plays the model.
model = "stand-in"
model_provider = "stand-in"

[model_providers.stand-in]
name = "stand-in"
base_url = "{MODEL_URL}/v1"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
"""


class Workstation:
    """Namespaces in which commands run, in the folder `project`. Closing it ends every process in them."""

    def __init__(self, folder):
        require(
            (AGENTS / "claude").exists() and (AGENTS / "codex").exists(), "what .ci/install/agents installs"
        )
        self.folder, self.home, self.project = folder, folder / "home", folder / "project"
        for name in ("home/.codex", "project", "requests", "etc", "etc-work", "tmp"):
            (folder / name).mkdir(parents=True)
        (self.home / ".codex/config.toml").write_text(_CODEX_CONFIG)
        (folder / "etc/passwd").write_text(f"{USER}:x:0:0::{self.home}:/bin/bash\n")
        programs = (AGENTS, Path(sys.executable).parent, Path(require_program("node")).parent)
        self.environment = {
            "HOME": str(self.home),
            "PATH": ":".join(map(str, (*programs, "/usr/bin", "/bin"))),
            "TMPDIR": str(folder / "tmp"),
            "LANG": "C.UTF-8",
        }
        self._started = []
        namespaces = ["--map-root-user", "--net", "--uts", "--mount", "--pid", "--mount-proc", "--kill-child"]
        self._holder = subprocess.Popen(
            [require_program("unshare"), *namespaces, "sh", "-ec", _BOOT, folder],
            env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._holder.stdout.readline() == b"up\n", "the namespaces could not be made"
        self.listen("model", sys.executable, Path(__file__).with_name("stand_in.py"), folder, 8100)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._holder.communicate()
        for process in self._started:
            process.wait()

    def _inside(self, command):
        kinds = {"user": "user", "net": "net", "uts": "uts", "mount": "mnt", "pid": "pid_for_children"}
        entering = (f"--{kind}=/proc/{self._holder.pid}/ns/{name}" for kind, name in kinds.items())
        nsenter = [shutil.which("nsenter"), *entering, "--preserve-credentials"]
        return [*nsenter, "env", "--chdir", str(self.project), *map(str, command)]

    def run(self, *command, env=None, stdin="", status=0):
        done = subprocess.run(
            self._inside(command),
            env=self.environment | (env or {}),
            input=stdin,
            capture_output=True,
            text=True,
        )
        assert status in (None, done.returncode), f"exit {done.returncode}\n{done.stdout}{done.stderr}"
        return done

    def listen(self, name, *command):
        """Start a server. What it prints goes to NAME.log."""
        with (said := self.folder / f"{name}.log").open("w") as file:
            streams = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
            self._started.append(
                process := subprocess.Popen(self._inside(command), env=self.environment, **streams)
            )
        eventually(lambda: "Listening on" in said.read_text() or process.poll() is not None, 90)
        assert process.poll() is None, said.read_text()

    def vlog(self, *arguments):
        """The command on the server's data folder."""
        return self.run("vlog", *arguments, env={"VLOG_DIR": str(self.folder / "data")}).stdout.strip()

    def serve(self):
        """Make a log and serve it. Returns the variables that a sender needs."""
        self.vlog("init", "--origin", "example.com/agents")
        token = self.vlog("token", "create", "laptop", "--scope", "append")
        self.listen("serve", "vlog", "serve", "--dir", self.folder / "data")
        return {"VLOG_URL": LOG_URL, "VLOG_TOKEN": token}

    def entries(self, *filters):
        return list(map(json.loads, self.vlog("audit", "--json", "--limit", 0, *filters).splitlines()))

    def requests(self, route):
        """The bodies that the stand-in got at /v1/ROUTE, such as `messages`, `responses`, `logs` or `traces`."""
        return [path.read_bytes() for path in sorted((self.folder / "requests").glob(f"*-{route}"))]

    def _play(self, script, *command, env):
        turns = [turn if isinstance(turn, list) else [turn] for turn in script]
        (self.folder / "script.json").write_text(json.dumps(turns))
        return self.run(*command, env=env)

    def claude(self, script, *options, prompt="Tidy up.", env=None):
        """Have Claude Code make the script's calls: each (tool, arguments), or a list of them for one turn."""
        own = {
            "ANTHROPIC_BASE_URL": MODEL_URL,
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        return self._play(script, "claude", "-p", prompt, *options, env=own | (env or {}))

    def codex(self, script, *options, prompt="Tidy up.", env=None):
        command = ("codex", "exec", "--skip-git-repo-check", *options, prompt)
        return self._play(script, *command, env={"OPENAI_API_KEY": "dummy"} | (env or {}))
