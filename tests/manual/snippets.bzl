"""Building the C++ and the specs in the manual's pages."""

load("//codegen:actions.bzl", "describe", "render")

def snippets(name, page, language, out, edits = []):
    """Writes the page's blocks in `language` to `out`, through the sed commands in `edits`."""
    blocks = "sed -n '/^```%s$$/,/^```$$/{/^```/!p}' %s" % (language, page)
    native.genrule(
        name = name,
        srcs = ["//:manual"],
        outs = [out],
        cmd = " | ".join([blocks] + ["sed '%s'" % edit for edit in edits]) + " >$@ && test -s $@",
    )

def kernel_header(name, op, specs, kernel_files):
    """A library with "oploom/kernels/OP.h" alone, for a kernel that is compiled and never linked."""
    header = "include/oploom/kernels/{}.h".format(op)
    describe(name = name + "_description", op = op, specs = specs, kernel_files = kernel_files)
    render(name = name + "_source", descriptions = [name + "_description"], outs = {"kernel.h": header})
    native.cc_library(name = name, hdrs = [header], includes = ["include"], deps = ["//runtime:headers"])
