"""Damages signatures, bodies and whole spec files. A reader may refuse them, but only with diagnostics."""

import ast
import contextlib
import copy
import functools
import re
from pathlib import Path
from random import Random

import yaml
from opwright._bindings import python
from opwright._compiler import check_bodies, compile_pack
from opwright._spec import SpecError, load_pack, render
from opwright._spec.load import analyse
from opwright._spec.report import Report
from opwright._spec.signature import format_args
from opwright._targets.cpu import emit as c

from .bodies import as_yaml

PACKS = Path(__file__).parents[1] / "packs"
SIGNATURE_WORDS = """
    Tensor Tensor[] int int[] int64_t float double[] bool str Scalar Scalar(int) IntArray DataType
    DataType::FLOAT32 Place
    ( ) { } [ ] , = " ' \\ -1 1e999 1.0e-6f 0x10 99999999999999999999 true {} {1,2} "a,b" -> * é x lambda
""".split()  # noqa: SIM905
BODY_WORDS = """
    ( ) [ ] , : = += * ** // . - not if else for in is None lambda import yield return while del assert f" { }
    x out x.shape x.dtype out.shape 0 -1 1.5 1e999 1j 99999999999999999999 "a" () zeros grid window argmax len
    __class__ := @ ... é
""".split()  # noqa: SIM905
YAML_WORDS = [
    "\n",
    "\n  ",
    "\t",
    "\r",
    ": ",
    "- ",
    "|",
    ">",
    "&a ",
    "*a",
    "<<: ",
    "---\n",
    "!!python/name:os ",
    "#",
    "\0",
]


@functools.cache
def corpus():
    """Each operator of the tests' packs that has a kernel, with the functions that it may call."""
    found = []
    for path in sorted(PACKS.glob("*/ops.yaml")):
        functions = "".join(extra.read_text() for extra in path.parent.glob("functions.yaml"))
        found += [(entry, functions) for entry in yaml.safe_load(path.read_text()) if "kernel" in entry]
    return found


def damaged(text, words, rng):
    tokens = re.findall(r"\w+|\s+|.", text)
    for _ in range(rng.choice([1, 1, 2, 4])):
        at = rng.randrange(len(tokens) + 1)
        insert = rng.choice(
            [[], [rng.choice(words)], [f" {rng.choice(words)} "], rng.sample(tokens, min(len(tokens), 1))]
        )
        tokens[at : at + rng.choice([0, 1, 1, 3])] = insert * rng.choice([1] * 20 + [300])
    return "".join(tokens)


def grafted(text, rng):
    """The body with an expression replaced by another, so that it parses but may be ill-typed."""
    tree = ast.parse(text)
    donor = ast.parse(rng.choice([text, text, rng.choice(corpus())[0]["kernel"].get("body", text)]))

    def loads(root):
        nodes = (node for node in ast.walk(root) if isinstance(node, ast.expr))
        return [node for node in nodes if not isinstance(getattr(node, "ctx", None), ast.Store)]

    if not loads(tree) or not loads(donor):
        return text
    old, new = rng.choice(loads(tree)), copy.deepcopy(rng.choice(loads(donor)))

    class Graft(ast.NodeTransformer):
        def visit(self, node):
            return new if node is old else self.generic_visit(node)

    with contextlib.suppress(ValueError):  # not every expression can stand inside an f-string
        return ast.unparse(Graft().visit(tree)) + "\n"
    return text


def fuzz_signature(seed, folder):
    rng = Random(seed)
    entry, functions = copy.deepcopy(rng.choice(corpus()))
    key = rng.choice(["args", "args", "output"])
    entry[key] = damaged(entry[key] or "", SIGNATURE_WORDS, rng)
    pack = _read(as_yaml([entry]), functions, folder)
    if pack:
        (args,) = [operator.args for operator in pack.operators.values()]
        again = _read(as_yaml([{**entry, "args": format_args(args)}]), functions, folder)
        assert again and again.operators[entry["op"]].args == args, "the signature does not print back"


def fuzz_body(seed, folder):
    rng = Random(seed)
    entry, functions = copy.deepcopy(rng.choice(corpus()))
    part = rng.choice([entry.get("infer_meta", {}), entry["kernel"], entry["kernel"]])
    if body := part.get("body"):
        part["body"] = grafted(body, rng) if rng.random() < 0.7 else damaged(body, BODY_WORDS, rng)
    _read(as_yaml([entry]), functions, folder)


def fuzz_file(seed, folder):
    rng = Random(seed)
    entry, functions = rng.choice(corpus())
    _read(damaged(as_yaml([entry]), YAML_WORDS + BODY_WORDS, rng), functions, folder)


def _read(ops, functions, folder):
    return read({"ops.yaml": ops.encode(), "functions.yaml": functions.encode()}, folder)


def read(files, folder):
    """Takes the spec through `check` and `generate`. Gives the pack if it builds."""
    for name, data in files.items():
        (folder / name).write_bytes(data)
    report = Report(strict=False)
    analyse(files, report)
    render(report.diagnostics, folder)
    try:
        pack = load_pack(folder)
        check_bodies(pack)
        compiled = compile_pack(pack)
    except SpecError as error:
        assert error.diagnostics
        for found in error.diagnostics:
            assert 1 <= found.position.line <= len(files[found.position.file].splitlines()) + 1, found
        render(error.diagnostics, folder)
        return None
    for name, program in compiled.programs.items():
        c.emit_entry("fuzzed", compiled.pack.entries[name], compiled.interfaces[name], program)
    for name, text in python.emit(compiled, "fuzzed", "0").items():
        if name.endswith(".py"):
            compile(text, name, "exec")
    return pack
