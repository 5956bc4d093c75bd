"""Computes Whisper's log-mel features with our `stft`, and compares them with its own extractor's.

It needs torch and transformers, and downloads the extractor's settings on its first run.
"""

import numpy as np
import opwright_ops.torch as ow
import torch
from torch import Tensor
from transformers import WhisperFeatureExtractor

MODEL = "openai/whisper-tiny"


def sound(rate: int) -> Tensor:
    """Seven seconds of a voice-like tone, whose pitch and loudness waver, over faint noise."""
    time = np.arange(7 * rate) / rate
    phase = 2 * np.pi * np.cumsum(150 + 60 * np.sin(2 * time)) / rate
    voice = sum(np.sin(harmonic * phase) / harmonic for harmonic in range(1, 30)) * np.sin(9 * time) ** 2
    return torch.tensor(0.2 * voice + np.random.default_rng(0).normal(0, 0.003, time.size)).float()


def log_mel(samples: Tensor, extractor: WhisperFeatureExtractor) -> Tensor:
    """The features of 30 seconds, as [bands, frames]. A gradient can flow back to the samples."""
    padded = torch.nn.functional.pad(samples, (0, extractor.n_samples - len(samples)))
    spectrum = ow.stft(
        padded, extractor.n_fft, extractor.hop_length, window=torch.hann_window(extractor.n_fft)
    )
    bands = torch.tensor(extractor.mel_filters.T).float() @ spectrum[:, :-1].abs().square()
    level = bands.clamp(min=1e-10).log10()
    return level.clamp(min=level.max() - 8) / 4 + 1


def main() -> None:
    extractor = WhisperFeatureExtractor.from_pretrained(MODEL)
    rate = extractor.sampling_rate
    samples = sound(rate)
    ours = log_mel(samples, extractor)
    theirs = extractor(samples.numpy(), sampling_rate=rate, return_tensors="pt").input_features[0]

    print(f"{ours.shape[0]} bands × {ours.shape[1]} frames, from {ours.min():.2f} to {ours.max():.2f}")
    print(f"The largest difference from the features of {MODEL} is {(ours - theirs).abs().max():.1e}")
    torch.testing.assert_close(ours, theirs, rtol=0, atol=1e-4)


if __name__ == "__main__":
    main()
