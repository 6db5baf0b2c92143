load(":flags.bzl", "bool_flag", "string_flag")

package(default_visibility = ["//visibility:public"])

exports_files(["nvcc.sh"])

bool_flag(
    name = "cuda",
    build_setting_default = False,
)

# Compute capabilities, comma-separated: --//tools:cuda_archs=80,90
string_flag(
    name = "cuda_archs",
    build_setting_default = "90",
)

config_setting(
    name = "with_cuda",
    flag_values = {":cuda": "True"},
)

bool_flag(
    name = "cuda_emulated",
    build_setting_default = False,
)

config_setting(
    name = "with_emulated_cuda",
    flag_values = {":cuda_emulated": "True"},
)

alias(
    name = "cudart",
    actual = select({
        ":with_emulated_cuda": "//tests/gpu/emulator",
        "//conditions:default": "@oploom_cuda//:cudart",
    }),
)

# No platform has this value. @platforms//:incompatible would make Bazel download rules_license.
constraint_setting(name = "requirement")

constraint_value(
    name = "needs_config_cuda",
    constraint_setting = ":requirement",
)
