"""What the reader makes of a pack, and where it says things stand."""

import ast
import math

import pytest
from opwright._spec import SpecError, load_pack, render
from opwright._spec.model import TensorExample
from opwright._spec.wiring import Origin, wire

REST = "  output : Tensor\n  infer_meta : {func : UnchangedInferMeta}\n  kernel : {body : pass}\n"


def with_argument(text):
    return f"- op : f\n  args : |\n    (Tensor x, {text})\n{REST}"


def refusals(folder):
    with pytest.raises(SpecError) as caught:
        load_pack(folder)
    return caught.value.diagnostics


def text_at(folder, position):
    return (folder / position.file).read_text("utf-8").split("\n")[position.line - 1][position.column - 1 :]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("int a = (2 << 12) - 1", 8191),
        ("int a = -7 / 2", -3),
        ("int a = 1 + 2 * 3 - 4 - 1", 2),
        ("int a = 010", 8),
        ("int a = 0x1F", 31),
        ("int64_t a = 10000L", 10000),
        ("int64_t a = INT64_MAX", 2**63 - 1),
        ("float a = 1", 1.0),
        ("float a = .5f", 0.5),
        ("float a = 1.0f/8", 0.125),
        ("float a = 1/3", 0.0),
        ("float a = -INFINITY", -math.inf),
        ("double a = 0.1f", 0.10000000149011612),
        ("bool a=true", True),
        ('str a = "a, (b) \\"c\\" \\\\ */ %n {{ }} é\\n"', 'a, (b) "c" \\ */ %n {{ }} é\n'),
        ("float[] a = {1, 2.5}", (1.0, 2.5)),
        ("IntArray a = {}", ()),
        ('Scalar a = "1e-5"', 1e-5),
        ("Scalar(int) a = 1", 1),
        ("DataType a = DataType::BFLOAT16", "bfloat16"),
        ("DataType a = DataType::UNDEFINED", None),
    ],
)
def test_a_default_has_its_value_in_cpp(spec, text, value):
    assert repr(load_pack(spec(with_argument(text))).operators["f"].args[1].default.value) == repr(value)


@pytest.mark.parametrize(
    "text",
    [
        *("int a = 2147483648", "int a = true", "int a = 1/0", "int a = 1 << 99", "int a =", "int a = 09"),
        *("bool a = 1", "bool a = True", "str a = NCHW", "str a = 'NCHW'", 'str a = "\\q"', "str a = 1"),
        *("int[] a = 1", "int[] a = {1.5}", "int[] a = {{1}}", "float a = 1e39", "float a = 1.5x"),
        *("Tensor a = 0", "DataType a = 5", "int a = " + "(" * 99 + "1" + ")" * 99, "int a = " + "9" * 5000),
    ],
    ids=lambda text: text[:24],
)
def test_a_default_of_the_wrong_type_is_refused(spec, text):
    assert [found.rule for found in refusals(spec(with_argument(text)))] == ["default-type"]


@pytest.mark.parametrize(
    "args",
    [
        "(Tensor x, flaot a)",
        "(Tensor x,\n\n       flaot a)",
        "'(Tensor x, str s = \"it''s é😀\", flaot a)'",
        '"(Tensor x,\\t str s = \\"\\u00e9\\x41\\",\\\n     flaot a)"',
        ">-  # a comment\n    (Tensor x,\n      flaot a)",
        "&anchor !!str |\n    (Tensor x,\n    flaot a)",
    ],
)
def test_a_position_inside_a_signature_survives_any_style(spec, args):
    folder = spec(f"# é😀\n- op : f\n  args : {args}\n{REST}")
    found = next(found for found in refusals(folder) if found.rule == "unknown-type")
    assert text_at(folder, found.position).startswith("flaot a")
    assert found.fix == "did you mean `float`?"


@pytest.mark.parametrize(
    "body",
    [
        '|\n    a = 1\n\n    # é\n    b = ("é😀", a,\n         needle)',
        "b = 'é' == needle",
        '"a = 1\\nb = \\"é\\" == needle"',
        ">\n    b = (1 +\n    needle)",
    ],
)
def test_a_bodys_nodes_stand_where_they_are_in_the_file(spec, body):
    folder = spec(f"- func : f\n  body : {body}\n")
    read = load_pack(folder).functions["f"].body
    node = next(node for node in ast.walk(read.tree) if getattr(node, "id", "") == "needle")
    assert text_at(folder, read.position(node)).startswith("needle")
    compile(read.tree, "ops.yaml", "exec")


def test_a_diagnostic_has_its_line_a_caret_and_a_fix(spec):
    folder = spec(with_argument("int size") + "  optional : otu\n  no_need_buffer : size\n")
    assert render(refusals(folder), folder).splitlines() == [
        "ops.yaml:7:14: error: `otu` in `optional` is not an input or output of `f` [unknown-name]",
        "  |   optional : otu",
        "  |              ^",
        "  fix: did you mean `out`?",
        "ops.yaml:8:20: error: `size` in `no_need_buffer` is not an input of `f` [unknown-name]",
        "  |   no_need_buffer : size",
        "  |                    ^",
    ]


def test_yaml_values_take_the_arguments_type(spec):
    examples = "  examples :\n    - {x: {value: [[1, -.inf]]}, s: no, e: 1e-5, k: [2], d: int32}\n"
    pack = load_pack(spec(with_argument("str s, float e, float[] k, DataType d") + examples))
    given = {"x": TensorExample((1, 2), ((1, -math.inf),)), "s": "no", "e": 1e-5, "k": (2.0,), "d": "int32"}
    assert dict(pack.operators["f"].examples[0].arguments) == given


@pytest.mark.parametrize(
    ("kind", "default", "value"),
    [
        ("int[]", "{1, 1}", (1, 1)),
        ("int[]", "[1, 2]", (1, 2)),
        ("int[]", "std::vector<int>{}", ()),
        ("str", '"max"', "max"),
        ("str", '""', ""),
        ("str", 'std::string("true")', "true"),
        ("float", "2", 2.0),
        ("bool", "False", False),
    ],
)
def test_a_checkpoints_default_has_the_type_of_the_renamed_attribute(spec, kind, default, value):
    history = f"""
        - op : f
          version :
            - checkpoint : Add.
              action :
                - add_attr : first
                  default : {default}
            - checkpoint : Rename.
              action :
                - {{rename_attr : first, to : second}}
    """
    pack = load_pack(spec(with_argument(f"{kind} second"), op_version=history))
    assert repr(pack.histories["f"].checkpoints[0].actions[0].default.value) == repr(value)


def test_a_functions_arguments_are_bound_without_hiding_the_operators_names(spec):
    pack = load_pack(
        spec("""
        - func : shaped
          args : (x, size, result)
          body : |
            y = size + 1
            result.shape = (y, *x.shape)
        - op : f
          args : (Tensor x, Tensor y, int size, int count)
          output : Tensor
          infer_meta : {func : shaped, param : [y, count]}
          kernel : {body : pass}
        """)
    )
    assert (
        pack.operators["f"].infer_meta.body.text
        == "size_ = count\ny_ = size_ + 1\nout.shape = (y_, *y.shape)\n"
    )


def test_a_backward_entry_is_wired_by_the_names_of_its_forward_line(spec):
    ops = with_argument("Tensor w, int a, int b") + "  backward : f_grad\n"
    backward = """
        - backward_op : f_grad
          forward : f(Tensor p, Tensor q, int a, int b) -> Tensor(r)
          args : (Tensor q, Tensor r, Tensor r_grad, int b, int c = 3)
          output : Tensor(q_grad), Tensor(p_grad)
    """
    pack = load_pack(spec(ops, backward=backward))
    wiring = wire(pack.operators["f"], pack.backward["f_grad"])
    assert wiring.arguments == (
        *(Origin("input", 1), Origin("output", 0), Origin("output_grad", 0)),
        *(Origin("attribute", 1), Origin("default")),
    )
    assert wiring.gradients == (1, 0)


@pytest.mark.parametrize(
    ("ops", "word"),
    [
        (with_argument("DataType[] a"), "DataType[]"),
        (with_argument("int a") + "  novelty : 1\n", "novelty"),
        (with_argument("int 2d"), "2d"),
        (with_argument("int ﬁ"), "ﬁ"),
        (with_argument("int out"), "out"),
    ],
)
def test_what_cannot_be_built_is_refused_by_name(spec, ops, word):
    (found,) = refusals(spec(ops))
    assert f"`{word}`" in found.message


@pytest.mark.parametrize(
    "line",
    [
        *("import os", "a = x.__class__", "a = __builtins__", "a = open('f')", "a = x.shape.count(1)"),
        *("a = lambda: 1", "a = (b := 1)", "a = (abs, max)[0](1)", "a = f'{x.data}'", "a = x._＿class__"),
        *("a = {1: 2}", "a = x @ x", "a = b'1'", "a = max(**x)", "x.ndim = 1", "a = x is x", "del x"),
        *("break", "if x: continue", "a = (i async for i in x)", "x", "a: int = 1"),
        *("a = f'{1:{x.base}}'", "a = x.reshape", "a = (yield)", "global a", "class A: pass"),
    ],
)
def test_a_body_cannot_leave_the_subset(spec, line):
    found = refusals(spec(f"- func : f\n  args : (x)\n  body : |\n    {line}\n"))
    assert {(each.rule, each.position.line) for each in found} == {("body-subset", 4)}


@pytest.mark.parametrize(("text", "wanted"), [(">", None), ('""', None), ('","', None), ("auto,", "auto")])
def test_a_backward_is_its_words(spec, text, wanted):
    backward = load_pack(spec(f"{with_argument('int k')}  backward : {text}\n")).operators["f"].backward
    assert (backward and backward.text) == wanted


def test_an_operator_with_a_blank_name_is_refused(spec):
    (found,) = refusals(spec(with_argument("int k").replace("op : f", 'op : ""')))
    assert found.position.line == 1
