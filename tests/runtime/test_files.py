"""No command destroys a file that it did not write, or lets more people read one."""

import shutil
from pathlib import Path

import pytest

import rapidsrec
from rapidsrec import RapidsrecError
from rapidsrec.cli import main
from rapidsrec.model import folder as model_folder

OPTIONS = {"recipe": "fast", "settings": {"validation.positives": 1}, "device": "cpu"}


@pytest.fixture(scope="module")
def model(generated):
    return rapidsrec.fit(generated, **OPTIONS)


def test_a_trace_replaces_only_a_trace(model, generated, tmp_path, capsys):
    model.save(tmp_path / "model")
    (tmp_path / "mine.json").write_text('{"user": 1}')
    words = ["explain", str(tmp_path / "model"), "1", "2", "--device", "cpu", "--profile"]
    for name, status in (("model/model.json", 1), ("mine.json", 1), ("t.json", 0), ("t.json", 0)):
        assert main([*words, str(tmp_path / name)]) == status
    assert (tmp_path / "mine.json").read_text() == '{"user": 1}'
    assert rapidsrec.load(tmp_path / "model", device="cpu").users == model.users


def test_a_run_keeps_another_programs_metrics(generated, tmp_path):
    (tmp_path / "metrics.json").write_text('{"loss": 1}')
    with pytest.raises(RapidsrecError, match="would be replaced"):
        rapidsrec.run(generated, tmp_path, **OPTIONS)
    assert [path.read_text() for path in tmp_path.iterdir()] == ['{"loss": 1}']


@pytest.mark.parametrize("mode", [0o600, 0o440])
def test_replaced_files_keep_their_modes(model, generated, tmp_path, mode):
    for turn, saved in enumerate((model, model.extended([(1, 9000)]))):
        rapidsrec.run(generated, tmp_path, cache=False, **OPTIONS)
        saved.save(tmp_path)
        for path in tmp_path.iterdir():
            assert (path.stat().st_mode & 0o777 == mode) == bool(turn), path
            path.chmod(mode)


def test_a_load_during_a_save_gets_the_new_model(model, tmp_path, monkeypatch):
    model.save(tmp_path)
    read_manifest, waiting = model_folder._read_manifest, [model.extended([("zoe", 1)])]

    def interrupted(folder):
        manifest = read_manifest(folder)
        if waiting:
            waiting.pop().save(tmp_path)
        return manifest

    monkeypatch.setattr(model_folder, "_read_manifest", interrupted)
    assert "zoe" in rapidsrec.load(tmp_path, device="cpu").users


@pytest.mark.parametrize("left", [b"", b"{\n", b"\0" * 99])
def test_a_model_with_a_broken_manifest_can_be_saved_over(model, tmp_path, left):
    model.save(folder := tmp_path / "model")
    Path(folder, "model.json").write_bytes(left)
    model.save(folder)
    assert rapidsrec.load(folder, device="cpu").users == model.users
    shutil.rmtree(folder)
    Path(tmp_path, "model.json").write_text("not even JSON")
    with pytest.raises(RapidsrecError, match="would be replaced"):
        model.save(tmp_path)
