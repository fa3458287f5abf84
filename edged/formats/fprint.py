"""Prints from a USB reader, through libfprint 2.

It calls the library's public C interface, so a door needs one system package and no compiler. PyGObject has no wheels.
"""

import ctypes
import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from ctypes import POINTER, byref, c_char_p, c_double, c_int, c_size_t, c_uint, c_void_p
from typing import Any

from edged.api.errors import BusyError, NotFoundError, PoorQualityError, UnavailableError
from edged.api.wire import LEAST_DPI, MOST_DPI

LIBRARY = "libfprint-2.so.2"
SIGNAL_SECONDS = 0.25
"""The longest single wait for the reader. Python heeds a signal that comes just as a wait begins only when it ends."""
COOLING_MS = 10_000
_FEATURE_CAPTURE = 1
_ERROR_TOO_HOT = 257
"""The code of libfprint's error for an overheated reader, from fp-device.h."""


class _Error(ctypes.Structure):
    _fields_ = (("domain", c_uint), ("code", c_int), ("message", c_char_p))


class _Array(ctypes.Structure):
    _fields_ = (("items", POINTER(c_void_p)), ("length", c_uint))


_FAILURE = POINTER(POINTER(_Error))
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "fp_context_new": (c_void_p,),
    "fp_context_get_devices": (POINTER(_Array), c_void_p),
    "fp_device_get_name": (c_char_p, c_void_p),
    "fp_device_has_feature": (c_int, c_void_p, c_int),
    "fp_device_open_sync": (c_int, c_void_p, c_void_p, _FAILURE),
    "fp_device_close_sync": (c_int, c_void_p, c_void_p, _FAILURE),
    "fp_device_capture_sync": (c_void_p, c_void_p, c_int, c_void_p, _FAILURE),
    "fp_device_retry_quark": (c_uint,),
    "fp_device_error_quark": (c_uint,),
    "fp_image_get_data": (c_void_p, c_void_p, POINTER(c_size_t)),
    "fp_image_get_width": (c_uint, c_void_p),
    "fp_image_get_height": (c_uint, c_void_p),
    "fp_image_get_ppmm": (c_double, c_void_p),
    "g_cancellable_new": (c_void_p,),
    "g_cancellable_cancel": (None, c_void_p),
    "g_error_free": (None, POINTER(_Error)),
    "g_object_unref": (None, c_void_p),
}
"""Each function's result, and then its arguments."""


@functools.cache
def _library() -> ctypes.CDLL:
    try:
        library = ctypes.CDLL(LIBRARY)
        for name, (result, *arguments) in _SIGNATURES.items():
            function = getattr(library, name)
            function.restype, function.argtypes = result, arguments
    except (OSError, AttributeError):
        message = "Scanning needs libfprint 1.94 or later. On Debian or Ubuntu: sudo apt install libfprint-2-2"
        raise UnavailableError(message, reason="reader") from None
    return library


class UsbReader:
    """The first USB reader that gives images and has `name` in its own name."""

    def __init__(self, name: str = "") -> None:
        self._library = _library()
        self._wanted = name
        self._open()

    def reopen(self) -> None:
        """libfprint takes the reader for a cold one again."""
        self.close()
        self._open()

    def close(self) -> None:
        if self._context:
            self._library.g_cancellable_cancel(self._cancel)
            self._thread.submit(self._library.fp_device_close_sync, self._device, None, None)
            self._release()

    def _open(self) -> None:
        library = self._library
        self._context = library.fp_context_new()
        self._cancel = library.g_cancellable_new()
        # The library's calls block, and only a thread that is in Python hears Ctrl-C.
        self._thread = ThreadPoolExecutor(1, "edged-reader")
        try:
            self._device, self.name = self._choose(self._wanted)
            self._call(library.fp_device_open_sync, self._cancel)
        except BaseException:
            self._release()
            raise

    def capture(self) -> dict[str, Any]:
        """Waits for a finger, and returns the protocol's map for its print. PoorQualityError asks for another try."""
        library = self._library
        image = self._call(library.fp_device_capture_sync, True, self._cancel)
        try:
            length = c_size_t()
            pixels = library.fp_image_get_data(image, byref(length))
            size = {"width": library.fp_image_get_width(image), "height": library.fp_image_get_height(image)}
            dpi = 25.4 * library.fp_image_get_ppmm(image)  # most drivers leave it at 0
            stated = {"dpi": dpi} if LEAST_DPI <= dpi <= MOST_DPI else {}
            return {"data": ctypes.string_at(pixels, length.value), **size, **stated}
        finally:
            library.g_object_unref(image)

    def _choose(self, wanted: str) -> tuple[int, str]:
        library = self._library
        found = library.fp_context_get_devices(self._context).contents
        names = {device: library.fp_device_get_name(device).decode() for device in found.items[: found.length]}
        named = [device for device, name in names.items() if wanted.casefold() in name.casefold()]
        for device in named:
            if library.fp_device_has_feature(device, _FEATURE_CAPTURE):
                return device, names[device]
        if named:
            message = f"{names[named[0]]} matches on its own chip and gives no image, so edged cannot use it."
        elif names:
            message = f"No reader has {wanted!r} in its name. There are: {', '.join(names.values())}."
        else:
            message = "libfprint finds no reader. Is one plugged in, and is its model one that libfprint drives?"
        raise NotFoundError(message, reason="reader")

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        failure = POINTER(_Error)()
        call = self._thread.submit(function, self._device, *arguments, byref(failure))
        while not wait([call], SIGNAL_SECONDS).done:
            pass
        if result := call.result():
            return result
        domain, code, cause = failure.contents.domain, failure.contents.code, failure.contents.message
        self._library.g_error_free(failure)
        cause = cause.decode(errors="replace").rstrip(".")
        if domain == self._library.fp_device_retry_quark():
            raise PoorQualityError(f"{cause}.", reason="reader")
        if (domain, code) == (self._library.fp_device_error_quark(), _ERROR_TOO_HOT):
            message = (
                "libfprint is resting the reader, in case it overheats. If it is made to stay on, use --always-on."
            )
            raise BusyError(message, reason="reader", retry_after_ms=COOLING_MS)
        raise UnavailableError(f"{self.name} failed: {cause}.", reason="reader")

    def _release(self) -> None:
        self._thread.shutdown()
        self._library.g_object_unref(self._cancel)
        self._library.g_object_unref(self._context)
        self._context = None
