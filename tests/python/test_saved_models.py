"""Saving, loading and serving models, and the `oploom` command."""

import errno
import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy

import oploom as ol
from oploom.inference import Predictor
from oploom.static import Executor, Program, data, load_inference_model, save_inference_model
from support import DTYPES

X = np.array([[1, -2, 3], [4, 5, -6]], np.float32)


def python(*args, **options):
    return subprocess.run([sys.executable, *args], capture_output=True, text=True, **options)


def save_scaler(folder, scale=2.0):
    weight = ol.tensor([scale] * 3)
    with Program() as program:
        program.set_name(weight, "weight")
        x = data("x", [None, 3])
        y = ol.cumsum(ol.mul(x, weight, name="scaled"), 1, name="y")
    save_inference_model(folder, [x], [y], Executor())


def scale_of(folder):
    return Predictor(folder).run({"x": X})[0][0, 0]


@pytest.fixture
def model(tmp_path):
    save_scaler(tmp_path / "model")
    return tmp_path / "model"


def parameters_file(model):
    [path] = model.glob("*.safetensors")
    return path


def test_a_trained_model_gives_the_executors_output_in_a_new_process(tmp_path):
    program = Program()
    with program:
        x = data("x", [None, 11], "float32")
        y = ol.cumsum(ol.relu(ol.nn.Linear(11, 11)(x)), axis=ol.full([1], 1, "int64"), name="out")
        ol.optim.SGD(lr=0.1).minimize(ol.mean(y))
    executor = Executor("cpu")
    array = np.random.default_rng(0).standard_normal((9, 11), np.float32)
    [untrained] = executor.run(program, feed={"x": array}, fetch=[y])
    save_inference_model(tmp_path, [x], [y], executor)
    [trained] = executor.run(program, feed={"x": array}, fetch=["out"])
    assert not np.array_equal(trained, untrained)

    np.save(tmp_path / "x.npy", array)
    python("-m", "oploom", "run", ".", "x.npy", "-o", "y.npy", cwd=tmp_path, check=True)
    assert np.load(tmp_path / "y.npy").tobytes() == trained.tobytes()
    text = (tmp_path / "program.yaml").read_text()
    assert "sgd" not in text and "gradient" not in text and "mean" not in text


def test_a_loaded_program_can_be_extended(model):
    program, [x], [y] = load_inference_model(model)
    with program:
        total = ol.sum(y + x)
    assert Executor().run(program, {"x": X}, [total, "scaled"])[0] == 41


def test_the_safetensors_package_reads_and_writes_the_parameters(tmp_path):
    arrays = {name: np.arange(6).reshape(2, 3).astype(name).T for name in DTYPES}
    arrays |= {"empty": np.ones((0, 2)), "scalar": np.array(3.0), 'é: "x" #\\': np.ones(1)}
    tensors = [ol.from_dlpack(array) for array in arrays.values()]
    with Program() as program:
        for name, tensor in zip(arrays, tensors, strict=True):
            program.set_name(tensor, name)
        save_inference_model(tmp_path, [], [*tensors, ol.full([], 1)], Executor())
    stored = safetensors.numpy.load_file(parameters_file(tmp_path))
    np.testing.assert_equal(stored, arrays)

    safetensors.numpy.save_file(stored, parameters_file(tmp_path), {"note": "written again"})
    predictor = Predictor(tmp_path)
    assert predictor.output_names[:-1] == list(arrays)
    for loaded, array in zip(predictor.run(), arrays.values(), strict=False):
        np.testing.assert_array_equal(loaded, array, strict=True)


@pytest.mark.parametrize("number", [-0.0, 0.1, 1e-320, 1e22, -np.inf, np.nan, 2**53 + 1, True])
def test_numbers_keep_their_bits(tmp_path, number):
    dtype = np.array(number).dtype
    with Program():
        save_inference_model(tmp_path, [], [ol.full([], number, dtype)], Executor())
    assert Predictor(tmp_path).run()[0].tobytes() == np.array(number).tobytes()


def test_saving_checks_its_inputs(tmp_path):
    with Program():
        x = data("x", [1])
        y = ol.add(x, data("z", [1]), name="y")
    for inputs, message in [([x], "need 'z'"), ([y], "'y' cannot be an input"), ([x, x], "twice")]:
        with pytest.raises(ValueError, match=message):
            save_inference_model(tmp_path / "model", inputs, [y], Executor())
    assert not (tmp_path / "model").exists()


def test_saving_again_removes_only_its_own_files(model):
    (model / "parameters-mine.safetensors").write_text("mine")
    (model / "parameters-0123456789abcdef.safetensors.partial").write_text("from a killed save")
    save_scaler(model, 3.0)
    assert scale_of(model) == 3
    assert len(list(model.iterdir())) == 3
    assert (model / "parameters-mine.safetensors").read_text() == "mine"


SAVE_WITH_LITTLE_ROOM = """
import resource, signal, sys
import oploom as ol
with ol.static.Program():
    x = ol.static.data("x", [None, 3])
    y = x * ol.sum(ol.tensor([1.0] * 10000))
signal.signal(signal.SIGXFSZ, getattr(signal, sys.argv[3]))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[2]),) * 2)
try:
    ol.static.save_inference_model(sys.argv[1], [x], [y], ol.static.Executor())
except OSError as error:
    sys.exit(error.errno)
"""


@pytest.mark.parametrize("room", [100, 20000])
@pytest.mark.parametrize(
    ("handler", "status"), [("SIG_IGN", errno.EFBIG), ("SIG_DFL", -signal.SIGXFSZ)]
)
def test_a_save_that_fails_or_is_killed_leaves_the_previous_model(model, room, handler, status):
    before = sorted(model.iterdir())
    assert python("-c", SAVE_WITH_LITTLE_ROOM, model, str(room), handler).returncode == status
    assert scale_of(model) == 2
    if status > 0:
        assert sorted(model.iterdir()) == before
    save_scaler(model)
    assert sorted(model.iterdir()) == before


def test_loading_during_saves_always_finds_a_whole_model(model):
    with ThreadPoolExecutor(2) as pool:
        saves = [pool.submit(save_scaler, model, float(scale)) for scale in range(3, 40)]
        while not saves[-1].done():
            assert 2 <= scale_of(model) < 40
    assert [save.exception() for save in saves] == [None] * len(saves)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("oploom_format: 1", "oploom_format: 2\nmore: 1", "format 2.*newer oploom"),
        ("op: cumsum", "op: cumprod", "program.yaml: line 9: .*cumprod"),
        ("axis: 1", "axis: 2", "line 9: cumsum: axis must be from -2 to 1"),
        ("axis: 1", "axis: 1, axis: 0", "'axis' appears twice"),
        ("axis: 1", "axes: 1", "no argument 'axes'"),
        ("axis: 1", "axis: 01", "found '01'"),
        ("x: $scaled, ", "", "'x' is missing"),
        ("$scaled", "$y", "'y' is not defined above"),
        ("z: scaled", "z: x", "'x' is defined twice"),
        ("[null, 3]", "[null, 4]", "line 8: mul: requires"),
        ("shape: [3]", "shape: [1]", r"declared as float32\[1\], but .* float32\[3\]"),
        ("name: weight", "name: height", "lacks 'height'"),
        ("file: ", "file: ../model/", "must name a file in the model's folder"),
        ("outputs: [y]", "", "truncated"),
        ("outputs: [y]", "outputs: [y]\n---\na: 1", "second document"),
        ("steps:", "stops:", "unknown key 'stops'"),
        (
            "steps:",
            "steps:\n  - {op: sgd_, args: {parameter: $weight, gradient: $weight, lr: 1}}",
            "cannot change its parameters",
        ),
    ],
)
def test_an_inconsistent_program_names_the_cause(model, old, new, message):
    text = (model / "program.yaml").read_text()
    assert old in text
    (model / "program.yaml").write_text(text.replace(old, new))
    with pytest.raises(ValueError, match=message):
        Predictor(model)


BEYOND_THE_LIMITS = {
    "aliases expanded": "".join(f"- &n{i + 1} [{f'*n{i}, ' * 9}]\n" for i in range(12)),
    "that it is part of": "- &self [*self]",
    "deeper than the limit": "- " + "[" * 100 + "]" * 100,
    "longer than the limit": "- " + "[" * 20_000_000,
    "the limit is 33554432": " " * 2**25,
}


@pytest.mark.parametrize("message", BEYOND_THE_LIMITS)
def test_yaml_beyond_the_limits_is_refused(model, message):
    (model / "program.yaml").write_text("- &n0 x\n" + BEYOND_THE_LIMITS[message])
    with pytest.raises(ValueError, match=message):
        Predictor(model)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_program_that_was_edited_by_hand_loads(model, encoding):
    text = f"""# Skalierung, größer
oploom_format: 1
outputs: ['y']
parameters_file: "{parameters_file(model).name}"
inputs:
- name: x
  dtype: &float float32
  shape: [~, 3]
parameters: [{{name: weight, dtype: *float, shape: [3]}}]  # No checksum.
steps:
- op: mul
  args:
    y: "$weight"
    x: $x
  outputs: {{z: y}}
"""
    (model / "program.yaml").write_text(text, encoding, newline="\r\n")
    assert scale_of(model) == 2


def entry(**fields):
    return {"dtype": "F32", "shape": [3], "data_offsets": [0, 12]} | fields


@pytest.mark.parametrize(
    ("header", "payload", "message"),
    [
        ({"weight": entry()}, 11, "truncated"),
        ({"weight": entry()}, 13, "1 bytes follow"),
        ({"weight": entry()}, 12, "checksum"),
        ({"weight": entry(data_offsets=[4, 16])}, 16, "data_offsets"),
        ({"weight": entry(), "alias": entry()}, 12, "data_offsets"),
        ({"weight": entry(shape=[2**40], data_offsets=[0, 2**42])}, 12, "truncated"),
        ({"weight": entry(shape=[2**62, 4])}, 12, "too large"),
        ({"weight": entry(shape=[-3])}, 12, "-3"),
        ({"weight": entry(shape=[[3]])}, 12, "a list"),
        ({"weight": entry(dtype="F8_E4M3")}, 12, "F8_E4M3"),
        ({"weight": {}}, 0, "needs a dtype"),
        ([], 0, "a list"),
    ],
)
def test_damaged_parameters_name_the_cause(model, header, payload, message):
    text = json.dumps(header).encode()
    parameters_file(model).write_bytes(len(text).to_bytes(8, "little") + text + bytes(payload))
    with pytest.raises(ValueError, match=message):
        Predictor(model)


WEIGHT = json.dumps(entry())


@pytest.mark.parametrize(
    "header",
    [
        f'{{"weight": {WEIGHT}}}' + padding
        for padding in ("", "   ", "\n\t", "\0", "\0junk", "junk", "{}")
    ]
    + [f'{start}{{"weight": {WEIGHT}}}' for start in (" ", "\ufeff", "// A comment.\n")]
    + [
        f'{{"weight": {WEIGHT}, "__metadata__": {metadata}}}'
        for metadata in ("{}", "null", '{"shape": "any"}', '{"a": 1}', '{"a": {}}', "[]", '"a"')
    ]
    + [
        f'{{"\\u0077eight": {WEIGHT}}}',
        f'{{"weight": {WEIGHT},}}',
        json.dumps({"weight": dict(reversed(entry().items()))}),
        json.dumps({"weight": entry(shape=[3.0])}),
        json.dumps({"weight": entry(dtype="f32")}),
        json.dumps({"weight": entry(data_offsets=[12, 0])}),
        json.dumps({"weight": entry(data_offsets=[0, 12, 12])}),
    ],
)
def test_a_header_is_taken_if_the_safetensors_package_takes_it(model, header):
    text = header.encode()
    contents = len(text).to_bytes(8, "little") + text + np.full(3, 2, "<f4").tobytes()
    parameters_file(model).write_bytes(contents)
    try:
        safetensors.numpy.load(contents)
    except safetensors.SafetensorError:
        with pytest.raises(ValueError, match=r"\.safetensors: "):
            Predictor(model)
    else:
        assert scale_of(model) == 2


def test_missing_and_odd_files_are_named(model):
    with pytest.raises(FileNotFoundError, match="nowhere"):
        Predictor(model / "nowhere")
    with pytest.raises(NotADirectoryError):
        Predictor(model / "program.yaml")
    path = parameters_file(model)
    path.unlink()
    with pytest.raises(FileNotFoundError, match=path.name):
        Predictor(model)
    os.mkfifo(path)
    with pytest.raises(ValueError, match="not a regular file"):
        Predictor(model)


@pytest.fixture
def command(capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*args):
        status = ol._core.run_command([os.fsencode(arg) for arg in args])
        return status, "".join(capfd.readouterr())

    return run


def test_the_command_runs_and_shows_a_model(command, model):
    np.save("x.npy", X)
    assert command("run", model, "x=x.npy") == (0, "y: float32[2, 3]\n[[2, -2, 4],\n [8, 18, 6]]\n")
    status, listing = command("show", model)
    assert status == 0
    assert listing.endswith("y: float32[?, 3] = cumsum(scaled, axis=1)\noutputs y\n")
    np.save("long.npy", np.ones((1000, 3), np.float32))
    assert len(command("run", model, "long.npy")[1].splitlines()) == 8


@pytest.mark.parametrize(
    "array",
    [
        X.astype(">f8"),
        np.asfortranarray(np.arange(24, dtype=np.int16).reshape(2, 3, 4)),
        X > 0,
        X.astype(ml_dtypes.bfloat16),
        np.array(7, np.uint8),
        np.ones((0, 2), np.float16),
    ],
    ids=lambda array: array.dtype.str,
)
def test_the_command_reads_and_writes_what_numpy_does(command, array):
    with Program():
        x = data("x", array.shape, array.dtype.name)
    save_inference_model("copy", [x], [x], Executor())
    np.save("in.npy", array)
    assert command("run", "copy", "--output", "x=out.npy", "in.npy")[0] == 0
    native = array.dtype.newbyteorder("=")
    np.testing.assert_array_equal(
        np.load("out.npy").view(native), array.astype(native), strict=True
    )


def test_the_command_says_what_is_wrong(command, model):
    np.save("doubles.npy", X.astype(np.float64))
    np.save("objects.npy", np.array([None]))
    for args, message in [
        (["run", model], "'x' (float32[?, 3]) is needed"),
        (["run", model, "doubles.npy"], "was fed float64[2, 3]"),
        (["run", model, "objects.npy"], "objects.npy: in the header: the dtype '|O'"),
        (["run", model, model / "program.yaml"], "not a .npy file"),
        (["run", model, "absent.npy"], "absent.npy: No such file"),
        (["run", model, "z=doubles.npy"], "no input 'z'; it has x"),
        (["run", model, "a.npy", "b.npy"], "no input is left for b.npy"),
        (["ops", "topk"], "topk"),
    ]:
        status, output = command(*args)
        assert status == 1 and message in output
    assert command("serve")[0] == 2


def test_the_command_describes_the_ops(command):
    names = [line.split()[0] for line in command("ops")[1].splitlines()]
    assert "top_k" in names and "sum_like" not in names
    assert "sum_like" in command("ops", "--all")[1]
    assert command("ops", "top_k")[1].startswith("top_k(x, k, axis=-1, largest=True, sorted=True)")
