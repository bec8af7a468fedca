"""What the deployment tests share: where things are, and how processes are run."""

import contextlib
import os
import secrets
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

REPO = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GPUGATE_BUILD", REPO / "build"))
TOOLS = Path(os.environ["GPUGATE_TEST_TOOLS"])

# Nothing else of the caller's gets in: least of all a kubeconfig or a proxy.
ENVIRONMENT = {"PATH": f"{BUILD / 'bin'}:{TOOLS}:/usr/bin:/bin"}

# Only a test that is failing ever waits this long.
PATIENCE = 180


def eventually[T](condition: Callable[[], T]) -> T:
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"{condition} never came true")
        time.sleep(0.05)
    return value


def private_address() -> str:
    """A loopback address of its own lets a server have a fixed port, with no race for it."""
    return "127." + ".".join(str(1 + secrets.randbelow(254)) for _ in range(3))


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="gpugate-") as folder:
        yield Path(folder)


def run(*words, status: int | None = 0, env=None, **options):
    """Runs a program to its end. Unless `status` is None, it must exit with that."""
    finished = subprocess.run(
        [str(word) for word in words],
        env=ENVIRONMENT | (env or {}),
        capture_output=True,
        text=True,
        timeout=2 * PATIENCE,
        check=False,
        **options,
    )
    assert status in (None, finished.returncode), (
        f"{words} exited with {finished.returncode}\n{finished.stdout}{finished.stderr}"
    )
    return finished


class Daemon(contextlib.AbstractContextManager):
    """A program in the background, whose output goes to `log`."""

    def __init__(self, log: Path, *words, env=None):
        self.log = log
        with log.open("a") as output:
            self.process = subprocess.Popen(
                [str(word) for word in words],
                env=ENVIRONMENT | (env or {}),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )

    def output(self) -> str:
        return self.log.read_text()

    def assert_alive(self) -> None:
        assert self.process.poll() is None, self.output()[-3000:]

    def wait(self) -> int:
        return self.process.wait(2 * PATIENCE)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def __exit__(self, *_):
        self.kill()


class Controller(contextlib.AbstractContextManager):
    """Calls `reconcile` over and over on a thread, and fails the test if that raises."""

    def __enter__(self):
        self.lock = threading.Lock()
        self._stopping = threading.Event()
        self._error = None
        self._thread = threading.Thread(target=self._loop)
        self._thread.start()
        return self

    def reconcile(self) -> None:
        raise NotImplementedError

    def _loop(self) -> None:
        self._error = RuntimeError(f"{type(self).__name__} crashed; see above")
        while not self._stopping.wait(0.1):
            with self.lock:
                self.reconcile()
        self._error = None

    def __exit__(self, *_):
        self._stopping.set()
        self._thread.join()
        if self._error:
            raise self._error
