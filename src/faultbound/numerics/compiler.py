"""Numba's compiler, without the work that it would repeat. That takes a third off the wait on a first run.

Numba gives each function an entry from Python, optimises it and makes its machine code, and does the last two again
in every caller. Here a function that a kernel calls is only translated to LLVM's language, and is optimised within
the kernel that Python calls.
"""

import gc
import inspect
from collections.abc import Callable
from typing import Any

from numba import typeof, types
from numba.core import compiler
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher, cpu_target
from numba.core.typing import fold_arguments
from numba.core.typing.templates import AbstractTemplate
from numba.extending import lower_builtin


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
                cpu_target.typing_context, context, function, kinds, None, flags, {}, library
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


class Kernel(CPUDispatcher):  # type: ignore[misc]
    """The options are those of `numba.njit`."""

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        options |= {"nopython": True, "no_cfunc_wrapper": True}
        super().__init__(function, targetoptions=options | {"nogil": True})
        self._within_kernels = _subroutine_type(function, options)

    @property
    def _numba_type_(self) -> Any:
        return self._within_kernels

    def compile(self, signature: Any) -> Any:
        """The compiler makes millions of objects, which the garbage collector would walk again and again."""
        with global_compiler_lock:
            was_collecting = gc.isenabled()
            gc.disable()
            try:
                return super().compile(signature)
            finally:
                if was_collecting:
                    gc.enable()
