"""Learns what macros cannot, since they cannot read files: which ops each spec calls."""

_WORD = "abcdefghijklmnopqrstuvwxyz0123456789_"
_TEST_KEYS = ["benchmarks", "tests"]

def _called_names(text):
    """The words that stand before an opening bracket. Too many only costs build time."""
    names = {}
    for before in text.split("(")[:-1]:
        before = before.rstrip()
        names[before[len(before.rstrip(_WORD)):]] = True
    return names.keys()

def _sections(text):
    """The text under each top-level key, without comments."""
    sections = {}
    key = ""
    for line in text.splitlines():
        if line.lstrip().startswith("#"):
            continue
        if line[:1] not in ["", " ", "-"] and ":" in line:
            key = line.partition(":")[0].strip("\"' ")
        sections[key] = sections.get(key, "") + "\n" + line
    return sections

def _scan(text):
    sections = _sections(text)
    code = [body for key, body in sections.items() if key not in ["doc", "examples"] + _TEST_KEYS]
    tests = [sections.get(key, "") for key in _TEST_KEYS]

    # A spec that is one flow mapping, as JSON is, has a single section and may quote its keys.
    keys = "".join(code).replace('"', "").replace("'", "").replace(" ", "")
    return {
        "calls": _called_names("".join(code)),
        "test_calls": _called_names("".join(tests if "doc" in sections else code)),
        "is_hook": "hook:" in keys,
        "has_grad": "grad:" in keys,
    }

def _oploom_index_impl(ctx):
    folder = ctx.path(ctx.attr.build_file).dirname.get_child("specs")
    ctx.watch(folder)
    specs = {
        path.basename.removesuffix(".yaml"): _scan(ctx.read(path, watch = "yes"))
        for path in sorted(folder.readdir(watch = "yes") if folder.exists else [], key = str)
        if path.basename.endswith(".yaml") and not path.basename.startswith(".")
    }
    ctx.file("BUILD", "")
    ctx.file("index.bzl", "SPECS = {}\n".format(specs))

oploom_index = repository_rule(
    doc = "Scans a folder specs/, and exports SPECS from its index.bzl.",
    implementation = _oploom_index_impl,
    attrs = {"build_file": attr.label(mandatory = True, doc = "The BUILD file beside it.")},
)
