"""Under the public C functions, a kernel takes descriptors and a context."""

import subprocess
from pathlib import Path

from opwright._build.toolchain import Toolchain
from opwright_runtime._fingerprint import INCLUDE

PACK = """
- op : reverse
  args : (Tensor x)
  output : Tensor(out)
  infer_meta :
    body : |
      N, = x.shape
      out.shape = x.shape
  kernel :
    dtypes : [float32]
    body : |
      copy = zeros(N + 10000)  # too large for the stack
      for i in range(N):
          copy[N - 1 - i] = x[i]
      for i in range(N):
          out[i] = copy[i]
"""


def test_scratch_comes_from_the_contexts_allocator_and_only_dense_cpu_tensors_are_taken(build_pack, tmp_path):
    archive = Path(build_pack(PACK, "described").__file__).with_name("libdescribed.a")
    command = Toolchain.from_environment().compile_command(None, [f"-I{INCLUDE}"])
    source = Path(__file__).with_name("descriptors.c")
    subprocess.run([*command, source, archive, "-lm", "-pthread", "-o", tmp_path / "caller"], check=True)
    assert subprocess.check_output(tmp_path / "caller", text=True).splitlines() == [
        "3 2 1, 1 taken, 1 released: fine",
        "0 0 0, 1 taken, 0 released: reverse: not enough memory for a scratch array",
        "0 0 0, 0 taken, 0 released: reverse: x is not dense",
        "0 0 0, 0 taken, 0 released: reverse: x is not on the CPU",
    ]
