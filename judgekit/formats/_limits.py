"""Limits on input. Each is far above real use, and keeps a bad file from taking the machine."""

from pathlib import Path

MB = 2**20
RECORD_SIZE = 256 * MB
NESTING = 100
STEPS = 50_000
MESSAGES = 2 * STEPS  # A call and its result are two messages.
FAULTS_IN_A_ROW = 10_000
UNPACKED_SIZE = 512 * MB
UNPACKED_RATIO = 200

TOO_LARGE = f"the record is over the size limit of {RECORD_SIZE // MB} MB. Split or shorten it."
TOO_DEEP = f"the record is nested deeper than the limit of {NESTING} levels. Flatten it."
TOO_LONG = f"the trace has more than the limit of {STEPS:,} steps. Split it."
TOO_BROKEN = (
    f"the limit of {FAULTS_IN_A_ROW:,} unreadable records in a row is reached. "
    "The rest of the file is not read."
)
TOO_PACKED = (
    f"the file unpacks to over the limit of {UNPACKED_SIZE // MB} MB and {UNPACKED_RATIO} times "
    "its own size. Unpack or split it first."
)


def unpacked_limit(path: Path) -> int:
    return max(UNPACKED_SIZE, UNPACKED_RATIO * path.stat().st_size)
