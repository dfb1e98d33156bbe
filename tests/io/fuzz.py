"""Runs the fuzzer on each file format, from files that NumPy and other packages write."""
# ruff: noqa: E501 (a graph reads best with its header on one line)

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

import gguf
import numpy as np
import onnx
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
    "gguf": ["general.alignment", "\xff" * 8, "\0\0\0\0\0\0\0\x08", "\0\0\0\x40\0\0\0\0"],
    "onnx": [
        "If",
        "Loop",
        "Constant",
        "Identity",
        "Mul",
        "Div",
        "Where",
        "body",
        "value",
        "..",
        "/",
    ],
}
GRAPHS = [
    """g (float[n, 2] x) => (y) <float h = {0.5}, float c = {1}, float r = {1.4142135}, float t = {2}> {
      m = ReduceMean<axes = [-1]>(x)  d = Sub(x, m)  p = Pow(d, t)  v = ReduceMean<axes = [-1]>(p)
      e = Add(v, c)  s = Sqrt(e)  n = Div(d, s)  w = Mul(n, h)
      q = Div(w, r)  f = Erf(q)  g = Add(f, c)  a = Mul(w, g)  y = Mul(a, h)
    }""",
    """g (float[2, 2] x) => (y) <float z = {0}, float[2, 2] w = {1, 2, 3, 4}, float[2] b = {1, 2}> {
      l = MatMul(x, w)  q = Add(l, b)  s = MatMul(q, x)  d = Div(s, z)  m = Add(d, x)  p = Softmax(m)
      n = IsNaN(p)  k = Where(n, z, p)  c = Cast<to = 1>(k)  y = MatMul(c, x)
    }""",
    """g (bool c, int64[?] x) => (y) {
      s = Shape(x)  f = ConstantOfShape<value = int8[1] {3}>(s)  n = Constant<value_ints = [1]>()
      y = Loop(n, c, f) <body = b (i, o, p) => (o, r) {
        r = If(o) <then_branch = t () => (u) { u = Expand(p, i) }, else_branch = e () => (x) {}>
      }>
    }""",
    """g (float[1] x) => (y) { a = l.F<k = 2.0>(x)  y = l.F(a) }
    <domain: "l", opset_import: ["" : 17]> F <k: float = 1.0> (x) => (y) { y = Elu<alpha: float = @k>(x) }""",
]


def written(write, *arguments, **named):
    buffer = io.BytesIO()
    write(buffer, *arguments, **named)
    return buffer.getvalue()


def models():
    header = '<ir_version: 10, opset_import: ["" : 17, "l" : 1], metadata_props: ["a" : "b"]>'
    found = [onnx.parser.parse_model(header + text) for text in (*GRAPHS, *["g () => (w) {}"] * 7)]
    weights = [onnx.numpy_helper.from_array(x, "w") for x in ARRAYS.values()]
    weights.append(onnx.helper.make_tensor("w", onnx.TensorProto.DOUBLE, [2], [1, 2]))
    weights.append(onnx.numpy_helper.from_array(ARRAYS["matrix"], "w"))
    onnx.external_data_helper.set_external_data(weights[-1], "data", offset=4, length=24)
    for model, weight in zip(found[len(GRAPHS) :], weights, strict=True):
        model.graph.initializer.append(weight)
    return found


def gguf_file(kind):
    _, size = gguf.GGML_QUANT_SIZES[kind]
    with tempfile.NamedTemporaryFile() as file:
        writer = gguf.GGUFWriter(file.name, "llama")
        writer.add_custom_alignment(8)
        writer.add_array("words", ["a", "größe"])
        writer.add_array("numbers", [1.5, -2.0])
        writer.add_tensor("blocks", np.full((2, size), 90, "uint8"), raw_dtype=kind)
        writer.add_tensor("matrix", ARRAYS["matrix"])
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        return Path(file.name).read_bytes()


def seeds(file_format):
    if file_format == "gguf":
        names = "BF16", "Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "Q4_K", "Q5_K", "Q6_K"
        return [gguf_file(gguf.GGMLQuantizationType[name]) for name in names]
    if file_format == "onnx":
        return [model.SerializeToString() for model in models()]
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


def length_of(file_format, seconds):
    if seconds > 0:
        return [f"-max_total_time={seconds}"]
    # A model takes several times as long to load as the others do.
    return ["-seed=1", f"-runs={5000 if file_format == 'onnx' else 20000}"]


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
        folder = program.parent / "corpus" if arguments.seconds > 0 else Path(scratch)
        clean = [
            fuzz(program, each, folder / each, length_of(each, arguments.seconds)) for each in WORDS
        ]
    return 0 if all(clean) else 1


if __name__ == "__main__":
    sys.exit(main())
