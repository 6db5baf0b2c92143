"""The public rule: from the folders specs/ and kernels/ to libraries and tests."""

load("@oploom_index//:index.bzl", BUILT_IN_SPECS = "SPECS")
load("//tools:cuda.bzl", "cuda_library", "if_cuda")
load(":actions.bzl", "describe", "render")

_PUBLIC = ["//visibility:public"]
_HARNESS = [Label("//tests/harness:op_suite"), Label("//tests/harness:program_check")]
_RUNTIME_HEADERS = Label("//runtime:headers")

def _library(**kwargs):
    """With no shared library of its own, which //... would link and nothing would use."""
    native.cc_library(linkstatic = True, **kwargs)

def _closure(ops, specs):
    """`ops` and all that they need at link time: their callees, and what autograd calls."""
    hooks = [op for op, spec in specs.items() if spec["is_hook"]]
    needed = {op: True for op in ops if op in specs}
    for _ in specs:
        count = len(needed)
        for op in needed.keys():
            more = specs[op]["calls"] + (hooks if specs[op]["has_grad"] else [])
            needed.update({callee: True for callee in more if callee in specs})
        if len(needed) == count:
            break
    return sorted(needed)

def _kernels(op, files):
    """The op's kernels, which can see the runtime's headers and the shared primitives only."""
    _library(
        name = op + "_kernel_header",
        hdrs = ["include/oploom/kernels/{}.h".format(op)],
        includes = ["include"],
        deps = [_RUNTIME_HEADERS],
    )
    headers = [file for file in files if file.endswith(".h")]
    sources = [file for file in files if file.endswith(".cc")]

    # Beside a tuned kernel, the reference serves only tests, and is built for a quick compilation.
    oracle = [file for file in sources if file.endswith("/reference.cc") and file.replace("/reference.cc", "/cpu.cc") in sources]
    for suffix, srcs, copts in [
        ("_reference", oracle, ["-O1"]),
        ("_cpu", [file for file in sources if file not in oracle], []),
    ]:
        _library(
            name = op + suffix,
            srcs = srcs,
            # A Highway kernel includes itself, once for each instruction set.
            textual_hdrs = headers + srcs,
            copts = copts,
            deps = [op + "_kernel_header", Label("//kernels/common:cpu")] if srcs else [],
            alwayslink = True,
        )
    cuda = [file for file in files if file.endswith(".cu")]
    cuda_library(
        name = op + "_cuda",
        srcs = cuda,
        hdrs = headers + [file for file in files if file.endswith(".cuh")],
        deps = [op + "_kernel_header", Label("//kernels/common:cuda"), Label("//kernels/common:cpu")] if cuda else [],
        alwayslink = True,
    )
    return [op + "_kernel_header", op + "_reference", op + "_cpu"] + if_cuda([op + "_cuda"] if cuda else [])

def _op(op, specs, spec_files, target):
    files = native.glob(["kernels/{}/*".format(op)])
    describe(name = op + "_description", op = op, specs = spec_files, kernel_files = files)
    render(
        name = op + "_sources",
        descriptions = [op + "_description"],
        outs = {
            "api.h": "include/oploom/{}.h".format(op),
            "cases.cc": "src/{}_cases.cc".format(op),
            "kernel.h": "include/oploom/kernels/{}.h".format(op),
            "op.cc": "src/{}.cc".format(op),
            "page.md": "pages/{}.md".format(op),
            "test.cc": "src/{}_test.cc".format(op),
        },
    )

    def headers_of(callees):
        return [target(callee, "_header") for callee in depset([op] + callees).to_list() if callee in specs]

    def linked(ops):
        return [target(needed, "_impl") for needed in _closure(ops, specs)] + [Label("//runtime")]

    # Gradients call each other, so implementations depend on headers alone.
    _library(
        name = op + "_header",
        hdrs = ["include/oploom/{}.h".format(op)],
        includes = ["include"],
        visibility = _PUBLIC,
        deps = [_RUNTIME_HEADERS],
    )
    _library(
        name = op + "_impl",
        srcs = ["src/{}.cc".format(op)],
        local_defines = if_cuda(["OPLOOM_WITH_CUDA"]),
        visibility = _PUBLIC,
        deps = headers_of(specs[op]["calls"]) + _kernels(op, files),
        alwayslink = True,
    )
    _library(name = op, visibility = _PUBLIC, deps = [op + "_header"] + linked([op]))

    test_calls = specs[op]["test_calls"]
    hooks = [hook for hook in specs if specs[hook]["is_hook"]]
    _library(
        name = op + "_cases",
        srcs = ["src/{}_cases.cc".format(op)],
        copts = ["-O0"],
        deps = headers_of(test_calls) + [Label("//tests/harness:case_headers")],
        alwayslink = True,
    )
    _library(
        name = op + "_suite",
        srcs = ["src/{}_test.cc".format(op)],
        copts = ["-O0"],
        deps = [op + "_cases", Label("//tests/harness:suite_header"), Label("@oploom_env//:gtest")],
        alwayslink = True,
    )
    native.cc_test(
        name = op + "_test",
        deps = [op + "_suite"] + linked([op] + test_calls + hooks) + _HARNESS + [Label("@oploom_env//:gtest_main")],
    )

def oploom_ops(name, specs):
    """Builds the ops of specs/ and kernels/, which stand beside the BUILD file that calls this.

    For each op there is a library `OP`, which links just what that op needs, and a test `OP_test`.

    Args:
      name: The library of all the ops, with the header "oploom/NAME.h". `libNAME.so` is the same
        as a shared library, and `NAME_python` is the Python module `NAME` around it.
      specs: SPECS, from the index.bzl of an `oploom_index` repository.
    """
    is_oploom = native.package_relative_label(":" + name) == Label("//:oploom")
    for op in specs:
        if op == name or (op in BUILT_IN_SPECS and not is_oploom):
            fail("specs/{}.yaml: a built-in op or this library has that name already".format(op))
    native.filegroup(name = "spec_files", srcs = native.glob(["specs/*.yaml"]), visibility = _PUBLIC)
    spec_files = ["spec_files"] + ([] if is_oploom else [Label("//:spec_files")])

    def target(op, suffix):
        return ":" + op + suffix if op in specs else Label("//:" + op + suffix)

    def each(suffix):
        return [op + suffix for op in specs]

    for op in specs:
        _op(op, BUILT_IN_SPECS | specs, spec_files, target)

    stubs = "_ops.pyi" if is_oploom else name + ".pyi"
    outs = {
        "contents.md": "pages/README.md",
        "stubs.pyi": stubs,
        "umbrella.h": "include/oploom/{}.h".format(name),
    }
    if not is_oploom:
        outs["module.py"] = name + ".py"
        native.filegroup(name = name + "_python", srcs = [name + ".py", stubs, "lib{}.so".format(name)], visibility = _PUBLIC)
    render(name = name + "_sources", descriptions = each("_description"), outs = outs)
    native.filegroup(name = "stubs", srcs = [stubs], visibility = _PUBLIC)
    native.filegroup(name = "pages", srcs = ["pages/{}.md".format(op) for op in specs] + ["pages/README.md"], visibility = _PUBLIC)
    native.filegroup(name = "header_files", srcs = ["include/oploom/{}.h".format(op) for op in list(specs) + [name]], visibility = _PUBLIC)
    _library(
        name = "headers",
        hdrs = ["include/oploom/{}.h".format(name)],
        includes = ["include"],
        visibility = _PUBLIC,
        deps = each("_header"),
    )
    _library(name = name, visibility = _PUBLIC, deps = ["headers"] + each(""))
    native.cc_binary(
        name = "lib{}.so".format(name),
        srcs = [] if is_oploom else [Label("//codegen:stand_in/liboploom.so")],
        linkopts = ["-Wl,-soname,lib{}.so".format(name), "-Wl,-Bsymbolic-functions"] +
                   (["-Wl,--no-undefined"] if is_oploom else []),
        linkshared = True,
        visibility = _PUBLIC,
        deps = each("_impl") + [Label("//runtime")],
    )

    # For benchmarks, and for running every op's tests from one binary.
    everything = [name] + ([] if is_oploom else [Label("//:oploom")])
    _library(name = "all_cases", visibility = _PUBLIC, deps = each("_cases") + everything)
    _library(name = "all_tests", visibility = _PUBLIC, deps = each("_suite") + everything + _HARNESS)
