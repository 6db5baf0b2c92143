"""The manual's Python, run. BUILD and tests/packages build its other snippets."""

import collections
import json
import re
from pathlib import Path

import jsonschema
import numpy as np
import pytest
import safetensors.numpy
import torch
import yaml

import oploom as ol

PAGES = [Path("README.md"), *sorted(Path("docs").glob("*.md"))]
OP_PAGES = sorted(set(Path("docs/ops").glob("*.md")) - {Path("docs/ops/README.md")})
SCHEMA = json.loads(Path("codegen/spec.schema.json").read_text())


def snippets(page, language="python"):
    text = Path(page).read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def test_no_snippet_is_left_out():
    """One that is neither Python nor a shell command needs a test of its own, and an entry here."""
    found = collections.Counter(
        (page.name, language)
        for page in PAGES
        for language in re.findall(r"^ *```(\S+)", page.read_text(), re.MULTILINE)
        if language not in ("python", "sh")
    )
    assert found == {
        # Below.
        ("programs.md", "yaml"): 1,
        ("pytorch.md", "py"): 1,
        # In BUILD.
        ("cuda.md", "cpp"): 1,
        ("spec-format.md", "cpp"): 1,
        ("spec-format.md", "yaml"): 5,
        ("testing.md", "cpp"): 1,
        # In tests/packages.
        ("README.md", "cpp"): 1,
        ("adding-an-op.md", "cpp"): 1,
        ("adding-an-op.md", "yaml"): 2,
        ("cpp.md", "cmake"): 1,
        ("cpp.md", "starlark"): 1,
    }


@pytest.mark.parametrize("page", [page for page in PAGES if snippets(page)], ids=str)
def test_the_snippets_run(page, tmp_path, monkeypatch):
    code = snippets(page)
    monkeypatch.chdir(tmp_path)
    names = {}
    for snippet in code:
        exec(compile(snippet, str(page), "exec"), names)


def test_the_expert_parallel_layer_runs_on_one_rank(tmp_path, monkeypatch):
    [code] = snippets("docs/pytorch.md", "py")
    names = {
        "oploom": ol,
        "torch": torch,
        "x": torch.tensor([[1.0], [10.0]]),
        "experts": torch.tensor([[0, 1], [1, -1]]),
        "weights": torch.full((2, 2), 0.5),
        "num_experts": 2,
        "my_experts": [lambda rows: 2 * rows, lambda rows: 4 * rows],
    }
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    torch.distributed.init_process_group("gloo", f"file://{tmp_path}/store", world_size=1, rank=0)
    exec(code, names)
    torch.distributed.destroy_process_group()
    assert names["y"].tolist() == [[3], [20]]


def checksum(data):
    """As docs/programs.md words it."""
    total = len(data)
    for i in range(len(data) // 8 + 1):
        z = int.from_bytes(data[8 * i : 8 * i + 8], "little") + (i + 1) * 0x9E3779B97F4A7C15
        for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
            z %= 2**64
            z = (z ^ z >> shift) * factor
        total += z
    return f"{total % 2**64:016x}"


def test_a_model_written_as_the_file_format_says_runs(tmp_path):
    [text] = snippets("docs/programs.md", "yaml")
    weight = np.array([1, -2, 3], "float32")
    (tmp_path / "program.yaml").write_text(text.replace("CHECKSUM", checksum(weight.tobytes())))
    safetensors.numpy.save_file({"weight": weight}, tmp_path / "parameters-HASH.safetensors")
    best, where = ol.inference.Predictor(tmp_path).run({"x": np.ones((1, 3), "float32")})
    assert (best.tolist(), where.tolist()) == ([[3, 1]], [[2, 0]])


@pytest.mark.parametrize("page", OP_PAGES, ids=str)
def test_an_ops_example_gives_what_its_page_says(page):
    *call, comment = snippets(page)[-1].splitlines()
    names = {"ol": ol}
    exec("\n".join(call), names)
    expected = eval(f"dict({comment.removeprefix('# ')})")
    assert expected
    for name, value in expected.items():
        np.testing.assert_allclose(names[name].numpy(), value, 1e-5)


def test_every_page_is_reached_and_every_link_to_one_works():
    linked = set()
    for page in PAGES:
        for target in re.findall(r"\]\(([\w./-]+\.md)", page.read_text()):
            assert (page.parent / target).exists(), f"{page} links to {target}"
            linked.add(Path(target).name)
    assert {page.name for page in PAGES} <= linked


def test_the_schema_takes_every_spec_and_not_a_misspelt_one():
    specs = [yaml.safe_load(path.read_text()) for path in Path("specs").glob("*.yaml")]
    assert len(specs) > len(OP_PAGES) > 30
    for spec in specs:
        jsonschema.validate(spec, SCHEMA)
    with pytest.raises(jsonschema.ValidationError, match="stridded"):
        jsonschema.validate(specs[0] | {"inputs": {"x": {"dtype": "T", "stridded": True}}}, SCHEMA)
