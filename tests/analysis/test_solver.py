"""Ranges and dependence: what is proven, what is not, and that nothing false is."""

import itertools
from random import Random

import pytest
from opwright._analysis.dependence import is_final_when_read, is_independent
from opwright._analysis.facts import Facts
from opwright._analysis.solver import THOROUGH
from opwright._ir.nodes import Buffer, Var
from opwright._ir.parser import formula, parse
from opwright._ir.types import Type


def proves(facts, claim):
    return Facts().assuming(formula(facts)).proves(formula(claim), THOROUGH)


@pytest.mark.parametrize(
    ("facts", "claim", "nearly"),
    [
        ("0 <= i < M and 0 <= j < 4 and 4 * M <= N", "within(4 * i + j, N)", "4 * i + j + 1 < N"),
        ("0 <= i < M and 0 <= j < S", "within(i * S + j, M * S)", "i * S + j < M * S - 1"),
        (
            "0 <= n < N and 0 <= c < C and 0 <= h < H",
            "within((n * C + c) * H + h, N * C * H)",
            "(n * C + c) * H + h < N * C",
        ),
        ("0 <= p < N * C and 0 < C", "within(p // C, N) and within(p % C, C)", "p // C < C"),
        ("0 <= i < N", "within(max(i - 1, 0), N) and within(min(i + 1, N - 1), N)", "max(i - 1, 1) < N"),
        ("2 * i == 2 * j + k and 0 <= k <= 1", "k == 0", "i == 0"),
        ("0 <= i < M and within(b, N) and within((M - 1) * s + b, N)", "within(i * s + b, N)", "0 <= s"),
        (
            "0 <= i < O and O == (L - K) // s + 1 and 0 < s and 0 <= k < K",
            "i * s + k < L",
            "i * s + k + 1 < L",
        ),
    ],
)
def test_a_range_is_proven_and_one_just_beyond_it_is_not(facts, claim, nearly):
    assert proves(facts, claim)
    assert not proves(facts, nearly)


def test_a_choice_that_the_facts_spell_out_is_not_lost_among_others():
    others = " and ".join(f"(n < m + {k} or m + {k + 1} < n)" for k in range(10, 400, 10))
    size = "size == (n * m if 0 < n and 128 < most else 0)"
    assert proves(f"{others} and {size} and 0 < n and 128 < most", "n * m <= size")
    assert not proves(f"{size} and 0 < n and 127 < most", "n * m <= size")


def random_size(rng, depth):
    if depth == 0:
        return rng.choice(["i", "j", "n", "n", str(rng.randint(-2, 3))])
    x, y = (random_size(rng, rng.randrange(depth)) for _ in range(2))
    divisor = rng.choice(["2", "3", "-2", "(n * n + 1)"])
    forms = [f"({x} + {y})", f"({x} - {y})", f"({x} * {y})", f"min({x}, {y})", f"max({x}, {y})", f"abs({x})"]
    return rng.choice([*forms, f"({x} // {divisor})", f"({x} % {divisor})", f"({x} if i < j else {y})"])


def test_nothing_false_is_proven():
    rng, proven = Random(0), 0
    points = [dict(zip("ijn", point, strict=True)) for point in itertools.product(range(-4, 5), repeat=3)]
    for _ in range(300):
        facts = f"0 <= i < n and {random_size(rng, 1)} <= j <= {random_size(rng, 1)}"
        claim = f"{random_size(rng, 2)} {rng.choice(['<=', '<=', '<', '=='])} {random_size(rng, 2)}"
        if Facts().assuming(formula(facts)).proves(formula(claim)):
            proven += 1
            false = compile(f"{facts} and not {claim}", "claim", "eval")
            assert not any(eval(false, {}, point) for point in points), (facts, claim)
    assert proven > 40


def independent(subscripts, loops="for j in range(K):", also="pass"):
    nest = parse(
        f"out: element[float32]\nfor i in range(M):\n {loops}\n  out[{subscripts}] = 1.0\n  {also}\n"
    ).body
    return is_independent(Var("i", Type.SIZE), nest, Buffer("out", "element", Type.FLOAT32))


@pytest.mark.parametrize(
    ("subscripts", "loops", "expected"),
    [
        ("4 * i + j:N", "for j in range(4):", True),
        ("i * S:N", "for j in range(4):", False),
        ("i * S:N", "for j in range(S):", True),
        ("4 * i + j:N", "for j in range(5):", False),
        ("N - 7 * i - 3 * j:N", "for j in range(3):", True),
        ("2 * i + 4 * j:N", "for j in range(2):", False),
        ("i * K + j:N", "for j in range(K):", True),
        ("i * S + j:N", "for j in range(K):", False),
        ("j * M + i:N", "for j in range(K):", True),
        ("i // C:N, i % C:C", "for j in range(K):", True),
        ("i // C:N, j:K", "for j in range(K):", False),
        ("i + j:N, j:K", "for j in range(K):", True),
        ("i + j:N, 0:K", "for j in range(K):", False),
        ("j:N", "for j in Range(i * K, K, 1, N):", True),
        ("j:N", "for j in Range(i * K, K + 1, 1, N):", False),
    ],
)
def test_dependence_is_decided(subscripts, loops, expected):
    assert independent(subscripts, loops) is expected


def test_each_iteration_has_its_own_scratch_array():
    text = """
    out: element[float32]
    t: float32[float32]
    for i in range(M):
        Allocate(t, i // 2)
        out[i - i // 2 * 2:N] = 1.0
    """
    assert not is_independent(Var("i", Type.SIZE), parse(text).body, Buffer("out", "element", Type.FLOAT32))


@pytest.mark.parametrize(
    ("turns", "behind", "ahead"),
    [("Range(1, M, 1)", "i - 1", "i + 1"), ("Range(M, M, -1)", "i + 1", "i - 1")],
)
def test_a_recurrence_reads_final_values_only_where_it_has_been(turns, behind, ahead):
    def is_final(place):
        nest = parse(f"out: element[float32]\nfor i in {turns}:\n out[i:N] = out[{place}:N]\n").body
        return is_final_when_read(nest, Buffer("out", "element", Type.FLOAT32))

    assert is_final(behind)
    assert not is_final(ahead)


def test_even_and_odd_elements_never_meet():
    assert independent("2 * i:N", also="v: float32 = out[2 * j + 1:N]")
    assert not independent("2 * i:N", also="v: float32 = out[2 * j + 2:N]")


def test_random_affine_subscripts_agree_with_trying_every_iteration():
    rng, missed = Random(1), 0
    for _ in range(150):
        (a, b, c, d), (e, count) = (
            (rng.randint(-5, 5) for _ in range(4)),
            (rng.randint(-6, 6), rng.randint(1, 4)),
        )
        write, read = f"{a} * i + {b} * j + 100", f"{c} * i + {d} * j + {e} + 100"
        text = (
            f"out: element[float32]\nfor i in range(6):\n for j in range({count}):\n"
            f"  out[{write}:200] = out[{read}:200]\n"
        )
        found = is_independent(Var("i", Type.SIZE), parse(text).body, Buffer("out", "element", Type.FLOAT32))
        written = [{a * i + b * j for j in range(count)} for i in range(6)]
        touched = [written[i] | {c * i + d * j + e for j in range(count)} for i in range(6)]
        truth = all(written[x].isdisjoint(touched[y]) for x, y in itertools.permutations(range(6), 2))
        assert truth or not found, text
        missed += truth and not found
    assert missed <= 4  # only the gaps between integers keep those apart
