"""The CPUs and the memory that this process may use."""

import os
from contextlib import suppress
from pathlib import Path

from joblib import cpu_count

CGROUP_MEMBERSHIP = Path("/proc/self/cgroup")
CGROUP_ROOT = Path("/sys/fs/cgroup")
MIN_CHECKED_BYTES = 2**24  # reading the limit takes longer than a fit that needs less


def count_threads(n_jobs: int | None) -> int:
    """Resolve `n_jobs` against the CPU affinity and quota of this process. The active joblib backend has no effect."""
    if n_jobs is None or n_jobs == 1:
        return 1
    if n_jobs == 0:
        raise ValueError("n_jobs must be None or a non-zero integer, got 0.")
    n_cpus = cpu_count()
    return min(int(n_jobs), n_cpus) if n_jobs > 0 else max(n_cpus + 1 + int(n_jobs), 1)


def get_memory_limit() -> int:
    """Return the lowest of the physical memory and the limits of this process's cgroups (v1 or v2), in bytes."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    groups = {Path()}
    with suppress(OSError):
        groups.update(Path(line.split(":", 2)[2].lstrip("/")) for line in CGROUP_MEMBERSHIP.read_text().splitlines())
    for group in groups.union(*(group.parents for group in groups)):
        for path in CGROUP_ROOT / group / "memory.max", CGROUP_ROOT / "memory" / group / "memory.limit_in_bytes":
            with suppress(OSError, ValueError):  # "max" means no limit
                limits.append(int(path.read_text()))
    return min(limits)


def require_memory(n_bytes: float, purpose: str) -> None:
    """Raise MemoryError now: the kernel would overcommit the allocation, and kill the process on first use."""
    if n_bytes > MIN_CHECKED_BYTES and n_bytes > (limit := get_memory_limit()):
        raise MemoryError(
            f"{purpose} would need {n_bytes / 1e9:,.1f} GB of memory; this process may use {limit / 1e9:,.1f} GB."
        )
