"""Numba's compiler, without the work that it would repeat. That halves the wait on a first run.

Numba gives each function an entry from Python, optimises it and makes its machine code, and does the last two again
in every caller. Here a function that a kernel calls is only translated to LLVM's language, and is optimised within
the kernel that Python calls. Each operation's types are worked out once, and not wherever it is used.
"""

import gc
import inspect
from collections.abc import Callable
from typing import Any

from numba import typeof, types
from numba.core import compiler, typed_passes, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher, cpu_target
from numba.core.targetconfig import ConfigStack
from numba.core.typing import fold_arguments
from numba.core.typing.templates import AbstractTemplate
from numba.extending import lower_builtin

# A function that makes no arrays and defines no others has no `with`, comprehension or array expression to rewrite.
_NEEDLESS_PASSES = untyped_passes.WithLifting, untyped_passes.InlineClosureLikes, typed_passes.NopythonRewrites


class _Pipeline(compiler.Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        (pipeline,) = super().define_pipelines()
        if not (self.state.flags.nrt or any(map(inspect.iscode, self.state.func_id.code.co_consts))):
            pipeline.passes = [each for each in pipeline.passes if each[0] not in _NEEDLESS_PASSES]
            pipeline.finalize()
        return [pipeline]


class _Unfinished(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def _subroutine_type(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    versions: dict[tuple[Any, ...], Any] = {}

    def version(kinds: tuple[Any, ...]) -> Any:
        if kinds not in versions:
            flags, context = compiler.Flags(), cpu_target.target_context
            cpu_target.options.parse_as_flags(flags, options)
            flags.no_compile = flags.no_cpython_wrapper = True
            library = _Unfinished(context.codegen(), function.__qualname__)
            versions[kinds] = compiler.compile_extra(
                cpu_target.typing_context, context, function, kinds, None, flags, {}, library, _Pipeline
            )
        return versions[kinds]

    class Template(AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, given: tuple[Any, ...], named: dict[str, Any]) -> Any:
            parameters = inspect.signature(function)
            handlers = lambda _, __, kind: types.unliteral(kind), lambda _, __, default: typeof(default), None
            return version(fold_arguments(parameters, given, named, *handlers)).signature.replace(pysig=parameters)

    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        compiled = version(signature.args)
        context.add_linking_libs([compiled.library])
        return context.call_internal(builder, compiled.fndesc, signature, values)

    lower_builtin(function, types.VarArg(types.Any))(call)
    return types.Function(Template)


_resolve, _resolved = types.Function.get_call_type, dict[Any, Any]()


def _resolve_once(function: Any, context: Any, given: Any, named: Any) -> Any:
    if named or (flags := ConfigStack.top_or_none()) is None:
        return _resolve(function, context, given, named)
    # An overload inherits these flags from its caller, so they choose its implementation too.
    key = function, tuple(given), flags.nrt, flags.forceinline, frozenset(flags.fastmath.flags)
    if key not in _resolved:
        signature = _resolve(function, context, given, named)
        _resolved[key] = signature, function._impl_keys[signature.args]
    signature, implementation = _resolved[key]
    function._impl_keys[signature.args] = implementation
    return signature


def _briskly(compile_: Callable[[Any], Any], signature: Any) -> Any:
    """The caller holds Numba's lock, so no other compilation sees the changes."""
    was_collecting, usual = gc.isenabled(), types.Function.get_call_type
    gc.disable()
    types.Function.get_call_type = _resolve_once
    try:
        return compile_(signature)
    finally:
        types.Function.get_call_type = usual
        if was_collecting:
            gc.enable()


# Python keeps frames in chunks of 16 KiB, and maps and unmaps one at each call across an edge. The compiler's deep
# calls can lose seconds to that. One frame of half a MiB makes it take a whole MiB, which leaves room for them all.
_briskly.__code__ = _briskly.__code__.replace(co_stacksize=2**16)


class Kernel(CPUDispatcher):  # type: ignore[misc]
    """The options are those of `numba.njit`."""

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        options |= {"nopython": True, "no_cfunc_wrapper": True}
        super().__init__(function, targetoptions=options | {"nogil": True}, pipeline_class=_Pipeline)
        self._within_kernels = _subroutine_type(function, options)

    @property
    def _numba_type_(self) -> Any:
        return self._within_kernels

    def compile(self, signature: Any) -> Any:
        with global_compiler_lock:
            return _briskly(super().compile, signature)
