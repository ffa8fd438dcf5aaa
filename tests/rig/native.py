"""Calls parts of TensorFlow's C and C++ API that Python has no route to."""

import ctypes
from collections.abc import Sequence
from typing import Any, Union

import tensorflow as tf

_FRAMEWORK = ctypes.CDLL(f"{tf.sysconfig.get_lib()}/libtensorflow_framework.so.2")
_SET_OPTION = (
    "_ZN3tsl3Env9SetOptionERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEES8_RKSt6vectorI"
)


class _String(ctypes.Structure):
    """libstdc++'s `std::string`, for lending only."""

    _fields_ = (("data", ctypes.c_char_p), ("size", ctypes.c_size_t), ("spare", ctypes.c_char * 16))


def _string(text: str) -> _String:
    return _String(text.encode(), len(text.encode()))


def _call(name: str, result: Any, *arguments: Any) -> Any:
    function = getattr(_FRAMEWORK, name)
    function.restype = result
    return function(*arguments)


def _new_status() -> ctypes.c_void_p:
    return ctypes.c_void_p(_call("TF_NewStatus", ctypes.c_void_p))


def _take(status: ctypes.c_void_p) -> tuple[int, str]:
    code = _call("TF_GetCode", ctypes.c_int, status)
    message = _call("TF_Message", ctypes.c_char_p, status)
    _call("TF_DeleteStatus", None, status)
    return code, message.decode()


def code_of_errno(errno: int) -> int:
    """Return the status code that TensorFlow gives to an errno."""
    status = _new_status()
    _call("TF_SetStatusFromIOError", None, status, errno, b"context")
    return _take(status)[0]


def set_option(scheme: str, name: str, values: Sequence[Union[str, int, float]]) -> tuple[int, str]:
    """Call the `Env::SetOption` for this type of list, and return its code and message."""
    overloads: dict[type, tuple[str, Any]] = {
        str: ("S6_SaIS6_EE", _String),
        int: ("lSaIlEE", ctypes.c_int64),
        float: ("dSaIdEE", ctypes.c_double),
    }
    suffix, element = overloads[type(values[0])]
    items = (element * len(values))(*(_string(v) if isinstance(v, str) else v for v in values))
    end = ctypes.addressof(items) + ctypes.sizeof(items)
    vector = (ctypes.c_void_p * 3)(ctypes.addressof(items), end, end)
    environment = ctypes.c_void_p(_call("_ZN3tsl3Env7DefaultEv", ctypes.c_void_p))
    # A TF_Status is a C++ Status and nothing else, so it serves as the hidden result argument.
    status = _new_status()
    strings = ctypes.pointer(_string(scheme)), ctypes.pointer(_string(name))
    _call(_SET_OPTION + suffix, None, status, environment, *strings, vector)
    return _take(status)
