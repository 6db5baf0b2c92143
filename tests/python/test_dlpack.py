"""Python's side of the DLPack protocol. tests/tensor_test.cc has that of its C structures."""

import ctypes
import sys

import numpy as np
import pytest
import torch

import oploom as ol

CPU, CUDA, MANAGED = (1, 0), (2, 0), (13, 0)
READ_ONLY, IS_COPIED = 1, 2


class Versioned(ctypes.Structure):
    """The start of a DLManagedTensorVersioned."""

    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("context", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("data", ctypes.c_void_p),
    )


def exported(x, **options):
    """A copy of the fields that `x` exports."""
    signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    capsule = x.__dlpack__(max_version=(1, 0), **options)
    address = signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned")
    return Versioned.from_buffer_copy(Versioned.from_address(address))


class Producer:
    """An array whose `__dlpack__` is the function `export`."""

    def __init__(self, export, device=CPU):
        self.export, self.device = export, device

    def __dlpack__(self, **options):
        return self.export(**options)

    def __dlpack_device__(self):
        return self.device


@pytest.mark.parametrize("max_version", [None, (0, 8), (1, 0), (1, 99), (2, 0)])
def test_the_capsule_is_of_a_version_that_the_consumer_knows(max_version):
    name = "dltensor_versioned" if max_version and max_version[0] > 0 else "dltensor"
    assert f'"{name}"' in repr(ol.zeros([1]).__dlpack__(max_version=max_version))


@pytest.mark.parametrize("dl_device", [None, CPU])
@pytest.mark.parametrize("copy", [None, False, True, np.True_])
@pytest.mark.parametrize("writable", [False, True])
def test_the_flags_tell_of_a_copy_and_of_read_only_memory(writable, copy, dl_device):
    array = np.ones(2)
    array.flags.writeable = writable
    fields = exported(ol.from_dlpack(array), copy=copy, dl_device=dl_device)
    assert fields.major == 1
    assert fields.flags == (IS_COPIED if copy else 0 if writable else READ_ONLY)
    assert (fields.data != array.ctypes.data) == bool(copy)


@pytest.mark.parametrize("consume", [np.from_dlpack, torch.from_dlpack])
def test_other_libraries_take_any_shape(consume):
    x = ol.tensor([[1.0, 2.0], [3.0, 4.0]])
    for view in (x.T, x[1, 1], x[:, 1:], x[:0]):
        assert (consume(view).tolist(), consume(view).shape) == (view.tolist(), view.shape)
    consume(x.T)[0, 1] = 9
    assert x.tolist() == [[1, 2], [9, 4]]


def test_what_dlpack_cannot_describe_is_a_buffer_error():
    x = ol.zeros([1, 1])
    with ol.static.Program():
        variable = ol.static.data("x", [1])
    for export in (
        ol.from_dlpack(x.numpy()).__dlpack__,  # Read-only, and for an old consumer.
        ol.SelectedRows([0], x, 2).__dlpack__,
        variable.__dlpack__,
        lambda: x.__dlpack__(dl_device=CUDA),
    ):
        with pytest.raises(BufferError):
            export()


@pytest.mark.parametrize(
    ("options", "error"),
    [({"stream": 1}, ValueError), ({"stream": "a"}, TypeError), ({"max_version": 1}, TypeError)],
)
def test_a_bad_request_names_its_argument(options, error):
    with pytest.raises(error, match=f"^__dlpack__: .*{next(iter(options))}"):
        ol.zeros([1]).__dlpack__(**options)


def test_a_capsule_lets_go_once_whether_or_not_it_is_used():
    array = np.ones(2)
    before = sys.getrefcount(array)
    unused, used = (ol.from_dlpack(array).__dlpack__() for _ in range(2))
    producer = Producer(lambda capsule=used, **_: capsule)
    x = ol.from_dlpack(producer)
    with pytest.raises(TypeError, match="unused DLPack capsule"):
        ol.from_dlpack(producer)
    del unused, used, producer
    assert sys.getrefcount(array) == before + 1
    del x
    assert sys.getrefcount(array) == before


@pytest.mark.parametrize(("device", "stream"), [(CPU, None), (CUDA, 1), (MANAGED, 1)])
def test_a_producer_is_told_which_stream_will_read(device, stream):
    def refuse(**options):
        raise BufferError(f"not for stream {options['stream']} of {options['max_version'][0]}.x")

    with pytest.raises(TypeError, match=f"x cannot be shared: not for stream {stream} of 1.x"):
        ol.relu(Producer(refuse, device))


def test_nothing_is_written_to_a_copy_that_the_producer_made():
    array = np.ones(2)
    copier = Producer(lambda **options: array.__dlpack__(copy=True, **options))
    assert ol.cumsum(copier).tolist() == [1, 2]
    with pytest.raises(ValueError, match="out is read-only"):
        ol.cumsum(array, out=copier)
