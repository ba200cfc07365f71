"""Tensors, DataLoader, and device="cuda" on a simulated GPU and on any real one."""

import collections
import dataclasses
import pickle
import threading
import time
import types
from itertools import islice

import numpy as np
import pytest
from records import ID, flat, ids, name_of, shuffled, tokens_of

import headrace

pytestmark = pytest.mark.frameworks

MIXED = ID | {"ids": "int32[-1]", "rows": "int8[-1],from=ids,ragged", "name": "bytes,ragged"}


@pytest.fixture
def torch():
    import torch

    return torch


def check_mixed(batches):
    assert flat(batches) == list(range(100))
    for batch in batches:
        numbers = batch["id"].tolist()
        expected = list(map(tokens_of, numbers))
        width = max(map(len, expected))
        assert batch["ids"].tolist() == [row + [0] * (width - len(row)) for row in expected]
        assert batch["rows"].tolist() == expected
        assert batch["name"].tolist() == list(map(name_of, numbers))


def test_tensors_come_on_request(data, torch):
    batches = list(headrace.Loader(data, MIXED, batch_size=7, framework="torch"))
    check_mixed(batches)
    assert batches[0]["ids"].dtype == torch.int32
    assert batches[0]["rows"][[3, 1]].offsets.equal(torch.tensor([0, 3, 4]))


def test_a_dataloader_without_workers_passes_batches_on(data, torch):
    wrapped = torch.utils.data.DataLoader(shuffled(data), batch_size=None)
    assert len(wrapped) == 13
    assert ids(wrapped) + ids(wrapped) == ids(shuffled(data, epochs=2))


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_dataloader_workers_are_refused_with_the_way_out(data, torch, start):
    loader = shuffled(data)
    wrapped = torch.utils.data.DataLoader(
        loader, batch_size=None, num_workers=1, multiprocessing_context=start
    )
    with pytest.raises(ValueError, match="num_workers=0"):
        next(iter(wrapped))
    assert loader.step == 0


@pytest.mark.parametrize("device", ["cuda:99", 99, "gpu", "meta", 1.5])
def test_a_device_that_is_not_there_is_named(data, device):
    with pytest.raises(ValueError, match=f"device.*{device}"):
        headrace.Loader(data, device=device)


def test_the_cpu_is_a_device(data, torch):
    assert isinstance(next(iter(shuffled(data, device="cpu")))["id"], torch.Tensor)


class LateCopy:
    """An event whose copies happen at the last moment that CUDA allows: when it is waited for."""

    def __init__(self, pinned, copies):
        self.pairs = list(zip(copies, pinned, strict=True))
        self.once = threading.Lock()

    def synchronize(self):
        with self.once:
            for copy, pinned in self.pairs:
                copy.copy_(pinned)
            self.pairs = []


@pytest.fixture
def simulated_gpu(torch, monkeypatch):
    """Gives the pinned buffers. Reusing one early, or not waiting for a copy, spoils the data."""
    from headrace import _device

    buffers = []

    class SimulatedCuda:
        def __init__(self, device):
            assert device.type == "cuda"

        def ignore_captures(self):
            pass

        def pin(self, size):
            buffers.append(torch.empty(size, dtype=torch.uint8))
            return buffers[-1]

        def start_copies(self, pinned):
            pool = {buffer.untyped_storage().data_ptr() for buffer in buffers}
            assert all(tensor.untyped_storage().data_ptr() in pool for tensor in pinned)
            copies = [torch.full_like(tensor, 99) for tensor in pinned]
            return copies, LateCopy(pinned, copies)

        def hand_over(self, copies, event):
            event.synchronize()

    monkeypatch.setattr(_device, "Cuda", SimulatedCuda)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    return buffers


def test_a_pinned_buffer_is_reused_only_after_its_copy(torch, simulated_gpu):
    from headrace import _device

    uploader = _device.Uploader(_device.Cuda(torch.device("cuda")))
    uploads = [uploader.upload(torch.tensor(number), 0) for number in range(6)]
    for number, (tensor, _, event) in enumerate(uploads):
        event.synchronize()
        assert tensor == number


def test_one_small_pool_serves_every_epoch(data, simulated_gpu):
    loader = headrace.Loader(data, MIXED, batch_size=1, device="cuda")
    for _ in range(2):
        check_mixed(list(loader))
    assert 2 <= len(simulated_gpu) <= 4


def test_a_batch_is_whole_when_the_loop_gets_it(data, simulated_gpu):
    assert ids(shuffled(data, device="cuda")) == ids(shuffled(data))


def test_batches_on_the_device_hold_no_host_memory(wide, simulated_gpu):
    assert flat(list(headrace.Loader(**wide, device="cuda"))) == list(range(100))


def test_bounds_go_to_the_device_and_their_longest_stays_an_int(data, torch, simulated_gpu):
    job = {"pack": "split", "pack_length": 4, "batch_size": 2, "cu_seqlens": "bounds"}
    batch = next(iter(headrace.Loader(data, {"ids": "int64[-1]"}, device="cuda", **job)))
    assert (batch["bounds"].dtype, batch["bounds"].tolist()) == (torch.int32, [0, 1, 3, 4, 6, 8])
    assert (type(batch["max_seqlen"]), batch["max_seqlen"]) == (int, 2)


def test_a_transforms_results_go_to_the_device(data, torch, simulated_gpu):
    Pair = collections.namedtuple("Pair", "backwards rest")

    def transform(batch, rng):
        numbers = batch["id"]
        return Pair(numbers.numpy()[::-1], [numbers.bfloat16()[::2], np.array(True), "text"])

    loader = headrace.Loader(data, ID, batch_size=3, device="cuda", transform=transform)
    backwards, (halves, flag, text) = pair = next(iter(loader))
    assert isinstance(pair, Pair)
    assert backwards.equal(torch.tensor([2, 1, 0]))
    assert (halves.dtype, halves.tolist()) == (torch.bfloat16, [0, 2])
    assert (flag.shape, flag.item(), text) == ((), True, "text")


def test_containers_keep_their_types(data, torch, simulated_gpu):
    from transformers import BatchEncoding

    @dataclasses.dataclass(frozen=True, slots=True)
    class Sample:
        numbers: object
        views: object

    def transform(batch, rng):
        numbers = batch["id"].numpy()
        kinds = BatchEncoding, collections.OrderedDict, types.MappingProxyType
        views = [kind({"id": numbers}) for kind in kinds]
        return Sample(numbers, [*views, collections.defaultdict(list, id=numbers)])

    expected = transform({"id": torch.arange(3)}, None)
    sample = next(iter(headrace.Loader(data, ID, batch_size=3, device="cuda", transform=transform)))
    assert type(sample) is Sample
    assert list(map(type, sample.views)) == list(map(type, expected.views))
    assert sample.views[-1].default_factory is list
    for numbers in sample.numbers, *(view["id"] for view in sample.views):
        assert numbers.equal(torch.arange(3))


def test_a_stateful_dataloader_resumes_at_every_batch(data):
    from torchdata.stateful_dataloader import StatefulDataLoader

    def wrapped():
        return StatefulDataLoader(shuffled(data), batch_size=None)

    unbroken, batches, states = wrapped(), [], []
    for _ in range(3):
        for batch in unbroken:
            batches.append(batch["id"].tolist())
            states.append((len(batches), unbroken.state_dict()))
        states.append((len(batches), unbroken.state_dict()))
    assert batches == ids(shuffled(data, epochs=3))
    for taken, state in states[:28]:
        resumed = wrapped()
        resumed.load_state_dict(state)
        rest = ids(resumed) + ids(resumed)
        assert len(rest) >= 13
        assert rest[: 39 - taken] == batches[taken : taken + len(rest)]


def test_the_position_leaves_out_batches_that_wait_on_the_device(data, simulated_gpu):
    loader = shuffled(data, device="cuda")
    begun = ids(islice(loader, 3))
    assert begun + ids(pickle.loads(pickle.dumps(loader))) == ids(shuffled(data))


def test_a_real_gpu(data, torch):
    if not torch.cuda.is_available():
        pytest.skip("there is no CUDA device")
    with torch.cuda.stream(torch.cuda.Stream()):
        batches = list(headrace.Loader(data, MIXED, batch_size=3, device="cuda"))
        assert all(batch["id"].is_cuda and batch["rows"].values.is_cuda for batch in batches)
        check_mixed(batches)


def test_the_loop_may_capture_a_cuda_graph(data, torch):
    """The copying thread allocates, and waits for events, while the capture is under way."""
    if not torch.cuda.is_available():
        pytest.skip("there is no CUDA device")

    def grow(batch, rng):
        time.sleep(0.005)
        return torch.full([(1 + int(batch["id"][0])) << 16], int(batch["id"][0]))

    ones = torch.ones(8, device="cuda")
    loader = headrace.Loader(data, ID, batch_size=1, steps=40, device="cuda", transform=grow)
    for number, batch in enumerate(loader):
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            time.sleep(0.02)
            twos = ones + 1
        graph.replay()
        assert (twos.sum().item(), batch.unique().tolist()) == (16, [number])
