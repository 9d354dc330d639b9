import pytest
import torch

from mner import MnerError
from mner.ops import devices, native
from mner.ops.probes import probes
from tests.ops.conftest import HAS_GPU, launch_on_cpu

KERNELS = [
    "sru_forward",
    "sru_backward",
    "inter_attention_forward",
    "inter_attention_backward",
    "crf_viterbi",
    "crf_forward",
    "crf_backward",
    "crf_span_probabilities",
]
# Still the CPU to torch, but the self-check takes it for another device.
SUSPECT = torch.device("cpu", 0)

needs_gpu = pytest.mark.skipif(not HAS_GPU, reason="needs a GPU and a CUDA build")


def on_the_suspect(monkeypatch, launcher):
    probe = devices._results

    def routed(device, dtype):
        monkeypatch.setattr(native, "launch", launcher if device is SUSPECT else launch_on_cpu)
        return probe(device, dtype)

    monkeypatch.setattr(devices, "_results", routed)


def test_the_self_check_runs_every_kernel_and_passes_right_ones(backend, monkeypatch):
    launcher, ran = native.launch, set()

    def noting(kernel, inputs, outputs):
        ran.add(kernel.__name__)
        launcher(kernel, inputs, outputs)

    on_the_suspect(monkeypatch, noting)
    devices.check_against_cpu(SUSPECT)
    assert ran == set(KERNELS)


@pytest.mark.parametrize("broken", KERNELS)
def test_the_self_check_catches_any_wrong_kernel(monkeypatch, broken):
    def wrong(kernel, inputs, outputs):
        launch_on_cpu(kernel, inputs, outputs)
        if kernel.__name__ == broken:
            outputs[0].copy_(outputs[0] * 0.9)

    on_the_suspect(monkeypatch, wrong)
    with pytest.raises(MnerError, match="disagrees with the CPU"):
        devices.check_against_cpu(SUSPECT)


def busy():
    raise RuntimeError("CUDA error: all CUDA-capable devices are busy\nmore advice")


@pytest.fixture
def gpu(monkeypatch, tmp_path):
    """A machine with a GPU that is in order until its kernels are checked."""
    (tmp_path / "nvidia0").touch()
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr("mner.hardware._DEVICE_FILES", tmp_path)
    monkeypatch.setattr(devices._native, "has_cuda", True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (9, 0))
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    devices.choose_device.cache_clear()
    yield
    devices.choose_device.cache_clear()


@pytest.mark.parametrize(
    ("owner", "name", "value", "cause"),
    [
        (devices._native, "has_cuda", False, "built without CUDA"),
        (torch.cuda, "is_available", lambda: False, "finds no GPU"),
        (torch.cuda, "get_device_capability", lambda: (7, 5), "older than"),
        (torch.cuda, "get_device_capability", busy, "are busy"),
        (torch.cuda, "current_device", busy, "are busy"),
        (devices, "_results", lambda device, _: device.type == "cuda" and busy(), "cannot run"),
    ],
)
@pytest.mark.usefixtures("gpu")
def test_a_gpu_that_cannot_be_used_is_a_warning_for_auto_and_an_error_for_cuda(
    monkeypatch, caplog, owner, name, value, cause
):
    monkeypatch.setattr(owner, name, value)
    assert [devices.choose_device("auto").type for _ in range(2)] == ["cpu", "cpu"]
    (warning,) = caplog.messages
    assert cause in warning
    with pytest.raises(MnerError, match=cause):
        devices.choose_device("cuda")


@pytest.mark.usefixtures("gpu")
def test_auto_is_silent_on_a_machine_with_no_gpu(monkeypatch, caplog, tmp_path):
    (tmp_path / "nvidia0").unlink()
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert devices.choose_device("auto").type == "cpu"
    assert not caplog.messages


def test_an_unknown_device_is_refused():
    with pytest.raises(MnerError, match="auto, cpu or cuda"):
        devices.choose_device("gpu")


@needs_gpu
def test_a_gpu_is_chosen_and_passes_its_check():
    assert devices.choose_device("auto").type == "cuda"


@needs_gpu
@pytest.mark.parametrize("name", probes(torch.device("cpu"), torch.float32))
def test_ops_queue_on_the_callers_stream_and_never_wait(name):
    """Indices are copied behind a long sleep, so a kernel on another stream would miss them."""
    probe, stream = probes(torch.device("cuda"), torch.float32)[name], torch.cuda.Stream()
    expected = probe()
    with torch.cuda.stream(stream):
        for _ in range(3):  # the first rounds fill the allocators, which may wait
            torch.cuda.synchronize()
            torch.cuda._sleep(2 * 10**8)
            actual = probe()
        assert not stream.query()
    stream.synchronize()
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)
