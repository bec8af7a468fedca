#!/usr/bin/env python3
"""A PostgreSQL server of the tests' own.

Usage: postgres.py PROGRAM [ARGUMENT...]   runs it with the server's URL in GPUGATE_TEST_DATABASE
"""

import contextlib
import os
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

TOOLS = Path(os.environ["GPUGATE_TEST_TOOLS"])
# It refuses to run as root.
AS_A_USER = ["unshare", "--user", "--map-user=1000"] if os.getuid() == 0 else []
PORT = 17432


class Postgres(contextlib.AbstractContextManager):
    """The user gpugate owns the database, and has no other rights."""

    def __init__(self, password: str = ""):
        self._scratch = tempfile.TemporaryDirectory(prefix="gpugate-")
        self.folder = Path(self._scratch.name)
        self.host = "127." + ".".join(str(1 + secrets.randbelow(254)) for _ in range(3))
        self.url = f"postgresql://gpugate@{self.host}:{PORT}/gpugate"
        self._tool(
            "initdb",
            "--username=admin",
            "--auth=trust",
            "--no-sync",
            "--no-locale",
            "--encoding=UTF8",
        )
        with (self.folder / "postgresql.conf").open("a") as file:
            file.write(
                f"listen_addresses = '{self.host}'\nport = {PORT}\nunix_socket_directories = ''\n"
            )
        method = "scram-sha-256" if password else "trust"
        (self.folder / "pg_hba.conf").write_text(
            f"host all admin 127.0.0.0/8 trust\nhost all all 127.0.0.0/8 {method}\n"
        )
        self.start()
        self.sql(f"CREATE USER gpugate PASSWORD $${password or 'unused'}$$", "postgres")
        self.sql("CREATE DATABASE gpugate OWNER gpugate", "postgres")

    def _tool(self, name: str, *words) -> None:
        subprocess.run(
            [*AS_A_USER, TOOLS / name, "-D", self.folder, *words],
            stdout=subprocess.DEVNULL,
            cwd=self.folder,
            check=True,
        )

    def start(self) -> None:
        self._tool("pg_ctl", "start", "--log", self.folder / "log")

    def stop(self, mode: str = "immediate") -> None:
        """By default, as in a crash."""
        self._tool("pg_ctl", "stop", "--mode", mode)

    def sql(self, statement: str, database: str = "gpugate") -> str:
        url = f"postgresql://admin@{self.host}:{PORT}/{database}"
        return subprocess.check_output(
            [TOOLS / "psql", "-XAtq", url, "-c", statement], text=True
        ).strip()

    def __exit__(self, *_):
        if (self.folder / "postmaster.pid").exists():
            self.stop()
        self._scratch.cleanup()


if __name__ == "__main__":
    with Postgres() as server:
        sys.exit(
            subprocess.call(
                sys.argv[1:], env=os.environ | {"GPUGATE_TEST_DATABASE": server.url}
            )
        )
