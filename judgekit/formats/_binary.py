"""Parquet and OTLP protobuf files, which are refused with the command that converts them."""

import gzip
import re
import shlex
import zlib
from pathlib import Path

BINARY_TYPES = (".parquet", ".pq", ".pb", ".binpb", ".protobuf", ".proto", ".otlp", ".bin", ".zst")

_HEAD = 2**16
_ZSTANDARD = b"\x28\xb5\x2f\xfd"  # Codex packs its older rollouts.
_SPAN_IDS = re.compile(rb"\x0a\x10.{16}\x12\x08", re.DOTALL)  # No text holds these bytes.
_PARQUET = (
    "import sys, pandas; pandas.read_parquet(sys.argv[1])"
    ".to_json(sys.argv[2], orient='records', lines=True, date_format='iso', date_unit='us')"
)
_PROTOBUF = (
    "import sys; from google.protobuf.json_format import MessageToJson; "
    "from opentelemetry.proto.trace.v1.trace_pb2 import TracesData; f = open(sys.argv[1], 'rb'); "
    "open(sys.argv[2], 'w').writelines(MessageToJson(TracesData.FromString(m)) for m in {})"
)
# The Collector's file exporter puts its length before each message.
_MESSAGES = "iter(lambda: f.read(int.from_bytes(f.read(4), 'big')), b'')"


def refusal(path: Path) -> str | None:
    """Why the file is not read and what to do, if it is in one of these formats."""
    try:
        if not path.is_file():  # A pipe can be read only once.
            return None
        with path.open("rb") as file:
            is_gzip = file.peek(2).startswith(b"\x1f\x8b")
            head = (gzip.open(file) if is_gzip else file).read(_HEAD)  # noqa: SIM115
    except (OSError, EOFError, zlib.error):
        return None  # The reader says what is wrong.
    if head.startswith(_ZSTANDARD) and path.suffixes[-2:] == [".jsonl", ".zst"]:
        return f"the file is compressed. To unpack it: zstd -d {shlex.quote(str(path))}"
    if head.startswith(b"PAR1"):
        name, packages, program = "Parquet", "pandas pyarrow", _PARQUET
    elif head[:1] in (b"\n", b"\0", b"\1") and _SPAN_IDS.search(head):
        program = _PROTOBUF.format("[f.read()]" if head[:1] == b"\n" else _MESSAGES)
        name, packages = "OTLP protobuf", "opentelemetry-proto"
    else:
        return None
    if is_gzip:
        return f"the file is gzipped {name}, which is not read. Unpack it, and try again."
    files = shlex.join([str(path), str(converted(path))])
    return (
        f"the file is {name}, which is not read. To convert it to JSON: "
        f'pip install {packages} && python -c "{program}" {files}'
    )


def converted(path: Path) -> Path:
    return path.with_suffix("") if path.suffix == ".zst" else path.with_name(f"{path.name}.json")
