"""`python -m parrot._worker.tether WORKER_PID ARGS...`: parrot, which stops if that worker dies."""

import os
import runpy
import signal
import sys
import threading
import time


def _watch(worker: int) -> None:
    while os.getppid() == worker:
        time.sleep(0.2)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    threading.Thread(target=_watch, args=(int(sys.argv.pop(1)),), daemon=True).start()
    runpy.run_module("parrot", run_name="__main__")
