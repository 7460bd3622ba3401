# SPDX-License-Identifier: MIT
"""PyTorch as people use it. Each check prints a result to compare."""

import os
import sys
from typing import Any, Callable

os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"

import torch  # type: ignore[import]  # noqa: E402

nn = torch.nn


def train(model: Any, loss_of: Callable[[], Any]) -> list[float]:
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4)
    losses = []
    for _ in range(4):
        optimizer.zero_grad()
        loss = loss_of()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


def perceptron() -> tuple[Any, Any]:
    model = nn.Sequential(nn.Linear(256, 512), nn.GELU(), nn.LayerNorm(512),
                          nn.Linear(512, 8))
    return model.cuda(), torch.randn(64, 256).cuda()


def products() -> object:
    """cuBLAS has other kernels for these, which must write every element."""
    sums = []
    for kind in torch.bfloat16, torch.half:
        for rows, columns, depth in (8192, 2304, 768), (768, 768, 8192):
            result = torch.full((rows, columns), torch.nan, dtype=kind).cuda()
            torch.mm(torch.randn(rows, depth).to("cuda", kind),
                     torch.randn(columns, depth).to("cuda", kind).t(),
                     out=result)
            sums.append(result.double().sum().item())
    return sums


def gpt2() -> object:
    import transformers  # type: ignore[import]
    with torch.device("cuda"):
        model = transformers.GPT2LMHeadModel(transformers.GPT2Config())
        words = torch.randint(50257, (4, 256))
    return train(model, lambda: model(words, labels=words).loss)


def resnet() -> object:
    import torchvision  # type: ignore[import]
    model = torchvision.models.resnet18().cuda()
    pictures = torch.randn(16, 3, 224, 224).cuda()
    return train(model, lambda: model(pictures).square().mean())


def compiled() -> object:
    model, data = perceptron()
    fast = torch.compile(model, mode="reduce-overhead")
    return [f"{loss:.4f}"
            for loss in train(model, lambda: fast(data).square().mean())]


def graphs() -> object:
    model, data = perceptron()
    graphed = torch.cuda.make_graphed_callables(model, (data,))
    return train(model, lambda: graphed(data).square().mean())


def allocator() -> object:
    """For each setting of PYTORCH_CUDA_ALLOC_CONF."""
    sums = []
    for size in range(1, 200, 7):
        sums.append(torch.ones(size << 20, device="cuda").sum().item())
        if size % 3 == 0:
            torch.cuda.empty_cache()
    return sum(sums), graphs()


def loader() -> object:
    model, _ = perceptron()
    batches = torch.utils.data.DataLoader(torch.randn(512, 256), 32,
                                          num_workers=2, pin_memory=True)
    return sum(model(batch.cuda(non_blocking=True)).sum().item()
               for batch in batches)


def add_one(rank: int, tensor: Any) -> None:
    tensor[rank] += rank + 1
    torch.cuda.synchronize()


def shared() -> object:
    tensor = torch.zeros(2, 1024, device="cuda")
    torch.cuda.synchronize()
    torch.multiprocessing.spawn(add_one, (tensor,), nprocs=2)
    return tensor.sum().item()


def distributed() -> object:
    """Under torchrun."""
    torch.distributed.init_process_group("nccl")
    model, data = perceptron()
    parallel = nn.parallel.DistributedDataParallel(model, [0])
    losses = train(model, lambda: parallel(data).square().mean())
    torch.distributed.destroy_process_group()
    return losses


def main() -> None:
    torch.use_deterministic_algorithms(True, warn_only=True)
    for name in sys.argv[1:]:
        torch.manual_seed(1)
        print("ok", name, globals()[name](), flush=True)


if __name__ == "__main__":
    main()
