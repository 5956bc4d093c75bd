"""A few of the operators that `make fuzz` writes, held to the reference and to finite differences."""

import os

import pytest
from fuzz.bodies import build_random_pack, findings
from opwright._build import Options

# The first few, some that failed, then some of each later family in fuzz/bodies.py.
SEEDS = [
    *range(19),
    1022,
    1038,
    2002,
    5089,
    5251,
    10_001,
    10_002,
    10_006,
    10_007,
    10_008,
    10_009,
    10_013,
    10_014,
    10_015,
    10_085,
    *range(20_007, 20_010),
    *range(20_017, 20_020),
    *(30_008, 30_011, 30_015, 30_016, 30_019, 30_033, 30_034),
    *(40_021, 40_027, 40_028, 40_031, 40_032, 40_061, 40_062, 40_065, 40_071, 40_077, 40_112),
    *(50_022, 50_025, 50_027, 50_028, 50_030, 50_031, 50_035, 50_037, 50_080, 50_092, 50_093, 50_094),
    *(50_140, 50_145, 50_339, 51_176),
    *(60_062, 60_064, 60_065, 60_068, 60_070, 60_071, 60_072, 60_075, 60_091, 60_167),
    *(70_073, 70_075, 70_076, 70_080, 70_084, 70_085),
    *(80_071, 80_072, 80_073, 80_077, 80_079, 80_082, 80_083),
    *(90_032, 90_033, 90_036, 90_042, 90_045, 90_203),
    *(100_164, 100_165, 100_170, 100_177, 100_187, 100_356, 100_358, 100_374, 100_563, 100_765, 100_780),
    *(110_094, 110_095, 110_096, 110_097, 110_098, 110_101, 110_109, 110_110, 110_117, 110_328),
    *(120_198, 120_199, 120_200, 120_201, 120_203, 120_205, 120_206, 120_208, 120_209, 120_211),
    *(120_212, 120_213, 120_226, 120_227, 120_461, 120_468, 120_483),
    *(130_146, 130_147, 130_148, 130_149, 130_150, 130_151, 130_159, 130_160, 131_591, 131_596, 131_597),
    *(140_208, 140_209, 140_211, 140_212, 140_218, 140_223, 140_526, 140_530),
    *range(150_006, 150_022),
]
if "-fsanitize" in os.environ.get("CFLAGS", ""):
    SEEDS = SEEDS[::-4]  # each takes several times as long there


@pytest.fixture(scope="module")
def subject(tmp_path_factory):
    return build_random_pack(SEEDS, tmp_path_factory.mktemp("bodies"), Options(quick=True))


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_body_agrees_with_cpython(subject, seed):
    found = findings(subject, seed)
    assert not found, found[0]
