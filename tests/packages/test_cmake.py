import re
import shutil
from pathlib import Path

from commands import BAZELW, ROOT, first_block, run


def test_the_manuals_project_builds_with_the_system_compiler(tmp_path):
    run(BAZELW, "run", "//packaging:archive", "--", tmp_path, cwd=ROOT)
    [archive] = tmp_path.glob("oploom-*.tar.gz")
    shutil.unpack_archive(archive, tmp_path / "opt", filter="data")
    [prefix] = (tmp_path / "opt").iterdir()

    project = first_block("docs/cpp.md", "cmake")
    serve = "add_executable(serve serve.cc)\ntarget_link_libraries(serve PRIVATE oploom::oploom)\n"
    (tmp_path / "CMakeLists.txt").write_text(project + serve)
    (tmp_path / "main.cc").write_text(first_block("README.md", "cpp"))
    shutil.copy(ROOT / "examples/serving/serve.cc", tmp_path)
    run("cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=tmp_path)
    run("cmake", "--build", "build", "--parallel", "2", cwd=tmp_path)

    assert run("build/main", cwd=tmp_path) == "7 at 1, with the gradient 0.5\n"
    for path in re.findall(r"=> (\S+)", run("ldd", "build/serve", cwd=tmp_path)):
        assert Path(path).resolve().is_relative_to(prefix) or path.startswith(("/lib", "/usr/lib"))
