from pathlib import Path

import pytest

import stormdrop

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session", autouse=True)
def apart_from_the_machine(tmp_path_factory):
    assert ROOT not in Path(stormdrop.__file__).parents, "these tests are of the installed wheel"
    with pytest.MonkeyPatch.context() as patch:
        for variable in ["XDG_CACHE_HOME", "STORMDROP_LOCKS", "IPYTHONDIR", "JUPYTER_RUNTIME_DIR"]:
            patch.setenv(variable, str(tmp_path_factory.mktemp(variable)))
        yield


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    (folder := tmp_path / "a föl=der").mkdir()
    monkeypatch.chdir(folder)


@pytest.fixture(scope="session")
def root():
    return ROOT
