import pytest


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """A new user, with no agent on the PATH."""
    (folder := tmp_path / 'Ann\'s "home" $x').mkdir()
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("PATH", str(folder))
    for name in ("XDG_DATA_HOME", "CODEX_HOME", "CLAUDE_CONFIG_DIR"):
        monkeypatch.delenv(name, raising=False)
    return folder
