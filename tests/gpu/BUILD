load("//tools:cuda.bzl", "CUDA_ONLY", "cuda_library")

# Tests that need a GPU, and skip without one. ./pack takes them to a machine that has one.

cuda_library(
    name = "streams",
    testonly = True,
    srcs = ["streams.cu"],
    hdrs = ["streams.h"],
    deps = ["//runtime/cuda"],
)

# With every op's generated tests, so that the bundle needs one copy of the kernels.
cc_test(
    name = "gpu_test",
    size = "large",
    srcs = glob(["*_test.cc"]) + ["fixture.h"],
    args = ["--gtest_filter=*Gpu*"],
    target_compatible_with = CUDA_ONLY,
    deps = [
        ":streams",
        "//:all_tests",
        "//tests/huge:cases",
        "@oploom_env//:gtest_main",
    ],
)

PROGRAMS = [
    ":gpu_test",
    "//benchmarks:ops",
    "//benchmarks/comparison/gpu:libcub_peer.so",
]

sh_binary(
    name = "copy_programs",
    testonly = True,
    srcs = ["copy_programs.sh"],
    args = ["$(rootpath {})".format(program) for program in PROGRAMS],
    data = PROGRAMS,
    tags = ["manual"],  # Its copy of gpu_test would conflict with the one that //... builds.
)
