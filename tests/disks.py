"""`lorebus up` on disks that a test can fill: one for the home, and one for the stream's store.

They are small tmpfs mounts in a namespace of the process's own. Where the machine allows none, a
limit on the size of files stands in, which fails the same writes.
"""

import re
import resource
import subprocess
from contextlib import suppress
from pathlib import Path

from harness import LOREBUS

MOUNT = 'mount -t tmpfs -o size=96m,mode=700 tmpfs "$0"'
SCRIPT = f'{MOUNT} && mkdir "$0/nats" && {MOUNT}/nats && exec "$@"'


class Cramped:
    def __init__(self, home, **options):
        home.mkdir(mode=0o700)
        mounting = ["unshare", "--map-root-user", "--mount", "sh", "-c", SCRIPT, str(home)]
        self.mounted = False
        with suppress(FileNotFoundError):
            self.mounted = subprocess.run([*mounting, "true"], capture_output=True).returncode == 0
        argv = [*mounting * self.mounted, *LOREBUS, "--home", str(home), "up", "--without", "web"]
        self.process = subprocess.Popen(argv, stdout=subprocess.PIPE, text=True, **options)
        self.home = Path(f"/proc/{self.process.pid}/root{home}") if self.mounted else home

    def fill(self, folder):
        if not self.mounted:
            log = (self.home / "run" / "nats.log").read_text()
            self._limited = int(re.match(r"\[(\d+)\]", log)[1]) if folder else self.process.pid
            return self._limit(1)
        with suppress(OSError), (self.home / folder / "ballast").open("wb", buffering=0) as file:
            while True:
                file.write(bytes(1 << 20))

    def free(self, folder):
        if self.mounted:
            (self.home / folder / "ballast").unlink()
        else:
            self._limit(resource.RLIM_INFINITY)

    def _limit(self, size):
        with suppress(ProcessLookupError):  # a server that hung has been replaced
            resource.prlimit(self._limited, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
