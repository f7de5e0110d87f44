"""Has the real NVRTC compile, for Hopper, the kernels that the emulator was asked for.

It needs no GPU, and fails on an error, a warning or a register spill. Only a kernel for the
longest rows may spill, by less than 100 bytes with the functions that it calls.
Usage: python3 -m tests.cuda.real_nvrtc LIBRARY EMULATOR_KERNELS
"""

import ctypes
import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

STRICT = ["--gpu-architecture=sm_90", "--ptxas-options=--warn-on-spills"]

# A block of 512 threads holds a row of up to 16,384 elements, and each thread has 128 registers.
LONGEST_ROWS = re.compile(r"td_compiled_reader<4, 8, 512,")
SPILL = re.compile(r"ptxas warning : Registers are spilled .* (\d+) bytes spill stores.*\s*")


def texts(items):
    return (ctypes.c_char_p * len(items))(*(item.encode() for item in items))


def complaints(nvrtc, source):
    folder = source.parent
    headers = [*folder.rglob("*.h"), *folder.rglob("*.cuh")]
    options = (folder / "options").read_text().split()
    options = [option for option in options if "architecture" not in option] + STRICT
    program, size = ctypes.c_void_p(), ctypes.c_size_t()
    nvrtc.nvrtcCreateProgram(
        ctypes.byref(program),
        source.read_bytes(),
        str(source).encode(),
        len(headers),
        texts([header.read_text() for header in headers]),
        texts([str(header.relative_to(folder)) for header in headers]),
    )
    failure = nvrtc.nvrtcCompileProgram(program, len(options), texts(options))
    nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(size))
    log = ctypes.create_string_buffer(size.value)
    nvrtc.nvrtcGetProgramLog(program, log)
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    said = log.value.decode()
    if LONGEST_ROWS.search(source.read_text()) and sum(map(int, SPILL.findall(said))) < 100:
        said = SPILL.sub("", said)
    return f"{source}: {said}" if failure or said else ""


def main(library, kernels):
    nvrtc = ctypes.CDLL(library)
    sources = sorted(Path(kernels).glob("*/*.cu"))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        found = [
            text for text in pool.map(lambda source: complaints(nvrtc, source), sources) if text
        ]
    print(*found, f"NVRTC compiled {len(sources) - len(found)} of {len(sources)} cleanly", sep="\n")
    return 1 if found or not sources else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
