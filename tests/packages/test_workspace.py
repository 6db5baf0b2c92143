"""examples/custom_op, copied out, as the workspace of someone who follows docs/adding-an-op.md."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest
from commands import BAZELW, ROOT, first_block, run

EXAMPLE = ROOT / "examples/custom_op"


def replace(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("user") / "workspace"
    shutil.copytree(EXAMPLE, folder, ignore=shutil.ignore_patterns("bazel-*"))
    replace(folder / "WORKSPACE", '"../.."', f'"{ROOT}"')
    shutil.copy(Path(__file__).with_name("awkward_text.yaml"), folder / "specs")
    yield folder
    run(BAZELW, "clean", "--expunge", cwd=folder)


def test_the_manual_shows_the_examples_files():
    page = (ROOT / "docs/adding-an-op.md").read_text()
    for file in ["specs/soft_cap.yaml", "kernels/soft_cap/reference.cc", "specs/top_k_mean.yaml"]:
        assert (EXAMPLE / file).read_text() in page


def test_the_manuals_workspace_file_is_enough_to_use_an_op(tmp_path):
    (tmp_path / "WORKSPACE").write_text(
        first_block("docs/cpp.md", "starlark").replace("PATH/oploom", str(ROOT))
    )
    (tmp_path / "BUILD").write_text('cc_library(name = "mine", deps = ["@oploom//:top_k"])')
    run(BAZELW, "build", "--nobuild", "//:mine", cwd=tmp_path)
    run(BAZELW, "clean", "--expunge", cwd=tmp_path)


def test_the_generated_tests_pass(workspace):
    assert "3 tests pass" in run(BAZELW, "test", "//...", cwd=workspace)


def test_a_binary_links_only_the_ops_that_it_needs(workspace):
    assert "token 1 has the capped logit 5" in run(BAZELW, "run", "//:main", cwd=workspace)
    binary = (workspace / "bazel-bin/main").read_bytes()
    assert b"soft_cap" in binary
    assert b"moe_dispatch" not in binary and b"top_k_mean" not in binary


def test_the_ops_reach_python_and_torch(workspace, site):
    run(BAZELW, "build", "//:my_ops_python", cwd=workspace)

    def python(*arguments):
        path = f"{site}:{workspace / 'bazel-bin'}"
        return run(sys.executable, "-B", *arguments, cwd=workspace, PYTHONPATH=path)

    assert "tensor([[0.5000, 0.0000, 0.0000]])" in python("use_from_torch.py")
    doc = python("-c", "import my_ops; print(my_ops.awkward_text.__doc__)")
    assert 'Größe */ "quoted" """ {{ 7 * 7 }} {% raw %} <b> ??/' in doc
    compile((workspace / "bazel-bin/my_ops.pyi").read_text(), "my_ops.pyi", "exec")


def test_editing_a_spec_recompiles_only_that_op(workspace):
    run(BAZELW, "build", "//...", cwd=workspace)
    replace(workspace / "specs/soft_cap.yaml", "default: 30", "default: 50")
    run(BAZELW, "build", "//...", "--execution_log_json_file=actions.json", cwd=workspace)

    log = (workspace / "actions.json").read_text()
    actions = json.loads("[" + re.sub(r"}\s*{", "},{", log) + "]")
    compiled = {action["targetLabel"] for action in actions if action["mnemonic"] == "CppCompile"}
    assert "//:soft_cap_impl" in compiled
    assert all(label.startswith("//:soft_cap") or label == "//:main" for label in compiled)


def test_a_scaffold_fails_clearly_until_its_math_is_written(workspace):
    new_op = [BAZELW, "run", "@oploom//codegen:new_op", "--", "copy_of"]
    run(*new_op, cwd=workspace)
    output = run(BAZELW, "test", "//:copy_of_test", cwd=workspace, succeeds=False)
    assert "write the math in kernels/copy_of/reference.cc" in output

    kernel = workspace / "kernels/copy_of/reference.cc"
    replace(kernel, "/*args*/", "args")
    loop = "for (int64_t i = 0; i < args.x.size(); ++i) args.y.data[i] = args.x.data[i];"
    replace(kernel, 'throw Error("write the math in kernels/copy_of/reference.cc");', loop)
    run(BAZELW, "test", "//:copy_of_test", cwd=workspace)

    assert "refusing to overwrite" in run(*new_op, cwd=workspace, succeeds=False)
    assert loop in kernel.read_text()
