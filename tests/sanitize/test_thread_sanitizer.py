"""The thread pool and the kernels that it runs have no data race."""

import subprocess
from pathlib import Path

from opwright._build import Options, Project, build

OPS = """
- op : smooth
  args : (Tensor x)
  output : Tensor(out)
  infer_meta :
    body : |
      N, L = x.shape
      out.shape = (N, L)
  kernel :
    dtypes : [float32]
    body : |
      for n, i in grid(N, L):
          out[n, i] = sum(x[n, j] for j in window(i - 1, 3, L))
  backward : auto

- op : bounded
  args : (Tensor x, int limit)
  output : Tensor(out)
  infer_meta :
    body : |
      N, L = x.shape
      out.shape = (N, L)
  kernel :
    dtypes : [float32]
    body : |
      for n, i in grid(N, L):
          assert x[n, i] < limit, f"{x[n, i]} is too large"
          out[n, i] = sqrt(x[n, i])
"""
FLAGS = ["-O1", "-g", "-fsanitize=thread"]


def test_concurrent_callers_share_the_pool(write_pack, monkeypatch):
    monkeypatch.setenv("CC", "clang")
    monkeypatch.setenv("CFLAGS", " ".join(FLAGS))
    project = Project.find(write_pack(OPS), "racing")
    build(project, Options(static=True))
    program, package = project.root / "pool", project.destination
    sources = [Path(__file__).with_name("pool.c"), package / project.archive]
    subprocess.run(
        ["clang", *FLAGS, "-I", package / "c", *sources, "-lm", "-pthread", "-o", program], check=True
    )
    done = subprocess.run([program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
