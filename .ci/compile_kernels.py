"""Compiles the fused CUDA kernels with NVRTC, as sentsh does on a GPU. The argument is the folder of libnvrtc.so."""

import ctypes
import re
import sys
from pathlib import Path

KERNELS = Path(__file__).resolve().parent.parent / "crates" / "compute" / "src" / "cuda" / "kernels"
CAPABILITIES = [75, 90]


def output(nvrtc: ctypes.CDLL, program: ctypes.c_void_p, kind: str) -> str:
    """The program's `ProgramLog` or `PTX`."""
    size = ctypes.c_size_t()
    getattr(nvrtc, f"nvrtcGet{kind}Size")(program, ctypes.byref(size))
    text = ctypes.create_string_buffer(size.value)
    getattr(nvrtc, f"nvrtcGet{kind}")(program, text)
    return text.value.decode()


def main() -> None:
    folder = Path(sys.argv[1])
    # NVRTC opens this library by its name alone, and would not find it.
    ctypes.CDLL(str(next(folder.glob("libnvrtc-builtins.so.*"))))
    nvrtc = ctypes.CDLL(str(folder / "libnvrtc.so"))
    files = re.findall(r'include_str!\("(\w+\.cu)"\)', (KERNELS / "mod.rs").read_text())
    source = "".join((KERNELS / file).read_text() for file in files)
    names = re.findall(r"^(?:WIDE_)?KERNEL (\w+)", source, re.MULTILINE)
    for capability in CAPABILITIES:
        program = ctypes.c_void_p()
        nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"kernels.cu", 0, None, None)
        options = (ctypes.c_char_p * 1)(f"--gpu-architecture=compute_{capability}".encode())
        if nvrtc.nvrtcCompileProgram(program, 1, options) != 0:
            sys.exit(output(nvrtc, program, "ProgramLog"))
        ptx = output(nvrtc, program, "PTX")
        if not names or not all(f".entry {name}(" in ptx for name in names):
            sys.exit(f"one of the kernels {names} is missing")
    print(f"NVRTC compiled {len(names)} kernels for the capabilities {CAPABILITIES}.")


if __name__ == "__main__":
    main()
