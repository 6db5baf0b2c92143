load("//tools:cuda.bzl", "CUDA_ONLY", "cuda_library")

cuda_library(
    name = "cub_calls",
    srcs = ["cub_peer.cu"],
    alwayslink = True,
)

# cub_peer.py loads it from this folder, where tests/gpu/pack puts it in the bundle.
cc_binary(
    name = "libcub_peer.so",
    linkshared = True,
    target_compatible_with = CUDA_ONLY,
    visibility = ["//tests/gpu:__pkg__"],
    deps = [":cub_calls"],
)
