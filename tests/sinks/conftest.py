import os
from contextlib import closing

import pytest

from tests.sinks.copies import PASSWORD, USER, Bucket, Folder, minio
from vlog.log.folder import create_log
from vlog.log.log import Log


@pytest.fixture(scope="session")
def s3_url(tmp_path_factory):
    with minio(tmp_path_factory.mktemp("minio")) as url:
        yield url


@pytest.fixture(autouse=True)
def dummy_aws(monkeypatch, tmp_path):
    """So that boto3 looks for no credentials, and talks to loopback alone."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in {
        "AWS_ENDPOINT_URL": "http://127.0.0.1:0",
        "AWS_ACCESS_KEY_ID": USER,
        "AWS_SECRET_ACCESS_KEY": PASSWORD,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": tmp_path / "none",
        "AWS_SHARED_CREDENTIALS_FILE": tmp_path / "none",
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }.items():
        monkeypatch.setenv(name, str(value))


@pytest.fixture
def folder(tmp_path):
    with closing(Folder(tmp_path / "www" / "log")) as copy:
        yield copy


@pytest.fixture
def bucket(s3_url, dummy_aws, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_url)
    with closing(Bucket(s3_url)) as copy:
        yield copy


@pytest.fixture(params=["folder", "bucket"])
def copy(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def log(vlog):
    create_log(vlog.folder)
    with Log(vlog.folder) as opened:
        yield opened
