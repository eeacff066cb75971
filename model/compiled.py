"""The decorator for every compiled function: numba's `njit`, with an on-disk cache that does not go stale.

numba throws a cached function away when its own file changes. But its machine code also holds the functions that it
calls, the constants that it reads and the layout of the named tuples that it takes, and these may come from other
files. `compiled` adds all of them to the key under which the machine code is kept.
"""

import hashlib
import inspect
import numbers
import pickle
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numpy as np
from numba import njit, types
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys
from numba.core.sigutils import normalize_signature
from numba.extending import is_jitted

from waimai.model.activity import activity

_CONSTANT_TYPES = (numbers.Number, str, bytes, tuple, np.generic, np.ndarray, np.dtype)

# Both are by module name. A file is read as it is imported: an edit made later is not in this process's machine code.
_source_of: dict[str, bytes] = {}
_functions_of: dict[str, list[Any]] = defaultdict(list)


def compiled(function: Callable[..., Any] | None = None, /, *, cache: bool = True, **options: Any) -> Any:
    """Compile a function with numba. Write `@compiled`, or `@compiled(fastmath=True)` to give options.

    One that allocates no array, and says so with `_nrt=False`, compiles faster.

    Whatever it calls in another file must be `compiled` or `inlined` too. A numba `overload` for a named tuple belongs
    in the file that defines the tuple, next to a compiled function.

    Args:
        function: The function to compile at its first call.
        cache: Whether to keep the machine code on disk. A function that only compiled code calls does not need to.
        **options: Passed to `numba.njit`.
    """
    if function is None:
        return partial(compiled, cache=cache, **options)
    options = {"pipeline_class": _Compiler, "no_cfunc_wrapper": True} | options
    dispatcher = njit(**options)(function)
    _source_of[function.__module__] = Path(inspect.getfile(function)).read_bytes()
    _functions_of[function.__module__].append(dispatcher)
    if cache:
        dispatcher._cache = _DependencyCache(function)  # Where `njit(cache=True)` puts its `FunctionCache`.
    return dispatcher


def inlined(function: Callable[..., Any], *, fastmath: bool = True) -> Any:
    """The decorator for a step of an inner loop. It is copied into its callers, and cannot allocate arrays.

    Called from Python it runs uncompiled, because the wrapper that would take Python's arguments is slow to compile.
    """
    options = {"fastmath": fastmath, "error_model": "numpy", "forceinline": True, "_nrt": False}
    dispatcher = compiled(function, cache=False, no_cpython_wrapper=True, pipeline_class=_StepCompiler, **options)
    if is_jitted(dispatcher):  # It is not under NUMBA_DISABLE_JIT.
        dispatcher.__class__ = _Step
    return dispatcher


def has_been_compiled(function: Any) -> bool:
    """Whether a `compiled` function has machine code for any types, in this process or on disk, or needs none."""
    return not is_jitted(function) or bool(function.signatures or function._cache.has_entries())


class _Step(CPUDispatcher):
    def __call__(self, *arguments: Any) -> Any:
        return self.py_func(*arguments)

    def add_overload(self, result: Any) -> None:
        self.overloads[tuple(result.signature.args)] = result  # There is no machine code for Python to call.


class _Compiler(Compiler):
    def compile_extra(self, function: Any) -> Any:
        with activity("Compiling, which is done only once"):
            return super().compile_extra(function)


class _StepCompiler(Compiler):
    """Takes a step only as far as LLVM's code, as its caller optimises and assembles a copy of it anyway."""

    def compile_extra(self, function: Any) -> Any:
        context = self.state.targetctx = self.state.targetctx.subtarget()
        context.get_executable = lambda *_: object()  # Callers find the step's code by this key.
        self.state.library = _StepLibrary(context.codegen(), function.__qualname__)
        return super().compile_extra(function)


class _StepLibrary(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _DependencyCache(FunctionCache):
    """numba's cache, in numba's folders, with a key that covers everything compiled into the function."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # numba would first import all that it knows how to compile. Finished code needs only the allocator.
        rtsys.initialize(target_context)
        try:
            with self._guard_against_spurious_io_errors():
                return self._load_overload(sig, target_context)
        except (OSError, EOFError, pickle.UnpicklingError):  # It is unreadable or cut short, so it is compiled anew.
            with suppress(OSError):
                self.flush()
            return None

    def has_entries(self) -> bool:
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            return bool(self._cache_file._load_index())
        return False

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError, EOFError, pickle.UnpicklingError):  # The next process then compiles it again.
            super().save_overload(sig, data)

    def _index_key(self, sig: Any, codegen: Any) -> tuple[Any, ...]:
        argument_types, _ = normalize_signature(sig)
        seen: set[int] = set()
        digest = hashlib.sha256()
        for part in _describe_function(self._py_func, seen):
            digest.update(part)
        for named_tuple in _named_tuples_in(argument_types):
            for part in _describe(named_tuple, seen):
                digest.update(part)
        # The signature goes in as text. Pickled, it would make the index unreadable once a class in it is renamed.
        return (*super()._index_key(str(sig), codegen), digest.hexdigest())


def _describe_function(function: Any, seen: set[int]) -> Iterator[bytes]:
    """The source of the function's file, and a description of each default and global that the function uses."""
    yield _source_of.get(function.__module__) or Path(inspect.getfile(function)).read_bytes()
    for default in function.__defaults__ or ():
        yield from _describe(default, seen)
    names = list(_names_in(function.__code__))
    for value in _values_named(names, function.__globals__, set()):
        yield from _describe(value, seen)


def _describe(value: Any, seen: set[int]) -> Iterator[bytes]:
    """Bytes that change whenever the machine code that numba makes of `value` could."""
    if isinstance(value, _CONSTANT_TYPES):
        yield pickle.dumps(value)
        return
    if id(value) in seen:
        return
    seen.add(id(value))
    if is_jitted(value):
        yield value.__name__.encode()
        yield from _describe_function(value.py_func, seen)
    elif isinstance(value, type):
        yield repr((value, getattr(value, "_fields", None), getattr(value, "__members__", None))).encode()
        # The class's file may overload its operators, as `Labels` does with indexing.
        for neighbour in _functions_of.get(value.__module__, ()):
            yield from _describe(neighbour, seen)


def _names_in(code: CodeType) -> Iterator[str]:
    """The names of the globals and attributes that the code uses, in its inner functions too."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _values_named(names: list[str], namespace: dict[str, Any], searched: set[str]) -> Iterator[Any]:
    """What `names` stand for in a namespace, and in the modules among them, as in `module.name`."""
    for name in names:
        value = namespace.get(name)
        if not isinstance(value, ModuleType):
            yield value
        elif value.__name__ not in searched and value is not np:  # What numpy holds depends on what has been imported.
            searched.add(value.__name__)
            yield from _values_named(names, vars(value), searched)


def _named_tuples_in(numba_types: Any) -> Iterator[type]:
    """The classes of the named tuples among numba's types, at any depth."""
    for numba_type in numba_types:
        if isinstance(numba_type, types.BaseNamedTuple):
            yield numba_type.instance_class
        if isinstance(numba_type, types.BaseTuple):
            yield from _named_tuples_in(numba_type.types)
