"""Runs the fuzzer on each file format, from files that NumPy and the safetensors package write."""

import argparse
import io
import json
import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from unittest import mock

import numpy as np
import safetensors.numpy

ARRAYS = {
    "matrix": np.arange(6, dtype="float32").reshape(2, 3),
    "größe": np.array(1.5, "float16"),
    "empty": np.zeros((3, 0), "int64"),
    "flags": np.array([True, False]),
    "narrow": np.arange(4, dtype="int8"),
}
TURNED = np.arange(6, dtype=">u2").reshape(2, 3).T
LARGE_NUMBERS = ["65536", "4294967296", "576460752303423488", "18446744073709551615"]
NPY_WORDS = ["True", "'|O'", "'>u4'", "'|b1'", "L", "1,1,1,1,1,1,1,1,", *LARGE_NUMBERS]
WORDS = {
    "npy": NPY_WORDS,
    "npz": [*NPY_WORDS, "PK\6\6", "PK\6\7", "/data.pkl", "\xff\xff\xff\xff"],
    "safetensors": ['"BF16"', '"U32"', '"x":', "null", "[[[[", "\\ud83d", "1e9", *LARGE_NUMBERS],
    "index": ['"weight_map":', '"metadata":', "..", "/", "null", "[[[[", "\\u0000", "-1e9"],
}


def written(write, *arguments, **named):
    buffer = io.BytesIO()
    write(buffer, *arguments, **named)
    return buffer.getvalue()


def seeds(file_format):
    if file_format == "index":
        metadata = {"total_size": 54, "nested": {"a": [1.5, True, "b"]}}
        shards = {name: f"model-{len(name) % 2}.safetensors" for name in ARRAYS}
        return [json.dumps({"metadata": metadata, "weight_map": shards}).encode()]
    if file_format == "safetensors":
        groups = [ARRAYS, *({name: array} for name, array in ARRAYS.items())]
        return [safetensors.numpy.save(group, {"a": "b"}) for group in groups]
    if file_format == "npy":
        arrays = [*ARRAYS.values(), TURNED]
        return [written(np.lib.format.write_array, x, (v, 0)) for x in arrays for v in (1, 3)]
    found = []
    for limit in (zipfile.ZIP64_LIMIT, 1):
        with mock.patch.object(zipfile, "ZIP64_LIMIT", limit):
            for save in (np.savez, np.savez_compressed):
                found += [written(save, **ARRAYS), written(save, a=TURNED)]
    comment = b'{"a": "b"}'
    return [*found, found[0][:-2] + len(comment).to_bytes(2, "little") + comment]


def fuzz(program, file_format, corpus, length):
    """Whether it found nothing. An input that fails is kept beside the program."""
    corpus.mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(seeds(file_format)):
        (corpus / f"seed-{index}").write_bytes(seed)
    words = corpus.with_suffix(".words")
    escaped = ("".join(f"\\x{ord(letter):02x}" for letter in word) for word in WORDS[file_format])
    words.write_text("".join(f'"{word}"\n' for word in escaped))
    command = [program, f"--format={file_format}", corpus, f"-dict={words}", *length]
    command += ["-max_len=8192", "-timeout=10", "-malloc_limit_mb=64"]
    command += [f"-artifact_prefix={program.parent}/{file_format}-"]
    result = subprocess.run(command, stderr=subprocess.PIPE, text=True, errors="replace")
    summary = re.search(r"^#(\d+)\s+DONE\s+cov: (\d+)", result.stderr, re.M)
    if result.returncode != 0 or not summary:
        print(result.stderr[-10_000:], file=sys.stderr)
        return False
    print(f"fuzz {file_format}: {summary[1]} inputs reached {summary[2]} edges, with no finding")
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="fuzz_files, in the build folder")
    parser.add_argument(
        "--seconds",
        type=int,
        default=0,
        help="for each format, adding to a corpus beside the program (default: a short seeded run)",
    )
    arguments = parser.parse_args()
    program = arguments.program.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.seconds > 0:
            folder, length = program.parent / "corpus", [f"-max_total_time={arguments.seconds}"]
        else:
            folder, length = Path(scratch), ["-seed=1", "-runs=20000"]
        clean = [fuzz(program, each, folder / each, length) for each in WORDS]
    return 0 if all(clean) else 1


if __name__ == "__main__":
    sys.exit(main())
