"""What a file costs to refuse and to load, and a full disk. Each runs in a process of its own.

Times are the process's own CPU time, which other work on the machine hardly changes.
TREADLE_TEST_LARGE=1 makes the files ten times as large, and `-s` prints the figures.
"""

import io
import json
import os
import re
import shutil
import struct
import subprocess
import sys
import textwrap
import zipfile
import zlib

import numpy as np
import pytest
import safetensors.numpy

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux's limits and /proc")

SCALE = 10 if os.environ.get("TREADLE_TEST_LARGE") == "1" else 1
MOST_TENSORS = 250_000
LONGEST_LISTING = 50_000_000
MEGABYTE = 1_000_000


def npy_header(shape):
    buffer = io.BytesIO()
    fields = {"descr": "|u1", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(buffer, fields)
    return buffer.getvalue()


def safetensors_header(text):
    return struct.pack("<Q", len(text)) + text.encode()


def entry(name, shape, start, end):
    return f'"{name}":{{"dtype":"U8","shape":{shape},"data_offsets":[{start},{end}]}}'


def with_hole(path, start, zeros, end=b""):
    """The zeros take no room on the disk."""
    with open(path, "wb") as file:
        file.write(start)
        file.truncate(len(start) + zeros)
        file.seek(0, io.SEEK_END)
        file.write(end)


def zip64_end(count, directory_bytes, offset):
    """The three records that end a ZIP64 archive."""
    fields = (b"PK\6\6", 44, 45, 45, 0, 0, count, count, directory_bytes, offset)
    locator = struct.pack("<4sIQI", b"PK\6\7", 0, offset + directory_bytes, 1)
    return struct.pack("<4sQ2H2I4Q", *fields) + locator + b"PK\5\6" + b"\xff" * 16 + b"\0\0"


def deflated_zeros(path, megabytes, last_header=None):
    """Members that really unpack to that many zeros, but whose checksums are left out."""
    packer = zlib.compressobj(wbits=-15)
    piece = packer.compress(bytes(MEGABYTE)) + packer.flush(zlib.Z_FULL_FLUSH)
    with zipfile.ZipFile(path, "w") as archive:
        for index, count in enumerate(megabytes):
            header = npy_header((count * MEGABYTE,))
            packer = zlib.compressobj(wbits=-15)
            start = packer.compress(header) + packer.flush(zlib.Z_FULL_FLUSH)
            archive.writestr(f"{index}.npy", start + piece * count + packer.flush())
            listed = archive.filelist[-1]
            listed.compress_type = zipfile.ZIP_DEFLATED
            listed.file_size = len(header) + count * MEGABYTE
        if last_header:
            archive.writestr("last.npy", last_header + b"\0")


def too_many_tensors(path):
    entries = ",".join(entry(index, [0], 0, 0) for index in range(MOST_TENSORS + 1))
    path.write_bytes(safetensors_header("{" + entries + "}"))


def too_many_axes_after_long_metadata(path):
    metadata = '"__metadata__":{"a":"' + "a" * 4_990_000 * SCALE + '"}'
    header = "{" + metadata + "," + entry("a", [1] * 17, 0, 1) + "}"
    path.write_bytes(safetensors_header(header) + b"\0")


def long_headers(path):
    header = npy_header((0,))[10:].ljust(MEGABYTE)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for index in range(51):
            archive.writestr(
                f"{index}.npy", b"\x93NUMPY\2\0" + struct.pack("<I", MEGABYTE) + header
            )


def too_many_listed_tensors(path):
    path.write_text(json.dumps({"weight_map": dict.fromkeys(range(MOST_TENSORS + 1), "shard")}))


def shards_that_fit_only_alone(path):
    for name in "ab":
        header = safetensors_header("{" + entry(name, [300 * MEGABYTE], 0, 300 * MEGABYTE) + "}")
        with_hole(path.with_name(name), header, 300 * MEGABYTE)
    path.write_text(json.dumps({"weight_map": {"a": "a", "b": "b"}}))


HUGE = 10**10
PAST_A_LIMIT = {
    "header.npy": (
        lambda path: with_hole(path, b"\x93NUMPY\2\0" + struct.pack("<I", 2**31), 2**31),
        "FormatError.*at most 1048576 bytes",
    ),
    "axes.npy": (
        lambda path: path.write_bytes(npy_header((1,) * 17) + b"\0"),
        "FormatError.*at most 16 axes",
    ),
    "false size.npy": (
        lambda path: path.write_bytes(npy_header((HUGE,))),
        "FormatError.*cut off",
    ),
    "size.npy": (
        lambda path: with_hole(path, npy_header((HUGE,)), HUGE),
        "OutOfMemory.*unpacks to 10000000000 bytes.*at most 500000000",
    ),
    "header.safetensors": (
        lambda path: with_hole(path, struct.pack("<Q", 2**31) + b"{", 2**31),
        "FormatError.*at most 50000000 bytes",
    ),
    "nesting.safetensors": (
        lambda path: path.write_bytes(safetensors_header('{"a":{"b":' + "[" * MEGABYTE)),
        "FormatError.*nested too deeply",
    ),
    "values.safetensors": (
        lambda path: path.write_bytes(safetensors_header('{"a":{"b":[' + "0," * 24 * MEGABYTE)),
        "FormatError.*at most 1000000 values",
    ),
    "axes.safetensors": (too_many_axes_after_long_metadata, "FormatError.*at most 16 axes"),
    "tensors.safetensors": (too_many_tensors, "FormatError.*at most 250000 tensors"),
    "size.safetensors": (
        lambda path: with_hole(
            path, safetensors_header("{" + entry("a", [HUGE], 0, HUGE) + "}"), HUGE
        ),
        "OutOfMemory.*unpacks to",
    ),
    "directory.npz": (
        lambda path: with_hole(
            path, b"PK\3\4", LONGEST_LISTING + 1, zip64_end(1, LONGEST_LISTING + 1, 4)
        ),
        "FormatError.*at most 50000000 bytes",
    ),
    "tensors.npz": (
        lambda path: with_hole(
            path, b"PK\3\4", 30 * MEGABYTE, zip64_end(MOST_TENSORS + 1, 30 * MEGABYTE, 4)
        ),
        "FormatError.*at most 250000 tensors",
    ),
    "axes in the last member.npz": (
        lambda path: deflated_zeros(path, [200, 200], npy_header((1,) * 17)),
        "FormatError.*last.npy.*at most 16 axes",
    ),
    "one member.npz": (lambda path: deflated_zeros(path, [10_000]), "OutOfMemory.*unpacks to"),
    "many members.npz": (lambda path: deflated_zeros(path, [10] * 100), "OutOfMemory.*unpacks to"),
    "headers.npz": (long_headers, "FormatError.*at most 50000000 bytes in all"),
    "length.index.json": (
        lambda path: with_hole(path, b'{"weight_map": {}}', LONGEST_LISTING),
        "FormatError.*at most 50000000 bytes",
    ),
    "values.index.json": (
        lambda path: path.write_text('{"metadata": {"a": [' + "0," * 24 * MEGABYTE),
        "FormatError.*at most 1000000 values",
    ),
    "tensors.index.json": (too_many_listed_tensors, "FormatError.*at most 250000 tensors"),
    "size.index.json": (shards_that_fit_only_alone, "OutOfMemory.*unpacks to 600000000 bytes"),
}

PREAMBLE = """
import json, os, resource, time
import treadle as td

def load(path, **options):
    return td.load(path) if path.endswith(".npy") else td.load_all(path, **options)

def resident(field):
    with open("/proc/self/status") as status:
        return 1024 * next(int(line.split()[1]) for line in status if line.startswith(field))
"""


@pytest.fixture
def measure(run_python):
    """Runs a program that prints JSON, on the CPU and with fresh memory left untouched."""

    def run(program):
        text = PREAMBLE + textwrap.dedent(program)
        return json.loads(run_python(text, TREADLE_DEVICE="cpu", TREADLE_POISON="0"))

    return run


@pytest.fixture
def folder(tmp_path):
    """Emptied at once, since pytest would keep these large files for a few runs."""
    yield tmp_path
    shutil.rmtree(tmp_path)


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_a_file_past_a_limit_is_refused_in_a_second_and_500_mb(folder, measure, name):
    write, refusal = PAST_A_LIMIT[name]
    write(folder / name)
    message, seconds, peak, afterwards = measure(f"""
        resource.setrlimit(resource.RLIMIT_AS, (500_000_000, 500_000_000))
        start = time.process_time()
        try:
            load({str(folder / name)!r})
        except td.Error as error:
            message = f"{{type(error).__name__}}: {{error}}"
        seconds = time.process_time() - start
        print(json.dumps([message, seconds, resident("VmHWM"), (td.ones(1) + 1).item()]))
    """)
    print(f"\n{name}: {seconds:.3f} s, {peak / MEGABYTE:.0f} MB")
    assert re.match(refusal, message)
    assert name in message
    assert seconds < 1
    assert afterwards == 2


def save_deflated(path, arrays):
    """As `np.savez_compressed` does, at the fastest level."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, array)


def turned(arrays):
    return {name: array.astype(">f4").T for name, array in arrays.items()}


WRITERS = {
    "plain.npy": lambda path, arrays: np.save(path, arrays["0"]),
    "fortran big-endian.npy": lambda path, arrays: np.save(path, turned(arrays)["0"]),
    "stored.npz": lambda path, arrays: np.savez(path, **arrays),
    "deflated.npz": save_deflated,
    "deflated fortran big-endian.npz": lambda path, arrays: save_deflated(path, turned(arrays)),
    "plain.safetensors": lambda path, arrays: safetensors.numpy.save_file(arrays, path),
}
NAMED = ["stored.npz", "deflated.npz", "plain.safetensors"]


def write_file(folder, name, count, rows):
    """`count` tensors, of 256 bytes a row."""
    array = np.tile(np.arange(64, dtype="float32"), (rows, 1))
    path = folder / f"{count} x {rows} {name}"
    WRITERS[name](path, {str(index): array for index in range(count)})
    return str(path)


def assert_time_is_linear(measure, small, large):
    """A cost that grew with the square would give 100. Caches and page faults blur the 10."""
    ratio = measure(f"""
        def seconds(path):
            td.trim("cpu")
            start = time.process_time()
            loaded = load(path)
            return time.process_time() - start

        times = [(seconds({small!r}), seconds({large!r})) for _ in range(5)]
        print(min(large for _, large in times) / min(small for small, _ in times))
    """)
    print(f"\n{os.path.basename(large)}: {ratio:.1f} times the time")
    assert ratio < 30


def assert_peak_is_near_the_data(measure, path, data_bytes, **options):
    ratio = measure(f"""
        td.empty(1)
        before = resident("VmRSS")
        loaded = load({path!r}, **{options!r})
        print((resident("VmHWM") - before) / {data_bytes})
    """)
    print(f"\n{os.path.basename(path)}: a peak of {ratio:.2f} times the data")
    assert 0.9 < ratio < 1.2


@pytest.mark.parametrize("name", WRITERS)
def test_ten_times_the_data(folder, measure, name):
    rows = 16_384 * SCALE
    small, large = (write_file(folder, name, 1, each) for each in (rows, 10 * rows))
    assert_time_is_linear(measure, small, large)
    assert_peak_is_near_the_data(measure, large, 10 * rows * 256)


@pytest.mark.parametrize("name", NAMED)
def test_ten_times_the_tensors(folder, measure, name):
    count = 1_000 * SCALE
    small, large = (write_file(folder, name, each, 1) for each in (count, 10 * count))
    assert_time_is_linear(measure, small, large)
    assert_peak_is_near_the_data(
        measure, write_file(folder, name, 2 * count, 64), 2 * count * 2**14
    )


@pytest.mark.parametrize("name", NAMED)
def test_a_conversion_never_holds_both_types(folder, measure, name):
    rows = 2**18
    path = write_file(folder, name, 1, rows)
    assert_peak_is_near_the_data(measure, path, rows * 128, dtype="float16")


def test_a_full_disk_keeps_the_old_file_and_leaves_nothing(tmp_path):
    """On a file system of 256 KiB, which only this process sees."""
    mount = 'mount -t tmpfs -o size=256k tmpfs "$0" && cd "$0" && exec "$@"'
    on_small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, str(tmp_path)]
    if not shutil.which("unshare") or subprocess.call([*on_small_disk, "true"]) != 0:
        pytest.skip("this user may not mount a file system")
    program = f"""
        import sys
        sys.path[:] = {[os.path.abspath(folder) for folder in sys.path]!r}
        import errno, os
        import treadle as td

        for name in ("x.npy", "x.npz", "x.safetensors"):
            is_npy = name == "x.npy"
            save = td.save if is_npy else lambda path, x: td.save_all(path, dict(x=x))
            load = td.load if is_npy else lambda path: td.load_all(path)["x"]
            save(name, td.full(10, 1.0))
            try:
                save(name, td.full(100_000, 2.0))
            except td.FileError as error:
                print(error.errno == errno.ENOSPC, error)
            print(os.listdir(), td.sum(load(name)).item())
            save(name, td.full(50_000, 3.0))
            print(td.sum(load(name)).item())
            os.remove(name)
    """
    command = [*on_small_disk, sys.executable, "-c", textwrap.dedent(program)]
    lines = subprocess.check_output(command, text=True, timeout=60).splitlines()
    assert len(lines) == 9
    for index, name in enumerate(("x.npy", "x.npz", "x.safetensors")):
        refusal, kept, afterwards = lines[3 * index : 3 * index + 3]
        assert re.match(f"True .*{name}.*No space left on device", refusal)
        assert (kept, afterwards) == (f"['{name}'] 10.0", "150000.0")
