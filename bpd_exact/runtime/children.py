"""Child processes, which end when their parent does, however it ends."""

import errno
import os
import pickle
import signal
import sys
import threading

running_children: set[int] = set()
"""The process ids of the children whose memory counts against this process's limit."""

OUT_OF_MEMORY = 12  # The exit status of a child whose job raised MemoryError.
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)  # Those of one that could not write.
_PR_SET_PDEATHSIG = 1  # From <linux/prctl.h>.


def end_with_parent(parent: int) -> None:
    """Call this first in a child, with the process id of its parent.

    On Linux the system kills the child when the thread that started it ends. Elsewhere a thread of
    the child waits for the parent, so a native call that holds the interpreter's lock ends first.
    """
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        if os.getppid() != parent:  # It ended before we asked.
            os._exit(1)
    else:
        threading.Thread(target=_exit_after, args=(parent,), daemon=True).start()


def _exit_after(parent: int) -> None:
    import psutil

    try:
        psutil.Process(parent).wait()
    finally:
        os._exit(1)


def answer_parent(parent: int) -> None:
    """Be the child of ``in_process``: read a job from standard input, and write its result."""
    end_with_parent(parent)
    try:
        job, arguments = pickle.load(sys.stdin.buffer)
        result = job(*arguments)
        pickle.dump(result, sys.stdout.buffer)
        sys.stdout.flush()
    except MemoryError:
        os._exit(OUT_OF_MEMORY)
    except OSError as error:
        if error.errno in NO_ROOM:
            os._exit(error.errno)
        raise
