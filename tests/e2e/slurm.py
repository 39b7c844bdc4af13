"""A real one-node Slurm on loopback, for root or an ordinary user."""

import ipaddress
import os
import pwd
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
from gitea import free_port, wait_for

SETTINGS = """\
ClusterName=t
SlurmctldHost={host}({address})
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.sock
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
SlurmdParameters=config_overrides
MessageTimeout=30
GresTypes=gpu
NodeName={host} NodeAddr={address} CPUs=8 Gres=gpu:3
PartitionName=main Nodes=ALL Default=YES
"""
# Slurm needs only a device file to hand out.
GPUS = "".join(f"Name=gpu File=/dev/{name}\n" for name in ("null", "zero", "full"))


def loopback_address():
    """The daemons bind to whatever the host's name resolves to, and nothing overrides that."""
    name = socket.gethostname()
    try:
        addresses = socket.gethostbyname_ex(name)[2]
    except OSError:
        addresses = []
    if not addresses or not all(ipaddress.ip_address(each).is_loopback for each in addresses):
        pytest.fail(
            f"Slurm would listen beyond loopback: {name} resolves to {addresses}. "
            "Map it to 127.0.0.1 alone in /etc/hosts.",
            pytrace=False,
        )
    return addresses[0]


class Slurm:
    def __enter__(self):
        path = os.environ["PATH"] + ":/usr/sbin"
        if not all(shutil.which(name, path=path) for name in ("slurmctld", "slurmd", "munged")):
            pytest.skip("needs the packages slurm-wlm and munge")
        address = loopback_address()
        # Short, as it holds sockets, and open to all, as munged demands.
        self.folder = Path(tempfile.mkdtemp(prefix="slurm-", dir="/tmp"))
        self.folder.chmod(0o755)
        self.env = {"SLURM_CONF": str(self.folder / "slurm.conf")}
        self.own_env = self.env | {"PATH": path}
        self.daemons = []
        try:
            self.configure(address)
            self.start()
        except BaseException:
            for log in self.folder.glob("*.log"):
                print(log.read_text())
            self.stop()
            raise
        return self

    def __exit__(self, *_):
        try:
            self.clear()
        finally:
            self.stop()

    def configure(self, address):
        ports = set()
        while len(ports) < 2:
            ports.add(free_port())
        for name in ("state", "spool"):
            (self.folder / name).mkdir()
        (self.folder / "gres.conf").write_text(GPUS)
        (self.folder / "slurm.conf").write_text(
            SETTINGS.format(
                host=socket.gethostname().split(".")[0],
                address=address,
                ports=list(ports),
                user=pwd.getpwuid(os.geteuid()).pw_name,
                folder=self.folder,
            )
        )

    def start(self):
        self.call("mungekey", "--create", f"--keyfile={self.folder}/munge.key")
        files = {"socket": "sock", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        options = [f"--{option}={self.folder}/munge.{end}" for option, end in files.items()]
        self.spawn("munged", "--foreground", *options)
        self.wait("munged", (self.folder / "munge.sock").exists)
        self.spawn("slurmctld", "-D")
        self.spawn("slurmd", "-D")
        self.wait("an idle node", lambda: self.call("sinfo", "-ho", "%t", check=False) == ["idle"])

    def spawn(self, *words):
        with (self.folder / f"{words[0]}.log").open("w") as log:
            command = ["setpriv", "--pdeathsig", "KILL", *words]
            self.daemons.append(subprocess.Popen(command, env=self.own_env, stdout=log, stderr=log))

    def wait(self, what, condition):
        def checked():
            assert all(daemon.poll() is None for daemon in self.daemons), "a daemon has died"
            return condition()

        return wait_for(what, checked)

    def stop(self):
        for daemon in self.daemons:
            daemon.kill()
            daemon.wait()
        shutil.rmtree(self.folder)

    def call(self, *words, check=True):
        """Gives the lines of the output."""
        done = subprocess.run(words, env=self.own_env, capture_output=True, text=True, check=False)
        assert done.returncode == 0 or not check, done.stderr
        return done.stdout.splitlines()

    def tasks(self, states="all"):
        """The ids of the tasks that have not ended."""
        chosen = [] if states == "all" else [f"--states={states}"]
        return self.call("squeue", "--array", "--noheader", "--format=%i", *chosen)

    def clear(self):
        self.call("scancel", "--partition=main")
        self.wait("an empty queue", lambda: not self.tasks())
