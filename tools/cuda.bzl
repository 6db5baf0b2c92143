"""Compiling CUDA. Without --config=cuda these targets are empty, and no toolkit is needed."""

load("@oploom_cuda//:toolkit.bzl", "CUDA_HOME", "NVCC_VERSION")
load("@oploom_env//:prefix.bzl", "PREFIX")

_FLAGS = [
    "-std=c++20",
    "-O3",
    "-DNDEBUG",
    # A fused multiply-add rounds differently, so only the kernels may choose to use one.
    "-fmad=false",
    "--extended-lambda",
    "--expt-relaxed-constexpr",
    "-Werror=cross-execution-space-call",
    "-Xcompiler=-fPIC,-O2,-Wall,-ffp-contract=off",
]

# For the host's compiler. A misaligned load would fault on a GPU.
_EMULATOR_FLAGS = [
    "-xc++",
    "-std=c++20",
    "-O1",
    "-w",
    "-fPIC",
    "-ffp-contract=off",
    "-fno-extern-tls-init",
    "-fno-strict-aliasing",
    "-fsanitize=alignment,bounds,shift-exponent",
    "-fsanitize-undefined-trap-on-error",
    "-includecuda_runtime.h",
]

# The `target_compatible_with` of a target that //... skips without --config=cuda.
CUDA_ONLY = select({
    Label("//tools:with_cuda"): [],
    "//conditions:default": [Label("//tools:needs_config_cuda")],
})

def if_cuda(values):
    return select({Label("//tools:with_cuda"): values, "//conditions:default": []})

def _architecture_flags(archs):
    """Machine code for each architecture, and the last one's PTX for newer cards."""
    flags = ["-gencode=arch=compute_{0},code=sm_{0}".format(arch) for arch in archs]
    return flags + ["-gencode=arch=compute_{0},code=compute_{0}".format(archs[-1])]

def _cuda_objects_impl(ctx):
    if not CUDA_HOME:
        fail("--config=cuda needs the CUDA toolkit: put nvcc on PATH or set CUDA_HOME.")
    archs = ctx.attr._archs[config_common.FeatureFlagInfo].value.split(",")
    context = ctx.attr.headers[CcInfo].compilation_context

    flags = ctx.actions.args()
    emulated = ctx.attr._emulated[config_common.FeatureFlagInfo].value == "True"
    if emulated:
        flags.add_all(_EMULATOR_FLAGS)
    else:
        flags.add_all(_FLAGS + _architecture_flags(archs) + ctx.attr.copts)
    flags.add_all(context.defines, format_each = "-D%s")
    flags.add_all(context.includes, format_each = "-I%s")
    flags.add_all(context.quote_includes, format_each = "-I%s")
    flags.add_all(context.system_includes, before_each = "-isystem")

    headers = ctx.actions.args().add_all(context.headers).use_param_file("%s", use_always = True)
    headers.set_param_file_format("multiline")

    objects = []
    for source in ctx.files.srcs:
        stem = "{}/{}".format(ctx.label.name, source.short_path.replace("/", "_"))
        output = ctx.actions.declare_file(stem + ".o")
        unused = ctx.actions.declare_file(stem + ".unused")
        ctx.actions.run(
            executable = ctx.file._nvcc,
            arguments = [source.path, output.path, unused.path, headers, flags],
            inputs = depset([source], transitive = [context.headers]),
            outputs = [output, unused],
            unused_inputs_list = unused,
            env = {
                "CUDA_HOME": "" if emulated else CUDA_HOME,
                "NVCC_VERSION": NVCC_VERSION,  # So that a new toolkit recompiles.
                "PATH": PREFIX + "/bin:/usr/bin:/bin",
            },
            mnemonic = "CudaCompile",
            progress_message = "Compiling " + source.short_path,
        )
        objects.append(output)
    return [DefaultInfo(files = depset(objects))]

_cuda_objects = rule(
    implementation = _cuda_objects_impl,
    attrs = {
        "copts": attr.string_list(),
        "headers": attr.label(providers = [CcInfo]),
        "srcs": attr.label_list(allow_files = [".cu"]),
        "_archs": attr.label(default = "//tools:cuda_archs"),
        "_emulated": attr.label(default = "//tools:cuda_emulated"),
        "_nvcc": attr.label(default = "//tools:nvcc.sh", allow_single_file = True),
    },
)

def cuda_library(name, srcs = [], hdrs = [], deps = [], **kwargs):
    """A cc_library whose sources nvcc compiles, linked with the static CUDA runtime.

    Args:
      name: The library's name.
      srcs: The .cu files.
      hdrs: The headers that they, and the library's dependents, include.
      deps: C++ and CUDA libraries.
      **kwargs: Passed to cc_library, except that `copts` go to nvcc.
    """
    private = {
        "tags": ["manual"],
        "testonly": kwargs.get("testonly"),
        "visibility": ["//visibility:private"],
    }
    header_options = {
        option: kwargs.pop(option)
        for option in ["defines", "include_prefix", "includes", "strip_include_prefix"]
        if option in kwargs
    }
    native.cc_library(
        name = name + "_cuda_headers",
        hdrs = hdrs,
        deps = deps + if_cuda([Label("//tools:cudart")]),
        **(private | header_options)
    )
    _cuda_objects(
        name = name + "_cuda_objects",
        srcs = srcs,
        copts = kwargs.pop("copts", []),
        headers = name + "_cuda_headers",
        **private
    )
    native.cc_library(
        name = name,
        srcs = if_cuda([name + "_cuda_objects"] if srcs else []),
        linkstatic = True,
        deps = if_cuda([name + "_cuda_headers"]),
        **kwargs
    )
