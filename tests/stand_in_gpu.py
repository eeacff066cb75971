"""A stand-in for a CUDA device, on which tests find a mix of devices without a GPU. The fixture `gpu` turns it on.

Its tensors are the CPU's, with a mark on their storage. A `TorchFunctionMode` sees every call into torch: it reports
the marked tensors' device as cuda:0, refuses what CUDA refuses, marks the results, and counts copies and syncs. So the
code under test takes its real branches for "cuda", and computes the numbers that it would on the CPU.

It is a mode, because a PrivateUse1 backend could not be unregistered after a test, and a wrapper subclass cannot claim
"cuda" in a CPU build. It sees only its own thread, and says nothing of a GPU's speed, memory or rounding.
"""

import sys
from collections import Counter
from contextlib import contextmanager

import numpy as np
import pytest
import torch
import torch._dynamo  # Optimizers import it, and it must not find a GPU while it loads.
from torch import Tensor
from torch.overrides import TorchFunctionMode

CPU = torch.device("cpu")
GPU = torch.device("cuda", 0)
NAME = "Stand-in GPU"

# Torch's functions, by name, in the groups that CUDA treats alike.
MOVES = {"to", "cuda", "cpu", "type_as"}
TAKES_HOST_DATA = {"tensor", "as_tensor", "asarray", "new_tensor"}
READS_VALUES = {"item", "tolist", "equal", "allclose", "is_nonzero", "__contains__", "__format__", "__repr__"}
READS_VALUES |= {"__bool__", "__float__", "__index__", "__int__"}
SHAPE_DEPENDS_ON_VALUES = {"argwhere", "bincount", "masked_select", "nonzero", "unique", "unique_consecutive"}
ALLOWS_A_MIX = {"_has_compatible_shallow_copy_type", "data", "expand_as", "reshape_as", "view_as"}
NEEDS_HOST_SIZES = {"_pack_padded_sequence", "_pad_packed_sequence"}
REFUSES_CPU_SCALARS = {"cat", "concat", "grad", "stack"}
PRODUCTS = {"__matmul__", "addmm", "baddbmm", "bmm", "dot", "linear", "matmul", "mm", "mv"}
RECURRENT = {"gru", "lstm", "rnn_relu", "rnn_tanh"}
RANDOM = ("rand", "bernoulli", "dropout", "exponential_", "multinomial", "normal", "uniform_")  # Names' beginnings.


class Generator(torch.Generator):
    """Takes the place of `torch.Generator`, which a CPU build refuses to make for CUDA."""

    def __new__(cls, device="cpu"):
        return super().__new__(cls)

    def __init__(self, device="cpu"):
        self.is_on_gpu = _names_gpu(device)


class StandInGpu(TorchFunctionMode):
    """Applies CUDA's rules to every call into torch.

    Attributes:
        transfers: How often the host had to deal with the GPU, by (kind, "file:line"). The kinds are "to gpu" and
            "to host", which are copies, and "sync", which waits for a value. Clear it to begin a count.
        calls: How many calls computed on the GPU.
        is_broken: Makes every kernel fail, as on a GPU that is too old for the installed torch. Allocating still works.
    """

    def __init__(self):
        super().__init__()
        self.transfers = Counter()
        self.calls = 0
        self.is_broken = False
        self.generator = torch.Generator()

    def count(self, kind):
        """How many transfers of one kind there have been."""
        return sum(count for (each_kind, _), count in self.transfers.items() if each_kind == kind)

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        name = _name_of(function)
        if name in MOVES:
            return self._move(name, *args, **kwargs)
        tensors = list(_tensors_in((args, tuple(kwargs.values()))))
        on_cpu = [tensor for tensor in tensors if not is_on_gpu(tensor)]
        reads_gpu = len(on_cpu) < len(tensors)
        device = kwargs.get("device")
        if name in TAKES_HOST_DATA:
            return self._from_data(function, name, args, kwargs)
        if name in ("device", "_parse_to") and not tensors:
            return function(*args, **kwargs)
        if not reads_gpu and not _names_gpu(device):
            _check_generator(kwargs, on_gpu=False)
            return args[0] if name == "pin_memory" else function(*args, **kwargs)

        if name in ("device", "is_cuda", "is_cpu", "get_device"):
            return {"device": GPU, "is_cuda": True, "is_cpu": False, "get_device": 0}[name]
        if name in ("numpy", "__array__"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy. Use Tensor.cpu() first.")
        if device is not None:  # A factory, such as `zeros` or `zeros_like`, which reads no other tensor's values.
            kwargs = kwargs | {"device": CPU}
            if not _names_gpu(device):
                return function(*args, **kwargs)
        else:
            self._check_inputs(name, args, kwargs, tensors, on_cpu)
        return self._compute(function, name, args, kwargs, on_cpu)

    def _move(self, name, tensor, *args, **kwargs):
        copy = kwargs.pop("copy", False)
        if name in ("cuda", "cpu"):
            device, dtype = name, None
            if args:
                _names_gpu(args[0])
        else:
            device, dtype, *_ = torch._C._nn._parse_to(*args, **kwargs)
            if args and isinstance(args[0], Tensor):
                device = GPU if is_on_gpu(args[0]) else CPU
        to_gpu = is_on_gpu(tensor) if device is None else _names_gpu(device)
        changes_device = to_gpu != is_on_gpu(tensor)
        if changes_device:
            self._record("to gpu" if to_gpu else "to host")
        moved = tensor.to(dtype=dtype, copy=copy or changes_device)
        return _marked(moved) if to_gpu else moved

    def _from_data(self, function, name, args, kwargs):
        data = args[-1] if args else kwargs["data"]
        data_is_on_gpu = isinstance(data, Tensor) and is_on_gpu(data)
        if kwargs.get("device") is not None:
            to_gpu = _names_gpu(kwargs["device"])
        else:
            to_gpu = is_on_gpu(args[0]) if name == "new_tensor" else data_is_on_gpu
        if not isinstance(data, Tensor):
            for _ in filter(is_on_gpu, _tensors_in(data)):
                self._record("sync")
        result = function(*args, **kwargs | {"device": CPU})
        if to_gpu != data_is_on_gpu:
            self._record("to gpu" if to_gpu else "to host")
            result = result.clone() if name in ("as_tensor", "asarray") else result  # These may share the data.
        return _marked(result) if to_gpu else result

    def _check_inputs(self, name, args, kwargs, tensors, on_cpu):
        if name in ("__getitem__", "__setitem__"):
            self._check_indexing(name, *args)
        elif name == "copy_":
            if on_cpu:
                self._record("to gpu" if is_on_gpu(args[0]) else "to host")
        elif on_cpu and name not in ALLOWS_A_MIX | NEEDS_HOST_SIZES | RECURRENT:
            # A CPU tensor without axes counts as a number, unless it is written to.
            is_in_place = name.startswith("__i") or (name.endswith("_") and not name.endswith("__"))
            written = kwargs.get("out", args[0] if is_in_place else None)
            if name in REFUSES_CPU_SCALARS or any(tensor.ndim or tensor is written for tensor in on_cpu):
                raise _mix_error(name)
        if name in RECURRENT and any(tensor.is_floating_point() for tensor in on_cpu):
            raise _mix_error(name)
        if name in NEEDS_HOST_SIZES and is_on_gpu(args[1]):
            raise RuntimeError("'lengths' argument should be a 1D CPU int64 tensor")
        if name in PRODUCTS and not (tensors[0].is_floating_point() or tensors[0].is_complex()):
            raise RuntimeError(f"{name} is not implemented on CUDA for {tensors[0].dtype}")
        finds_rows = name == "where" and len(args) == 1
        repeats_by_values = name == "repeat_interleave" and len(tensors) > 1 and "output_size" not in kwargs
        if name in READS_VALUES or name in SHAPE_DEPENDS_ON_VALUES or finds_rows or repeats_by_values:
            self._record("sync")

    def _check_indexing(self, name, tensor, index, value=None):
        parts = index if isinstance(index, tuple) else (index,)
        arrays = [part for part in parts if isinstance(part, list | np.ndarray | Tensor) and np.ndim(part)]
        for part in parts:
            part_is_on_gpu = isinstance(part, Tensor) and is_on_gpu(part)
            if part_is_on_gpu and part.ndim and not is_on_gpu(tensor):
                raise RuntimeError("indices should be either on cpu or on the same device as the indexed tensor (cpu)")
            sets_a_constant = name == "__setitem__" and np.ndim(value) == 0  # That is done by `masked_fill_`.
            if part_is_on_gpu and (part.ndim == 0 or (part.dtype == torch.bool and not sets_a_constant)):
                self._record("sync")
        for array in arrays:
            if is_on_gpu(tensor) and not (isinstance(array, Tensor) and is_on_gpu(array)):
                self._record("to gpu")
        if isinstance(value, Tensor) and is_on_gpu(value) != is_on_gpu(tensor):
            if arrays and value.ndim:
                raise _mix_error("index_put_")
            self._record("to gpu" if is_on_gpu(tensor) else "to host")

    def _compute(self, function, name, args, kwargs, on_cpu):
        if self.is_broken and not name.startswith(("empty", "new_empty")):
            raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nMore advice.")
        _check_generator(kwargs, on_gpu=True)
        self.calls += 1
        if name.startswith(RANDOM) and kwargs.get("generator") is None:
            with self._own_random_numbers():
                result = function(*args, **kwargs)
        else:
            result = function(*args, **kwargs)

        if name == "__getitem__" and not is_on_gpu(args[0]):
            return result
        outputs = list(_tensors_in(result))
        if name == "_pack_padded_sequence" or name == "_pad_packed_sequence":
            outputs = outputs[:1]  # The sizes stay on the host.
        cpu_storages = [tensor.untyped_storage() for tensor in on_cpu]
        for output in outputs:
            if not any(output.untyped_storage() is storage for storage in cpu_storages):
                _marked(output)
        if name in RECURRENT and outputs[0].requires_grad and not _is_training(args):
            outputs[0].register_hook(_refuse_backward_in_eval_mode)
        return result

    @contextmanager
    def _own_random_numbers(self):
        """A GPU has a default generator of its own, which seeding the CPU's leaves as it is."""
        with torch.random.fork_rng(devices=[]):
            torch.set_rng_state(self.generator.get_state())
            yield
            self.generator.set_state(torch.get_rng_state())

    def _record(self, kind):
        frame = sys._getframe()
        while frame.f_globals["__name__"].split(".")[0] in (__name__, "torch"):
            frame = frame.f_back
        self.transfers[kind, f"{frame.f_code.co_filename}:{frame.f_lineno}"] += 1


@contextmanager
def stand_in_gpu():
    """Within the block, torch has one CUDA device. Yields its `StandInGpu`."""
    gpu = StandInGpu()
    group_tensors = torch._C._group_tensors_by_device_and_dtype

    def group_by_reported_device(tensor_lists, with_indices):
        """Optimizers and gradient clipping move tensors to the device that this names."""
        groups = group_tensors(tensor_lists, with_indices)
        return {(group[0][0][0].device, dtype): group for (_, dtype), group in groups.items()}

    cuda_functions = {
        "is_available": lambda: True,
        "is_initialized": lambda: True,
        "device_count": lambda: 1,
        "current_device": lambda: 0,
        "get_device_name": lambda device=None: NAME,
        "synchronize": lambda device=None: gpu._record("sync"),
        "manual_seed": gpu.generator.manual_seed,
        "manual_seed_all": gpu.generator.manual_seed,
        "get_rng_state": lambda device=None: gpu.generator.get_state(),
        "set_rng_state": lambda state, device=None: gpu.generator.set_state(state),
    }
    with pytest.MonkeyPatch.context() as patch, gpu:
        for name, function in cuda_functions.items():
            patch.setattr(torch.cuda, name, function)
        patch.setattr(torch, "Generator", Generator)
        patch.setattr(torch._C, "_group_tensors_by_device_and_dtype", group_by_reported_device)
        patch.setattr(torch.backends.cudnn, "is_acceptable", lambda tensor: False)
        yield gpu


def is_on_gpu(tensor):
    """The mark is on the storage, so views, `data` and a `Parameter` made of the tensor share it."""
    with torch._C.DisableTorchFunction():
        return hasattr(tensor.untyped_storage(), "is_on_stand_in_gpu")


def _marked(tensor):
    tensor.untyped_storage().is_on_stand_in_gpu = True
    return tensor


def _names_gpu(device):
    if device is None:
        return False
    device = torch.device("cuda", device) if isinstance(device, int) else torch.device(device)
    if device.type == "cuda" and device.index:
        raise RuntimeError("CUDA error: invalid device ordinal")
    return device.type == "cuda"


def _name_of(function):
    """An attribute, such as `tensor.device`, arrives as its descriptor's `__get__` or `__set__`."""
    name = function.__name__
    return getattr(function.__self__, "__name__", name) if name in ("__get__", "__set__") else name


def _tensors_in(value):
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for part in value:
            yield from _tensors_in(part)


def _check_generator(kwargs, *, on_gpu):
    generator = kwargs.get("generator")
    if generator is not None and getattr(generator, "is_on_gpu", False) != on_gpu:
        expected, found = ("cuda", "cpu") if on_gpu else ("cpu", "cuda")
        raise RuntimeError(f"Expected a '{expected}' device type for generator but found '{found}'")


def _is_training(recurrent_args):
    """In `torch.lstm` and its like, `train` is the second of the flags, after `has_biases`."""
    return [argument for argument in recurrent_args if isinstance(argument, bool)][1]


def _refuse_backward_in_eval_mode(gradient):
    raise RuntimeError("cudnn RNN backward can only be called in training mode")


def _mix_error(name):
    return RuntimeError(f"Expected all tensors to be on the same device, but {name} found cuda:0 and cpu")
