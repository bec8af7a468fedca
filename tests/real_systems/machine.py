"""A Debian machine under systemd-nspawn, with Slurm running, and gpugate as docs/install.md installs it."""

import contextlib
import os
from pathlib import Path

from support import Daemon, eventually, run

WORK = Path(os.environ["GPUGATE_WORK"])
NODE = "gpu-01"
SHARE = "/opt/gpugate/share/gpugate"

SLURM = f"""
ClusterName=test
SlurmctldHost={NODE}(127.0.0.2)
SlurmUser=slurm
StateSaveLocation=/var/lib/slurm/slurmctld
SlurmdSpoolDir=/var/lib/slurm/slurmd
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SlurmdParameters=config_overrides
MessageTimeout=3
RebootProgram=/bin/true
SchedulerParameters=batch_sched_delay=0,sched_interval=1
Epilog=/etc/slurm/epilog
NodeName={NODE} NodeAddr=127.0.0.2 CPUs=2
PartitionName=all Nodes=ALL Default=YES
"""

INSTALL = f"""
mkdir -p /opt/gpugate /etc/gpugate
tar -xf /root/gpugate-*.tar.gz --strip-components=1 -C /opt/gpugate
cp {SHARE}/systemd/*.service /etc/systemd/system/
systemd-sysusers {SHARE}/systemd/gpugate.sysusers
gpugate credentials init credentials --host {NODE}
install -m 640 -g gpugate credentials/{{server.crt,server.key,tokens,ca.crt,agent.token}} /etc/gpugate/
"""


class Machine(contextlib.ExitStack):
    def __enter__(self):
        self.root = WORK / "machine"
        run("cp", "-a", os.environ["GPUGATE_ROOT"], self.root)
        run("cp", "-r", *(WORK / "archive").glob("*.tar.gz"), self.root / "root")
        run("cp", "-rn", *(WORK / "replay").iterdir(), self.root)
        self.write("/etc/hostname", NODE)
        self.write("/etc/hosts", f"127.0.0.1 localhost\n127.0.0.2 {NODE}\n")
        # For nspawn's own files. The script has made the mounts private.
        run("mount", "-t", "tmpfs", "none", "/run")
        nspawn = self.enter_context(
            Daemon(
                WORK / "nspawn.log",
                *(
                    "systemd-nspawn",
                    "--boot",
                    "--register=no",
                    "--keep-unit",
                    "--private-network",
                ),
                f"--directory={self.root}",
            )
        )
        self._init = eventually(
            lambda: nspawn.assert_alive() or self._find_init(nspawn.process.pid)
        )
        self.callback(nspawn.wait)
        self.callback(nspawn.process.terminate)
        eventually(
            lambda: (
                self.shell(
                    "systemctl is-active multi-user.target", status=None
                ).returncode
                == 0
            )
        )

        self.write("/etc/slurm/slurm.conf", SLURM)
        self.write("/etc/slurm/epilog", "#!/bin/sh\n")
        self.write("/etc/slurm/cgroup.conf", "CgroupPlugin=cgroup/v1\n")
        self.shell(
            "ip address add 127.0.0.2/8 dev lo; systemctl restart munge slurmctld slurmd"
        )
        self.shell(INSTALL)
        return self

    @staticmethod
    def _find_init(nspawn: int) -> str | None:
        for child in Path(f"/proc/{nspawn}/task/{nspawn}/children").read_text().split():
            with contextlib.suppress(OSError):
                if Path(f"/proc/{child}/comm").read_text() == "systemd\n":
                    return child
        return None

    def path(self, name: str) -> Path:
        return self.root / name.lstrip("/")

    def write(self, name: str, text: str) -> None:
        self.path(name).parent.mkdir(parents=True, exist_ok=True)
        self.path(name).write_text(text)
        if text.startswith("#!"):
            self.path(name).chmod(0o755)

    def shell(self, script: str, status: int | None = 0):
        """As root, with an operator's token."""
        env = {
            "PATH": "/opt/gpugate/bin:/usr/local/bin:/usr/sbin:/usr/bin",
            "HOME": "/root",
            "GPUGATE_COORDINATOR": f"{NODE}:7420",
            "GPUGATE_CA": "/root/credentials/ca.crt",
            "GPUGATE_TOKEN_FILE": "/root/credentials/operator.token",
        }
        return run(
            "/usr/bin/nsenter",
            f"--target={self._init}",
            "--all",
            "bash",
            "-ec",
            f"cd; {script}",
            status=status,
            env=env,
        )
