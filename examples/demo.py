"""Pools a photograph with and without ceil_mode, and draws the result. Run it with `make demo`."""

import argparse
import timeit
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import opwright_ops as ow
from matplotlib import cbook, image
from matplotlib.figure import Figure
from numpy.typing import NDArray

# Neither side of the photograph is a multiple of 18, so ceil_mode adds a row and a column.
WINDOW = [18, 18]


def load_photograph() -> NDArray[np.float32]:
    """Matplotlib's portrait of Grace Hopper, as a batch of one in NCHW order."""
    pixels = image.imread(str(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)))
    return np.ascontiguousarray(pixels.transpose(2, 0, 1)[np.newaxis] / 255, dtype=np.float32)


def pool(x: NDArray[np.float32], *, ceil_mode: bool) -> NDArray[Any]:
    any_batch = ow.Meta((None, *x.shape[1:]), "float32")
    inferred, _ = ow.infer_meta.max_pool2d_with_index(any_batch, WINDOW, WINDOW, ceil_mode=ceil_mode)
    call = partial(ow.ops.max_pool2d_with_index, x, WINDOW, WINDOW, ceil_mode=ceil_mode)
    out, _ = call()
    seconds = min(timeit.repeat(call, number=1, repeat=20))
    print(f"ceil_mode={ceil_mode!s:5}  inferred {inferred.shape}  got {out.shape}  in {seconds * 1e3:.2f} ms")
    return np.asarray(out)


def draw(pictures: dict[str, NDArray[Any]], path: Path) -> None:
    figure = Figure(figsize=(10, 4.4), layout="constrained")
    for column, (title, batch) in enumerate(pictures.items(), 1):
        axes = figure.add_subplot(1, len(pictures), column)
        axes.imshow(batch[0].transpose(1, 2, 0), interpolation="nearest")
        axes.set_title(f"{title}: {batch.shape[2]} × {batch.shape[3]}")
        axes.set_axis_off()
    figure.savefig(path, dpi=120)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", type=Path, nargs="?", default=Path("demo.png"), help="the file to write")
    path = parser.parse_args().picture

    x = load_photograph()
    print(f"max_pool2d_with_index, window {WINDOW}, on a photograph of shape {x.shape}")
    pooled = {f"ceil_mode={mode}": pool(x, ceil_mode=mode) for mode in (False, True)}
    draw({"input": x, **pooled}, path)
    print(f"Wrote {path}")


if __name__ == "__main__":
    main()
