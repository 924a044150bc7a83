"""A GPU in name only. It computes on the CPU, and refuses what a real one would."""

from contextlib import contextmanager
from types import SimpleNamespace

import pytest
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

CPU = torch.device("cpu")
MOVES = {"to", "cpu", "copy_"}
INDEXING = {"__getitem__", "__setitem__"}  # the index may be on the host
BOOKKEEPING = {"grad", "__set__", "_has_compatible_shallow_copy_type", "_parse_to", "_fused_adamw_"}
SHAPED_LIKE = {"view_as", "expand_as", "reshape_as"}
FROM_HOST = {"tensor", "new_tensor", "as_tensor"}


def away(x):
    """The mark is on the memory, so views and parameters inherit it."""
    return isinstance(x, Tensor) and getattr(x.untyped_storage(), "away", False)


class PretendGPU(TorchFunctionMode):
    def __init__(self, kind):
        super().__init__()
        self.device, self.uploads, self.products = torch.device(kind, 0), 0, 0

    def is_named(self, value):
        return isinstance(value, str | torch.device) and str(value).startswith(self.device.type)

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, kwargs or {}
        if name == "__get__" and away(args[0]):
            known = {"device": self.device, "is_cpu": False, "is_cuda": self.device.type == "cuda"}
            if (asked := function.__self__.__name__) in known:
                return known[asked]
        if name in BOOKKEEPING - {"grad"} or name in ("__get__", "device"):
            return function(*args, **kwargs)
        given = tree_leaves(args[:1] if name == "__deepcopy__" else (args, kwargs))
        if name == "__setitem__" and isinstance(args[1], slice):
            name = "copy_"
        there = self.destination(name, given, kwargs.get("device"))
        self.check(name, given, there)
        self.products += there and name == "linear"
        self.uploads += there and (name in FROM_HOST or (name in MOVES and not away(args[0])))
        if name in ("to", "cpu") and there != away(args[0]):
            args = args[0].clone(), *args[1:]
        if any(map(self.is_named, given)):
            args, kwargs = tree_map(lambda v: CPU if self.is_named(v) else v, (args, kwargs))
        out = function(*args, **kwargs)
        for x in tree_leaves(out) if there else ():
            if isinstance(x, Tensor):
                if x.dtype == torch.float64 and self.device.type == "mps":
                    raise TypeError("This device has no float64.")
                x.untyped_storage().away = True
        return out

    def destination(self, name, given, device):
        if device is not None:
            return self.is_named(device)
        if name == "to":
            places = [v for v in given[1:] if isinstance(v, str | torch.device | Tensor)]
            return any(away(v) or self.is_named(v) for v in places or given[:1])
        if name in {"copy_", *INDEXING, *SHAPED_LIKE}:
            return away(given[0])
        return name != "cpu" and any(map(away, given))

    def check(self, name, given, there):
        if name in ("numpy", "__array__") and there:
            raise TypeError("Copy the tensor to the CPU first.")
        if any(isinstance(v, torch.Generator) and self.is_named(v.device) != there for v in given):
            raise RuntimeError(f"{name} got a generator for another device.")
        tensors = [v for v in given if isinstance(v, Tensor) and (v.ndim or away(v))]
        if name in INDEXING and there:
            tensors = [v for v in tensors if v.is_floating_point()]
        if name not in MOVES | BOOKKEEPING | SHAPED_LIKE and len(set(map(away, tensors))) > 1:
            raise RuntimeError(f"{name} got tensors on two devices.")


class Generator(torch.Generator):
    device = CPU

    def __new__(cls, device=CPU):
        return super().__new__(cls)

    def __init__(self, device=CPU):
        self.device = torch.device(device)


@contextmanager
def pretend_gpu(kind="cuda"):
    with pytest.MonkeyPatch.context() as patch, PretendGPU(kind) as gpu:
        patch.setattr(torch, "Generator", Generator)
        patch.setattr(torch.cuda, "get_rng_state", lambda _: torch.get_rng_state())
        patch.setattr(torch.cuda, "set_rng_state", lambda state, _: torch.set_rng_state(state))
        patch.setattr(torch.accelerator, "current_accelerator", lambda **_: gpu.device)
        patch.setattr(
            torch.accelerator, "current_stream", lambda: SimpleNamespace(is_capturing=bool)
        )
        yield gpu
