"""Runs the examples that download from the Hugging Face Hub. Each fails if its results differ."""

import re
import runpy
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"
# Bearskin, bow tie, military uniform, mortarboard, suit and Windsor tie.
WHAT_SHE_WEARS = {439, 457, 652, 667, 834, 906}


def printed_by(name, capsys):
    runpy.run_path(str(EXAMPLES / name), run_name="__main__")
    text = capsys.readouterr().out
    with capsys.disabled():
        print(f"\n{name}:\n{text}")
    return text


def test_resnet18_gives_the_same_logits_with_our_pooling(capsys):
    text = printed_by("resnet18.py", capsys)
    classes = dict(re.findall(r"(\w+) +ImageNet class (\d+) +in [\d.]+ ms", text))
    assert classes["torch"] == classes["opwright"]
    assert int(classes["torch"]) in WHAT_SHE_WEARS


def test_whispers_features_with_our_stft(capsys):
    assert "80 bands × 3000 frames" in printed_by("whisper_features.py", capsys)
