"""The library's DLPack exports, as NumPy and PyTorch read them."""

import ctypes as c
import gc

import pytest
from harness import BUILD, example, write_shard

TYPES = [
    "bool",
    "int8",
    "int16",
    "int32",
    "int64",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "float16",
    "float32",
    "float64",
]
INVALID, LIMIT, UNSUPPORTED = 4, 9, 11
FOREVER = c.c_uint64(2**64 - 1)


class Tensor(c.Structure):
    _fields_ = (
        ("type", c.c_int),
        ("rank", c.c_uint32),
        ("shape", c.c_void_p),
        ("data", c.c_void_p),
    )


class Column(c.Structure):
    _fields_ = (
        *(("name", c.c_char_p), ("type", c.c_int), ("ragged_rank", c.c_uint32)),
        *(("values", Tensor), ("offsets", c.POINTER(Tensor))),
    )


class Error(c.Structure):
    _fields_ = (
        *(("status", c.c_int), ("record", c.c_int64), ("offset", c.c_int64)),
        *(("shard", c.c_char * 1024), ("message", c.c_char * 2048)),
    )


class RefusedError(Exception):
    pass


new_capsule = c.PYFUNCTYPE(c.py_object, c.c_void_p, c.c_char_p, c.c_void_p)(
    ("PyCapsule_New", c.pythonapi)
)
CAPSULE_NAMES = {"": b"dltensor_versioned", "_legacy": b"dltensor"}


@pytest.fixture(scope="module")
def library():
    loaded = c.CDLL(str(BUILD / ".libs/libheadrace.so"))
    loaded.hr_batch_column.restype = c.POINTER(Column)
    return loaded


def checked(function, *arguments):
    error = Error()
    if status := function(*arguments, c.byref(error)):
        raise RefusedError(status, error.message.decode())


def made(function, *arguments):
    result = c.c_void_p()
    checked(function, *arguments, c.byref(result))
    return result


class Export:
    def __init__(self, library, source, form, *arguments):
        pointer = made(getattr(library, f"hr_{source}_to_dlpack{form}"), *arguments)
        self.capsule = new_capsule(pointer, CAPSULE_NAMES[form], None)

    def __dlpack__(self, **_):
        return self.capsule

    def __dlpack_device__(self):
        return 1, 0


@pytest.fixture(params=["numpy", pytest.param("torch", marks=pytest.mark.frameworks)])
def framework(request):
    return pytest.importorskip(request.param)


@pytest.fixture(params=CAPSULE_NAMES, ids=["versioned", "legacy"])
def form(request):
    return request.param


@pytest.mark.parametrize("shape", [(), (2, 3), (2, 0, 3)])
def test_tensors_of_every_type_arrive_with_no_copy(library, framework, form, shape):
    numpy = pytest.importorskip("numpy")
    dimensions = (c.c_int64 * len(shape))(*shape)
    for code, name in enumerate(TYPES):
        source = (numpy.arange(numpy.prod(shape)) - 1).astype(int).astype(name).reshape(shape)
        view = Tensor(code, len(shape), c.addressof(dimensions), source.ctypes.data)
        tensor = made(library.hr_tensor_copy, c.byref(view))
        address = Tensor.from_address(tensor.value).data
        result = numpy.asarray(framework.from_dlpack(Export(library, "tensor", form, tensor)))
        assert (result.dtype, result.shape) == (source.dtype, shape)
        assert result.tolist() == source.tolist()
        assert result.size == 0 or result.ctypes.data == address


def open_pipeline(library, path, *settings):
    options = made(library.hr_options_create)
    for name, value in (("files", path), *settings):
        checked(library.hr_options_set, options, name.encode(), str(value).encode())
    pipeline = made(library.hr_pipeline_open, options)
    library.hr_options_destroy(options)
    return pipeline


def test_columns_outlive_their_batch_and_pipeline(library, framework, form, tmp_path):
    rows = [{"n": [1, 2], "s": [b"ab"]}, {"n": [3], "s": [b"c"]}]
    features = ["n:int64[-1]", "r:int32[-1],from=n,ragged", "s:bytes", "t:bytes,from=s,ragged"]
    pipeline = open_pipeline(
        library,
        write_shard(tmp_path / "shard", *map(example, rows)),
        ("batch_size", 2),
        *(("feature", feature) for feature in features),
    )
    batch = made(library.hr_pipeline_next, pipeline, FOREVER)

    def arrays(name):
        column = library.hr_batch_column(batch, name).contents
        parts = [column.values, *(column.offsets[level] for level in range(column.ragged_rank))]
        exports = [Export(library, "batch", form, batch, c.byref(part)) for part in parts]
        return [framework.from_dlpack(export) for export in exports]

    with pytest.raises(RefusedError, match=f'{UNSUPPORTED}.*"s" holds byte strings.*ragged'):
        arrays(b"s")
    with pytest.raises(RefusedError, match=f"{INVALID}.*this batch's columns"):
        Export(library, "batch", form, batch, c.byref(Tensor()))
    columns = [arrays(name) for name in (b"n", b"r", b"t")]
    library.hr_batch_release(batch)
    library.hr_pipeline_close(pipeline)
    assert [[part.tolist() for part in column] for column in columns] == [
        [[[1, 2], [3, 0]]],
        [[1, 2, 3], [0, 2, 3]],
        [list(b"abc"), [0, 2, 3]],
    ]


def test_an_export_holds_its_memory_until_it_is_deleted(library, framework, form, tmp_path):
    path = write_shard(tmp_path / "shard", example({"n": [1]}))
    settings = {"feature": "n:int64[-1],pad_to=1000000", "epochs": 0, "batch_size": 1}
    pipeline = open_pipeline(library, path, *settings.items(), ("memory_limit", "128MiB"))

    def next_array():
        batch = made(library.hr_pipeline_next, pipeline, FOREVER)
        part = c.byref(library.hr_batch_column(batch, b"n").contents.values)
        array = framework.from_dlpack(Export(library, "batch", form, batch, part))
        library.hr_batch_release(batch)
        return array

    with pytest.raises(RefusedError, match=rf"^\({LIMIT},"):
        [next_array() for _ in range(32)]
    gc.collect()
    assert [int(next_array()[0, 0]) for _ in range(32)] == [1] * 32
    library.hr_pipeline_close(pipeline)
