"""CPU time, since other work may share the machine."""

import psutil


def cpu_seconds():
    """Of this process and its children, such as a server or a parser."""
    own = psutil.Process()
    return sum(sum(process.cpu_times()[:2]) for process in [own, *own.children()])
