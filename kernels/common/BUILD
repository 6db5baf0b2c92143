load("//tools:cuda.bzl", "cuda_library")

package(default_visibility = ["//visibility:public"])

# The primitives that kernels share. As archives, they add to a binary only what it uses.

cc_library(
    name = "headers",
    hdrs = glob(
        ["*.h"],
        exclude = ["*-inl.h"],
    ),
    deps = ["//runtime:headers"],
)

cc_library(
    name = "cpu",
    srcs = glob(["*.cc"]),
    textual_hdrs = glob(["*-inl.h"]),
    deps = [
        ":headers",
        "@oploom_env//:hwy",
        "@oploom_env//:openblas",
        "@oploom_env//:vqsort",
    ],
)

cuda_library(
    name = "cuda",
    srcs = glob(["*.cu"]),
    hdrs = glob(["*.cuh"]),
    deps = [
        ":cpu",
        "//runtime/cuda",
    ],
)
