"""For each finding of one GPU, but for servers, a loop with that fault and the same loop after the advice."""

from __future__ import annotations

import gc
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch
import torch.nn.functional as F
from torch.utils.checkpoint import checkpoint

Step = Callable[[int], object]  # takes the step's number, which is negative in the warm-up
Loop = Callable[[str, bool], Iterator[Step]]  # takes the device, and whether the fault is fixed


@dataclass(frozen=True)
class Case:
    code: str
    loop: Callable[[str, bool], AbstractContextManager[Step]]
    needs_gpu: bool = True
    on_cpu: bool = False  # even where there is a GPU
    cold: bool = False  # the fault is that the first step is recorded
    profiler: dict[str, Any] = field(default_factory=dict)
    steps: int = 12
    scale: str = ""  # the change, if it is no finding's advice


def registrar(cases: dict[str, Case]) -> Callable[..., Callable[[Loop], None]]:
    """Returns a decorator that adds a loop to cases."""

    def case(code: str = "", **settings: Any) -> Callable[[Loop], None]:
        def register(loop: Loop) -> None:
            cases[loop.__name__] = Case(code or loop.__name__, contextmanager(loop), **settings)

        return register

    return case


CASES: dict[str, Case] = {}
case = registrar(CASES)


def tensor(device: str, *shape: int, dtype: torch.dtype = torch.bfloat16) -> torch.Tensor:
    """Returns random numbers. A CPU gets far fewer, as it only tests this script."""
    if device == "cpu":
        return torch.randn([max(1, size // 32) for size in shape])
    return torch.randn(shape, device=device, dtype=dtype)


def products(device: str, count: int) -> Callable[[], torch.Tensor]:
    """Returns healthy work for the fault to lie beside: `count` large matrix products."""
    x = tensor(device, 4096, 4096)

    def run() -> torch.Tensor:
        for _ in range(count):
            y = x @ x
        return y[0, 0]

    return run


@case(needs_gpu=False)
def compilation(device: str, fixed: bool) -> Iterator[Step]:
    # Inductor's cache on disk would make the second run of this loop unlike the first.
    torch.compiler.reset()
    compiled = torch.compile(lambda x: x.sin().sum(), dynamic=fixed, backend="aot_eager")
    work = products(device, 40)
    yield lambda n: (work(), compiled(torch.ones(64 + max(0, n) // 4, device=device)).item())


@case(needs_gpu=False)
def graph_breaks(device: str, fixed: bool) -> Iterator[Step]:
    torch.compiler.reset()
    split = (lambda: None) if fixed else torch._dynamo.graph_break

    def model(x: torch.Tensor) -> torch.Tensor:
        x = x @ x
        split()
        x = x @ x
        split()
        x = x @ x
        split()
        return x @ x

    compiled = torch.compile(model, backend="aot_eager" if device == "cpu" else "inductor")
    x = tensor(device, 128, 128) / 128
    yield lambda _: [compiled(x) for _ in range(30)]


@case(needs_gpu=False, profiler={"with_stack": True})
def garbage_collection(device: str, fixed: bool) -> Iterator[Step]:
    work = products(device, 40)
    if fixed:
        gc.freeze()

    def step(number: int) -> None:
        if number % 4 == 1:
            gc.collect()
        work().item()

    yield step
    gc.unfreeze()


class SlowSamples(torch.utils.data.Dataset):  # type: ignore[misc]
    def __len__(self) -> int:
        return 1000

    def __getitem__(self, index: int) -> torch.Tensor:
        time.sleep(0.02)
        return torch.ones(16)


@case(needs_gpu=False)
def dataloader(device: str, fixed: bool) -> Iterator[Step]:
    batches = iter(torch.utils.data.DataLoader(SlowSamples(), num_workers=6 if fixed else 0))
    work = products(device, 40)
    yield lambda _: (next(batches).to(device), work().item())


@case(cold=True)
def startup(device: str, fixed: bool) -> Iterator[Step]:
    x, images, kernel = (
        tensor(device, 1024, 1024),
        tensor(device, 32, 64, 64, 64),
        tensor(device, 64, 64, 3, 3),
    )
    yield lambda _: (F.conv2d(images, kernel), F.gelu(x @ x).softmax(-1).sum().item())


@case()
def allocator_churn(device: str, fixed: bool) -> Iterator[Step]:
    work = products(device, 40)

    def step(_: int) -> None:
        activations = [torch.empty(1 << 26, dtype=torch.uint8, device=device) for _ in range(16)]
        work()
        del activations
        if not fixed:
            torch.cuda.empty_cache()

    yield step


@case()
def outlier_step(device: str, fixed: bool) -> Iterator[Step]:
    work = products(device, 40)

    def step(number: int) -> None:
        if number == 5 and not fixed:
            time.sleep(0.1)
        work().item()

    yield step


@case()
def pageable_copy(device: str, fixed: bool) -> Iterator[Step]:
    batch = torch.ones(1 << 27, dtype=torch.uint8, pin_memory=fixed and device != "cpu")
    work = products(device, 40)
    yield lambda _: (batch.to(device, non_blocking=fixed), work())


@case()
def unfused_optimizer(device: str, fixed: bool) -> Iterator[Step]:
    weights = [torch.nn.Parameter(tensor(device, 1024, 1024, dtype=torch.float32)) for _ in range(150)]
    for weight in weights:
        weight.grad = torch.ones_like(weight)
    optimizer = torch.optim.AdamW(weights, fused=True) if fixed else torch.optim.AdamW(weights, foreach=False)
    work = products(device, 40)
    yield lambda _: (work(), optimizer.step())


@case()
def blocking_sync(device: str, fixed: bool) -> Iterator[Step]:
    work = products(device, 20)

    def step(_: int) -> None:
        for _ in range(3):
            loss = work()
            if not fixed:
                loss.item()
            time.sleep(0.002)  # host work that a full queue hides

    yield step


@case()
def host_bound(device: str, fixed: bool) -> Iterator[Step]:
    x = tensor(device, 256, 256)

    def step(_: int) -> None:
        for _ in range(500):
            torch.mm(x, x)

    if not fixed or device == "cpu":
        yield step
        return
    step(0)  # cuBLAS cannot start up in a capture
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step(0)
    yield lambda _: graph.replay()


@case(needs_gpu=False, on_cpu=True)
def host_code(device: str, fixed: bool) -> Iterator[Step]:
    work = products(device, 40)

    def step(_: int) -> None:
        work()
        if not fixed:
            time.sleep(0.06)
        work()

    yield step


@case("fp32_matmul", profiler={"record_shapes": True})
def fp32_to_tf32(device: str, fixed: bool) -> Iterator[Step]:
    torch.set_float32_matmul_precision("high" if fixed else "highest")
    x = tensor(device, 4096, 4096, dtype=torch.float32)
    yield lambda _: [x @ x for _ in range(6)]
    torch.set_float32_matmul_precision("highest")


@case("fp32_matmul", profiler={"record_shapes": True})
def fp32_to_bf16(device: str, fixed: bool) -> Iterator[Step]:
    x = tensor(device, 4096, 4096, dtype=torch.float32)
    with torch.autocast(device, torch.bfloat16, enabled=fixed):
        yield lambda _: [x @ x for _ in range(6)]


@case(profiler={"record_shapes": True})
def gemm_shape(device: str, fixed: bool) -> Iterator[Step]:
    x, vocabulary = tensor(device, 8192, 1024), tensor(device, 50304 if fixed else 50257, 1024)
    yield lambda _: [F.linear(x, vocabulary) for _ in range(3)]


@case()
def fusible_kernels(device: str, fixed: bool) -> Iterator[Step]:
    x, weight = tensor(device, 4096, 4096), tensor(device, 4096, 4096)
    scale = tensor(device, 4096)

    def norm(y: torch.Tensor) -> torch.Tensor:
        if fixed:
            return F.rms_norm(y, scale.shape, scale, 1e-6)
        return y * torch.rsqrt(y.pow(2).mean(-1, keepdim=True) + 1e-6) * scale

    yield lambda _: [norm(x @ weight) for _ in range(24)]


@case(needs_gpu=False)
def recompute(device: str, fixed: bool) -> Iterator[Step]:
    x, weight = (
        tensor(device, 4096, 4096).requires_grad_(),
        (tensor(device, 4096, 4096) / 64).requires_grad_(),
    )

    def block(y: torch.Tensor) -> torch.Tensor:
        return F.gelu(F.gelu(y @ weight) @ weight)

    def step(_: int) -> None:
        y = x
        for _ in range(6):
            y = block(y) if fixed else checkpoint(block, y, use_reentrant=False)
        y.sum().backward()

    yield step


@case(profiler={"record_shapes": True})
def far_from_roof(device: str, fixed: bool) -> Iterator[Step]:
    # A softmax along the first dimension reads with a large stride.
    scores, work = tensor(device, 16384, 8192), products(device, 10)
    yield lambda _: (work(), [scores.softmax(-1 if fixed else 0) for _ in range(4)])


@case()
def unquantised_matmul(device: str, fixed: bool) -> Iterator[Step]:
    x, weight = tensor(device, 4096, 4096), tensor(device, 4096, 4096)
    narrow_x, narrow_weight = x.to(torch.float8_e4m3fn), weight.to(torch.float8_e4m3fn)
    one = torch.ones((), device=device)

    def product(narrow: bool) -> torch.Tensor:
        if narrow and device != "cpu":  # needs Ada or later
            return torch._scaled_mm(narrow_x, narrow_weight.t(), one, one, out_dtype=torch.bfloat16)
        return F.linear(x, weight)

    yield lambda _: [product(fixed or layer >= 8) for layer in range(48)]


@case(needs_gpu=False, profiler={"profile_memory": True})
def memory_growth(device: str, fixed: bool) -> Iterator[Step]:
    work, kept = products(device, 40), []

    def step(_: int) -> None:
        work().item()
        kept.append(torch.ones(1 << 20, device=device))
        if fixed:
            kept.clear()

    yield step
