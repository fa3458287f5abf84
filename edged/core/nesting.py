"""How one kernel calls another.

numba would wrap, optimise and emit each callee as a program of its own, and then again within each of its callers. Here
a callee is only translated, and is optimised as part of the kernel that Python calls. A first start then takes
a quarter less time to compile, and a sixth less memory.
"""

import functools
import inspect
from typing import Any

from numba import typeof
from numba.core import codegen, compiler
from numba.core.registry import CPUDispatcher
from numba.extending import intrinsic

_SMALL_BYTES = 20_000
"""Bitcode size up to which a callee may be inlined in a loop, and so is optimised first to drop reference counts."""


class Kernel(CPUDispatcher):
    @functools.cached_property
    def _numba_type_(self) -> Any:
        """The type by which other kernels call this one."""
        parameters = inspect.signature(self.py_func)

        def definition(_: Any, *given: Any, **named: Any) -> Any:
            passed = parameters.bind(*given, **named).arguments
            kinds = (passed.get(name) or typeof(each.default) for name, each in parameters.parameters.items())
            callee = _translated(self, tuple(kinds))

            def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
                context.add_linking_libs([callee.library])
                return context.call_internal(builder, callee.fndesc, signature, arguments)

            return callee.signature, generate

        context = inspect.Parameter("_", inspect.Parameter.POSITIONAL_ONLY)
        definition.__name__ = self.py_func.__name__
        definition.__signature__ = inspect.Signature([context, *parameters.parameters.values()])  # type: ignore[attr-defined]
        self._call = intrinsic(definition)
        self.typingctx.refresh()
        return self.typingctx.resolve_value_type(self._call)


@functools.cache
def _translated(kernel: Any, kinds: tuple[Any, ...]) -> Any:
    flags: Any = compiler.Flags()
    kernel.targetdescr.options.parse_as_flags(flags, kernel.targetoptions)
    flags.no_compile = flags.no_cpython_wrapper = True
    function, library = kernel.py_func, _Unfinished(kernel.targetctx.codegen(), kernel.py_func.__qualname__)
    return compiler.compile_extra(kernel.typingctx, kernel.targetctx, function, kinds, None, flags, {}, library)


class _Unfinished(codegen.JITCodeLibrary):
    """A library that can be linked into another, and never run by itself."""

    def _optimize_final_module(self) -> None:
        if len(self._final_module.as_bitcode()) <= _SMALL_BYTES:
            super()._optimize_final_module()

    def _finalize_final_module(self) -> None:
        self._finalized = True
