"""Real-time scheduling for the threads whose work ends in a setpoint."""

import os

# Above every ordinary process, and below the kernel's own threads, which run at 50.
PRIORITY = 10


def make_urgent() -> bool:
    """Put the calling thread ahead of busy processes for good. False if the system forbids it.

    A thread that gave the priority back would be put aside at once, holding Python's lock.
    """
    try:
        os.sched_setscheduler(0, os.SCHED_FIFO | os.SCHED_RESET_ON_FORK, os.sched_param(PRIORITY))
    except OSError:
        return False
    return True
