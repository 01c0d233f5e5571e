"""Public model architectures with random weights, each trained with one fault and without it.

The loops of gpu_cases are built to show one finding. These show what users' jobs look like.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch
import torch.nn.functional as F

from gpu_cases import Case, Step

Batch = dict[str, torch.Tensor]


@dataclass(frozen=True)
class Model:
    auto_class: str
    architecture: str
    batch: int
    config: dict[str, Any]
    tokens: int = 0  # in a sequence; none for images


def decoder(architecture: str, width: int, layers: int, batch: int, tokens: int, **more: Any) -> Model:
    config = {
        "hidden_size": width,
        "intermediate_size": width * 11 // 4,
        "num_hidden_layers": layers,
        "num_attention_heads": width // 128,
        "num_key_value_heads": 4,
        "vocab_size": 32000,
    }
    return Model("AutoModelForCausalLM", architecture, batch, config | more, tokens)


MODELS = {
    "gpt2": Model("AutoModelForCausalLM", "gpt2", 16, {"vocab_size": 50304}, 1024),
    "llama": decoder("llama", 2048, 8, 4, 2048),
    "resnet": Model("AutoModelForImageClassification", "resnet", 192, {}),
    "bert": Model("AutoModelForMaskedLM", "bert", 48, {"vocab_size": 30528}, 512),
    "qwen": decoder("qwen3", 1536, 10, 8, 1024),
    "convnext": Model("AutoModelForImageClassification", "convnext", 128, {}),
    "dino": Model("AutoModelForImageClassification", "dinov2", 96, {}),
}


@dataclass(frozen=True)
class Setup:
    """How a model is trained. The defaults follow common advice."""

    precision: str = "bf16"  # or tf32 or fp32
    optimizer: str = "fused"  # or foreach or loop
    checkpoint: bool = False
    pinned: bool = True
    workers: int | None = None  # of a DataLoader; without one, every batch is the same
    log_gradients: bool = False  # reads each gradient's norm on the host
    vocabulary: int = 0
    compile_norms: bool = False
    batch: int = 0
    graph: bool = False  # replays the whole step as a CUDA graph


class Photos(torch.utils.data.Dataset):  # type: ignore[misc]
    """Does the work of a typical augmentation."""

    def __len__(self) -> int:
        return 1 << 16

    def __getitem__(self, index: int) -> Batch:
        photo = torch.full((1, 3, 375, 500), index % 256, dtype=torch.uint8).float()
        photo = F.interpolate(photo, (224, 224), mode="bilinear", antialias=True)[0]
        return {"pixel_values": (photo.flip(-1) - 128) / 64, "labels": torch.tensor(index % 2)}


def build(model: Model, setup: Setup, device: str) -> Any:
    import transformers

    sizes = model.config | ({"vocab_size": setup.vocabulary} if setup.vocabulary else {})
    config = transformers.AutoConfig.for_model(model.architecture, **sizes)
    config.use_cache = False
    with torch.device(device):
        network = getattr(transformers, model.auto_class).from_config(config).train()
    if setup.checkpoint:
        network.gradient_checkpointing_enable({"use_reentrant": False})
    for module in network.modules():
        if setup.compile_norms and type(module).__name__.endswith("RMSNorm"):
            module.compile(dynamic=False)
    return network


def batches(model: Model, setup: Setup, device: str) -> Iterator[Batch]:
    size, pinned = setup.batch or model.batch, setup.pinned and device != "cpu"
    if setup.workers is not None:
        return iter(torch.utils.data.DataLoader(Photos(), size, num_workers=setup.workers, pin_memory=pinned))
    if model.tokens:
        tokens = torch.randint(30000, (size, model.tokens))
        batch = {"input_ids": tokens, "labels": tokens}
    else:
        batch = {"pixel_values": torch.randn(size, 3, 224, 224), "labels": torch.randint(2, (size,))}
    return itertools.repeat({key: value.pin_memory() if pinned else value for key, value in batch.items()})


def graphed(update: Callable[[Batch], None], batch: Batch) -> Callable[[Batch], None]:
    side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            update(batch)
    torch.cuda.current_stream().wait_stream(side)
    with torch.cuda.graph(graph):
        update(batch)

    def replay(new: Batch) -> None:
        for key, value in new.items():
            batch[key].copy_(value)
        graph.replay()

    return replay


@contextlib.contextmanager
def training(model: Model, before: Setup, after: Setup, device: str, fixed: bool) -> Iterator[Step]:
    setup = after if fixed else before
    torch.set_float32_matmul_precision("highest" if setup.precision == "fp32" else "high")
    network, source = build(model, setup, device), batches(model, setup, device)
    kind = {"foreach": False} if setup.optimizer == "loop" else {setup.optimizer: True}
    optimizer = torch.optim.AdamW(network.parameters(), 1e-5, capturable=setup.graph, **kind)

    def fetch() -> Batch:
        return {key: value.to(device, non_blocking=setup.pinned) for key, value in next(source).items()}

    def update(batch: Batch) -> None:
        with torch.autocast(device, torch.bfloat16, setup.precision == "bf16", cache_enabled=not setup.graph):
            loss = network(**batch).loss
        loss.backward()
        if setup.log_gradients:
            sum(weight.grad.norm().item() for weight in network.parameters() if weight.grad is not None)
        optimizer.step()
        optimizer.zero_grad()

    run = graphed(update, fetch()) if setup.graph else update
    yield lambda _: run(fetch())


HEALTHY = Setup()
# The finding's code, and the settings with the fault and after the advice.
FAULTS: dict[str, tuple[str, dict[str, Any], dict[str, Any]]] = {
    "tf32": ("fp32_matmul", {"precision": "fp32"}, {"precision": "tf32"}),
    "optimizer": ("unfused_optimizer", {"optimizer": "loop"}, {}),
    "recompute": ("recompute", {"checkpoint": True}, {}),
    "pageable": ("pageable_copy", {"pinned": False}, {}),
    "loader": ("dataloader", {"workers": 0}, {"workers": 12}),
    "sync": ("blocking_sync", {"log_gradients": True}, {}),
    "vocabulary": ("gemm_shape", {"vocabulary": 50257}, {"vocabulary": 50304}),
    "norms": ("fusible_kernels", {}, {"compile_norms": True}),
    "graph": ("host_bound", {"batch": 2}, {"batch": 2, "graph": True}),
}
# The first three models were in view when the remedies were set. Do not tune on the others.
PAIRS = {
    "gpt2": ["tf32", "vocabulary", "sync"],
    "llama": ["optimizer", "recompute", "norms"],
    "resnet": ["pageable", "loader", "graph"],
    "bert": ["tf32", "vocabulary", "optimizer", "recompute"],
    "qwen": ["tf32", "sync", "optimizer"],
    "convnext": ["pageable", "loader", "graph", "sync"],
    "dino": ["pageable", "recompute", "graph"],
}

CASES: dict[str, Case] = {}
for name, faults in PAIRS.items():
    for fault in faults:
        code, before, after = FAULTS[fault]
        loop = functools.partial(
            training, MODELS[name], replace(HEALTHY, **before), replace(HEALTHY, **after)
        )
        CASES[f"{name}_{fault}"] = Case(code, loop, profiler={"record_shapes": True}, steps=5)
