load("//python:defs.bzl", "pytest_test")

# Left out of //..., since they need about 10 GB. Name them to run them.
TAGS = [
    "exclusive",
    "huge",
    "manual",
]

# The GPU bundle runs these too.
cc_library(
    name = "cases",
    testonly = True,
    srcs = ["huge_test.cc"],
    visibility = ["//tests/gpu:__pkg__"],
    deps = [
        "//:oploom",
        "//tests/harness:op_suite",
    ],
    alwayslink = True,
)

cc_test(
    name = "huge",
    size = "enormous",
    tags = TAGS,
    deps = [
        ":cases",
        "@oploom_env//:gtest_main",
    ],
)

pytest_test(
    name = "python",
    size = "large",
    srcs = ["test_huge.py"],
    args = [
        "--rootdir=.",
        "--override-ini=pythonpath=tests/python",
    ],
    data = ["//tests/python:helpers"],
    tags = TAGS,
)
