"""Lets Gloo's threads come to rest before a program that a test has started exits.

Such a thread frees a collective's tensors after it has reported the collective as done. If Python
is finalizing by then, PyTorch aborts the process, whatever loader it uses. Our examples end those
threads first, but the first release's examples and the trainers do not.
"""

import atexit
import os
import sys
import time


def is_running(thread):
    try:
        with open(f"/proc/self/task/{thread}/stat") as status:
            return status.read().rpartition(") ")[2].startswith("R")
    except OSError:  # It has ended.
        return False


@atexit.register
def await_rest():
    if "torch.distributed" not in sys.modules:
        return
    calm_looks = 0
    for _ in range(1000):
        time.sleep(0.005)
        others = set(os.listdir("/proc/self/task")) - {str(os.getpid())}
        calm_looks = 0 if any(map(is_running, others)) else calm_looks + 1
        if calm_looks == 2:
            return
