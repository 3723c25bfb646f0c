class Error(RuntimeError):
    """A tuning, a compiler or a kernel failed."""


class InputError(Error, ValueError):
    """Something that was given is wrong. The message says what."""


class MismatchError(Error):
    """A tuned model's outputs are not ONNX Runtime's."""
