"""The commands of the manual's systemd units, in the environment that those give them, over TLS."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.cluster import MANUAL, PASSWORD
from tests.support.processes import call
from tests.support.programs import require_program


def settings(text, name):
    return re.findall(f"^{name}=(.*)", text, re.M)


@pytest.mark.heavy
def test_the_units_work_though_the_home_folder_is_hidden(vlog, new_cluster, tmp_path):
    for folder in ("etc", "cache/vlog", "bin", "hidden"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "hidden").chmod(0)
    (scp := tmp_path / "bin/scp").write_text(f'#!/bin/sh\ncp "$1" {tmp_path}/sent.bundle\n')
    scp.chmod(0o700)
    cert, key = tmp_path / "etc/cert.pem", tmp_path / "etc/key.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([require_program("openssl"), *request.split(), "-out", cert, "-keyout", key], check=True)
    shutil.copy(cert, tmp_path / "etc/ca.pem")

    cluster = new_cluster()
    for source, name in ((cert, "server.crt"), (key, "server.key")):
        os.chown(shutil.copy(source, cluster.data / name), cluster.data.stat().st_uid, -1)
    cluster.sql("ALTER SYSTEM SET ssl = on")
    cluster.crash()
    cluster.start()
    owner = {"VLOG_DATABASE": cluster.create_database("vlog")}
    vlog("init", env=owner)
    vlog("append", stdin=json.dumps(call()), env=owner)
    cluster.server_role("vlog")

    manual = MANUAL.read_text()
    for theirs, ours in {
        "/opt/vlog/bin/vlog": str(Path(sys.executable).with_name("vlog")),
        "/var/lib/vlog": str(vlog.directory),
        "/etc/vlog": str(tmp_path / "etc"),
        "%C": str(tmp_path / "cache"),
        "0.0.0.0:6962": "127.0.0.1:0",
        "db1.example.com,db2.example.com": f"127.0.0.1:{cluster.port}",
        "PGPASSWORD=…": f"PGPASSWORD={PASSWORD}",
        "VKEY=…": f"VKEY={vlog('key', env=owner).out.strip()}",
    }.items():
        manual = manual.replace(theirs, ours)
    units = dict(re.findall(r"^# /etc/systemd/system/(\S+\.service)\n(.*?)```", manual, re.M | re.S))
    [from_file] = re.findall("^VLOG_DATABASE=.*?(?=```)", manual, re.M | re.S)
    # Modes bind root only once it has given up its rights to pass them.
    plain = [require_program("setpriv"), "--bounding-set=-dac_override,-dac_read_search"] * (
        os.geteuid() == 0
    )

    def start(unit, line, **changes):
        assert [path.lstrip("-") for path in settings(unit, "EnvironmentFile")] == [
            f"{tmp_path}/etc/environment"
        ]
        environment = {"HOME": str(tmp_path / "hidden"), "PATH": f"{tmp_path}/bin:/usr/bin:/bin"}
        environment["PYTHONPATH"] = str(MANUAL.parents[2])
        environment |= dict(
            pair.split("=", 1) for pair in shlex.split(" ".join([*settings(unit, "Environment"), from_file]))
        )
        words = shlex.split(
            line.replace("${VKEY}", environment["VKEY"]).replace("$$", "$").replace("%%", "%")
        )
        return subprocess.Popen(
            [*plain, *words], env=environment | changes, cwd="/", stderr=subprocess.PIPE, text=True
        )

    [serve] = settings(service := units.pop("vlog.service"), "ExecStart")
    with start(service, serve) as server:
        listens = any("Listening on https" in line for line in server.stderr)
        server.terminate()
    assert listens
    for unit in units.values():
        for line in settings(unit, "Exec(?:Start|StopPost)"):
            with start(unit, line) as command:
                said = command.stderr.read()
            assert command.returncode == 0, said
    vlog("verify", tmp_path / "sent.bundle", "--vkey", vlog("key", env=owner).out.strip())

    [audit] = settings(unit := units["vlog-audit.service"], "ExecStart")
    with start(unit, audit, HOME=str(tmp_path / "hidden")) as command:
        assert "could not open certificate file" in command.stderr.read()
    (tmp_path / "hidden").chmod(0o700)
