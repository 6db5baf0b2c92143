load("//python:defs.bzl", "pytest_test")

filegroup(
    name = "helpers",
    srcs = glob(
        ["*.py"],
        exclude = ["test_*.py"],
    ),
    visibility = ["//tests:__subpackages__"],
)

# Each test_*.py is a test of its own, and may import the other modules here.
[
    pytest_test(
        name = file.removesuffix(".py"),
        srcs = [file],
        data = [":helpers"],
    )
    for file in glob(["test_*.py"])
]
