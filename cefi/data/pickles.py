"""Reading a pickle of arrays without running its code."""

import pickle
from typing import IO, Any

_ARRAY_GLOBALS = {
    ("numpy", "ndarray"),
    ("numpy", "dtype"),
    ("numpy._core.multiarray", "_reconstruct"),
    ("_codecs", "encode"),
}


class _ArrayUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        module = module.replace("numpy.core", "numpy._core")
        if (module, name) not in _ARRAY_GLOBALS:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}, which no array needs")
        return super().find_class(module, name)


def load_arrays(file: IO[bytes]) -> Any:
    """Builds containers, strings and numpy arrays, and can call nothing else."""
    return _ArrayUnpickler(file, encoding="latin1").load()
