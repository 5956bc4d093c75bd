"""Mistakes in api.yaml, each with its position."""

import pytest
from opwright._spec import SpecError, load_pack

OPS = """
- op : scale1
  args : (Tensor x, float factor)
  output : Tensor(out)
  infer_meta : {func: UnchangedInferMeta, param: [x]}
  kernel : {body: pass}
"""
API = """\
- helpers : |
    def twice(value):
        return 2 * value
- {argument: x, type: Tensor}
- function : tools.grow${n}
  layer : tools.Grow${n}
  args : "(x, by: float = ${by}, *, loud: bool = False)"
  invoke : |
    return ops.scale${n}(x, twice(by))
  each :
    - {n: 1, by: 1.5}
"""


def test_an_entry_is_read(spec):
    (function,) = load_pack(spec(OPS, api=API)).api.functions
    assert (str(function.name), str(function.layer.name), function.calls) == (
        "tools.grow1",
        "tools.Grow1",
        ("scale1",),
    )
    assert [(item.name, item.hint, item.default, item.keyword_only) for item in function.parameters] == [
        ("x", "Tensor", None, False),
        ("by", "float", "1.5", False),
        ("loud", "bool", "False", True),
    ]


def added(line):
    return "  each :", f"  {line}\n  each :"


@pytest.mark.parametrize(
    ("edit", "rule", "at"),
    [
        (("twice(by)", "twise(by)"), "unknown-name", "twise"),
        (("twice(by))", "twice(by)"), "body-syntax", "(x, twice"),
        (("return 2 * value", "return 2 *"), "body-syntax", "\n- {argument"),
        (("return 2 * value", "break"), "body-syntax", "break"),
        (("ops.scale", "ops.scal"), "unknown-name", "ops.scal"),
        (("twice(by))", "by, by)"), "invoke-arguments", "ops.scale"),
        ((", twice(by))", ")"), "invoke-arguments", "ops.scale"),
        (("twice(by))", "by, x=x)"), "invoke-arguments", "x=x"),
        (("return ops", "ops"), "wrong-value", "invoke"),
        (("by: float", "by: flaot"), "unknown-name", "flaot"),
        (("by: float", "by"), "missing-key", "by ="),
        (("by: 1.5", "by: nought"), "unknown-name", "nought"),
        (("by: 1.5", "by: 1.5, spare: 2"), "unknown-key", "spare"),
        (("*, loud", "*rest, loud"), "signature-syntax", '"(x'),
        (("loud", "by"), "duplicate-argument", "by: bool"),
        (("loud", "training"), "python-name", "tools.Grow"),
        (("tools.grow", "grow"), "wrong-value", "grow"),
        (("tools.grow", "static.grow"), "python-name", "static"),
        (("tools.grow", "../tools.grow"), "python-name", "../"),
        (("tools.Grow", "tools.grow"), "duplicate-operator", "tools.grow${n}\n  args"),
        (("- helpers", "- helper"), "missing-key", "helper"),
        (added("doc : Grows ${m}."), "unknown-name", "${m}"),
        (added("exmaple : none"), "unknown-key", "exmaple"),
        (added("positional : (x, bye)"), "unknown-name", "bye"),
        (added("positional : (by, x)"), "signature-syntax", "x)\n  each"),
        (added("forward : (x, bye)"), "unknown-name", "bye"),
        (added("aliases : {old: bye}"), "unknown-name", "old"),
        (added("returns : {if: by, then: int, else: str}"), "unknown-name", "by, then"),
    ],
)
def test_a_mistake_has_its_rule_and_position(spec, edit, rule, at):
    text = API.replace(*edit)
    before = text[: text.index(at)].split("\n")
    with pytest.raises(SpecError) as caught:
        load_pack(spec(OPS, api=text))
    found = {(item.rule, str(item.position)) for item in caught.value.diagnostics}
    assert (rule, f"api.yaml:{len(before)}:{len(before[-1]) + 1}") in found


def test_reading_runs_nothing(spec, tmp_path):
    witness = tmp_path / "ran"
    effect = f"open({str(witness)!r}, 'w')"
    load_pack(
        spec(
            OPS,
            api=API.replace("def twice", f"{effect}\n    def twice").replace("${by}", f"${{by}} or {effect}"),
        )
    )
    assert not witness.exists()
