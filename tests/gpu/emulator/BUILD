load("//tools:cuda.bzl", "CUDA_ONLY")

# Stands in for nvcc's built-ins and the CUDA runtime under --config=emulated_cuda.

cc_library(
    name = "headers",
    hdrs = glob(["include/**"]),
    includes = ["include"],
    deps = ["@oploom_cuda//:api"],
)

# One copy a process, as there is one GPU.
cc_binary(
    name = "libcuda_emulator.so",
    srcs = [
        "api.cc",
        "blocks.cc",
    ],
    linkopts = ["-Wl,-soname,libcuda_emulator.so"],
    linkshared = True,
    target_compatible_with = CUDA_ONLY,
    deps = [":headers"],
)

cc_library(
    name = "emulator",
    srcs = [":libcuda_emulator.so"],
    linkopts = ["-ldl"],
    visibility = ["//visibility:public"],
    deps = [":headers"],
)
