load("//python:defs.bzl", "pytest_test")
load("//tools:cuda.bzl", "cuda_library")
load(":snippets.bzl", "kernel_header", "snippets")

pytest_test(
    name = "manual_test",
    srcs = ["test_manual.py"],
    data = [
        ":cuda_page",
        ":spec_format_page",
        "//:manual",
        "//:op_pages",
        "//:spec_files",
        "//codegen:schema",
    ],
)

snippets(
    name = "testing_snippet",
    out = "testing.cc",
    language = "cpp",
    page = "docs/testing.md",
)

cc_test(
    name = "testing_page_test",
    srcs = ["testing.cc"],
    deps = [
        "//:top_k",
        "//tests/harness:op_test",
        "@oploom_env//:gtest_main",
    ],
)

snippets(
    name = "spec_format_snippet",
    out = "spec_format.cc",
    language = "cpp",
    page = "docs/spec-format.md",
)

# The page's parts make one spec, once it has a name and the arguments that they mention in passing.
snippets(
    name = "spec_format_spec",
    out = "top_k.yaml",
    edits = [
        "1i op: top_k",
        "1i doc: The op that docs/spec-format.md shows.",
        r"/^dtypes:/a\  I: [indices]",
        r"/^inputs:/a\  ids: {dtype: I, optional: true, keyword_only: true}",
        r"/^attrs:/a\  reduce: {type: enum, choices: [assign], default: assign, keyword_only: true}",
    ],
    language = "yaml",
    page = "docs/spec-format.md",
)

kernel_header(
    name = "top_k_header",
    kernel_files = [
        "cpu.cc",
        "cuda.cu",
        "reference.cc",
    ],
    op = "top_k",
    # The first file of a name is the one that counts.
    specs = [
        "top_k.yaml",
        "//:spec_files",
    ],
)

cc_library(
    name = "spec_format_page",
    srcs = ["spec_format.cc"],
    copts = ["-Wno-unused-parameter"],
    linkstatic = True,
    deps = [":top_k_header"],
)

snippets(
    name = "cuda_snippet",
    out = "cuda.cu",
    language = "cpp",
    page = "docs/cuda.md",
)

kernel_header(
    name = "twice_header",
    kernel_files = [
        "cuda.cu",
        "reference.cc",
    ],
    op = "twice",
    specs = ["twice.yaml"],
)

# Compiled under --config=cuda.
cuda_library(
    name = "cuda_page",
    srcs = ["cuda.cu"],
    deps = [
        ":twice_header",
        "//runtime/cuda",
    ],
)
