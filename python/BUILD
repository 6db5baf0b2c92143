load(":defs.bzl", "oploom_extension")

package(default_visibility = ["//visibility:public"])

exports_files([
    "backend/install.py",
    "oploom/_version.py",
    "pytest.sh",
])

BINDINGS = glob([
    "*.cc",
    "*.h",
])

LIBRARIES = [
    ":ops",
    "//:expand_dims_header",
    "//:slice_at_header",
    "//:slice_header",
    "//graph",
    "//nn:without_ops",
    "//runtime",
    "//tests/harness:checks",
    "@oploom_env//:dlpack",
]

# oploom/_ops.pyi is a link to the committed stubs. Packages get fresh ones.
SOURCES = glob(
    [
        "oploom/**/*.py",
        "oploom/**/*.pyi",
    ],
    exclude = ["oploom/_ops.pyi"],
) + ["oploom/py.typed"]

cc_library(
    name = "ops",
    srcs = ["//:liboploom.so"],
    visibility = ["//visibility:private"],
)

# Importable from a test's runfiles.
filegroup(
    name = "package",
    srcs = SOURCES,
    data = ["oploom/_core.so"],
)

# `./bazelw run //python:install -- FOLDER` writes a self-contained package for Python 3.12.
oploom_extension(
    name = "oploom/_core.so",
    srcs = BINDINGS,
    installer = "install",
    python = "@oploom_python",
    sources = SOURCES + ["//:stubs"],
    deps = LIBRARIES,
)

# The same for the interpreter that OPLOOM_PYTHON names.
oploom_extension(
    name = "other/_core.so",
    srcs = BINDINGS,
    installer = "install_for_other_python",
    python = "@oploom_other_python",
    sources = SOURCES + ["//:stubs"],
    tags = ["manual"],
    deps = LIBRARIES,
)
