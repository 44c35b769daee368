"""The larger recogniser as a guest, on tiny models that are made here."""

import json
import os
import string

import numpy as np
import pytest
from clips import RATE, demo_samples
from forking import in_forked_child

import avbio
from avbio.phrases import wav2vec
from avbio.phrases.wav2vec import CtcRecogniser

transformers = pytest.importorskip("transformers", reason='needs the "phrase" extra')
torch = pytest.importorskip("torch", reason='needs the "phrase" extra')

TOKENS = ["<pad>", "<s>", "</s>", "<unk>", "|", *string.ascii_uppercase]
SIZES = {
    "vocab_size": len(TOKENS),
    "hidden_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 32,
}
SPEECH = demo_samples()[: 2 * RATE]


def save(folder, network):
    network.save_pretrained(folder)
    (folder / "vocab.json").write_text(json.dumps({text: n for n, text in enumerate(TOKENS)}))
    transformers.Wav2Vec2CTCTokenizer(str(folder / "vocab.json")).save_pretrained(folder)
    return folder


@pytest.fixture
def folder(tmp_path):
    config = transformers.Wav2Vec2Config(**SIZES, conv_dim=(16,) * 7)
    return save(tmp_path, transformers.Wav2Vec2ForCTC(config))


def change_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_loading_and_listening_leave_the_random_state_alone(folder, capfd):
    capfd.readouterr()
    before = torch.get_rng_state()
    logs = CtcRecogniser(str(folder))(SPEECH)
    np.testing.assert_allclose(np.exp(logs).sum(axis=1), 1, rtol=1e-4)
    assert torch.equal(torch.get_rng_state(), before)
    assert capfd.readouterr() == ("", "")


def test_a_folders_own_code_is_neither_run_nor_asked_about(folder, monkeypatch):
    (folder / "own.py").write_text(f"open({str(folder / 'ran')!r}, 'w').close()")
    classes = {"AutoConfig": "own.Config", "AutoModelForCTC": "own.Model"}
    change_config(folder, model_type="own", auto_map=classes)
    asked = []
    monkeypatch.setattr("builtins.input", lambda *prompt: asked.append(prompt) or "y")
    with pytest.raises(avbio.StoredFileError, match="cannot be loaded"):
        CtcRecogniser(str(folder))
    assert (asked, (folder / "ran").exists()) == ([], False)


@pytest.mark.parametrize("weights", ["pytorch_model.bin", "../model.safetensors"])
def test_weights_that_are_pickled_or_elsewhere_are_refused(folder, weights):
    change_config(folder, transformers_weights=weights)
    with pytest.raises(avbio.StoredFileError, match="safetensors files in its own folder"):
        CtcRecogniser(str(folder))


def test_the_default_is_pinned_and_only_files_are_asked_of_the_hub(folder, monkeypatch):
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    calls = []

    def download(repository, **options):
        calls.append(options["revision"])
        return folder

    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    with pytest.raises(avbio.StoredFileError, match="safetensors"):
        CtcRecogniser(wav2vec.DEFAULT_RECOGNISER)
    assert [len(revision) for revision in calls] == [40, 40]


def test_a_model_that_wants_features_gets_them(tmp_path):
    config = transformers.Wav2Vec2BertConfig(**SIZES, output_hidden_size=32)
    transformers.SeamlessM4TFeatureExtractor().save_pretrained(tmp_path)
    logs = CtcRecogniser(str(save(tmp_path, transformers.Wav2Vec2BertForCTC(config))))(SPEECH)
    assert logs.shape == (99, 27)


@pytest.mark.skipif(os.name != "posix", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_can_listen_after_its_parent_has(folder):
    recogniser = CtcRecogniser(str(folder))
    expected = recogniser(SPEECH)
    assert in_forked_child(lambda: np.testing.assert_allclose(recogniser(SPEECH), expected)) == 0


def test_a_model_of_another_language_hears_digits_by_their_own_names(folder):
    tokens = [*TOKENS[:5], *"абвгдежзиклмнопрстучшыьяйё"]
    (folder / "vocab.json").write_text(json.dumps({text: n for n, text in enumerate(tokens)}))
    clip = avbio.Recording(samples=SPEECH, sample_rate=RATE)
    result = avbio.check_phrase(clip, "2 7", language="ru", recogniser=folder)
    assert result.verdict in ("accept", "reject")
    with pytest.raises(avbio.InputError, match="has no letter"):
        avbio.check_phrase(clip, "2 7", language="es", recogniser=folder)
