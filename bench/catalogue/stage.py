"""A private Redis and database, and instances of the example service on them."""

import http.client
import os
import signal
import socket
import sqlite3
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

PATIENCE_SECONDS = 30


def wait_until(condition: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting until {what}")
        time.sleep(0.01)


class Response(NamedTuple):
    status: int
    body: bytes
    headers: http.client.HTTPMessage


class Instance:
    def __init__(self, command: list[str]) -> None:
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        assert self.process.stdout is not None
        with self.process.stdout as output:
            greeting = output.readline()
        if not greeting:
            raise RuntimeError(f"the service ended with status {self.process.wait()}")
        self.port = int(greeting.split()[-1])

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_SECONDS)

    def request(
        self,
        method: str,
        path: str,
        body: bytes | Iterable[bytes] | None = None,
        content_type: str = "application/json",
    ) -> Response:
        with closing(self.connect()) as connection:
            connection.request(method, path, body, {"Content-Type": content_type})
            response = connection.getresponse()
            return Response(response.status, response.read(), response.headers)

    def metric(self, name: str, source: str = "") -> float:
        lines = self.request("GET", "/metrics").body.decode().splitlines()
        (line,) = (x for x in lines if x.replace("{", " ").split()[0] == name and source in x)
        return float(line.split()[-1])

    def stop(self, signal_number: int = signal.SIGTERM) -> int:
        self.process.send_signal(signal_number)
        return self.process.wait(PATIENCE_SECONDS)


class Stage:
    def __init__(self, program: str) -> None:
        self.program = program
        self.directory = tempfile.TemporaryDirectory(prefix="catalogue-")
        self.database = str(Path(self.directory.name, "catalogue.db"))
        self.socket = str(Path(self.directory.name, "redis.sock"))
        self.instances: list[Instance] = []
        self.start_redis()

    def start_redis(self) -> None:
        server = os.environ.get("REDIS_SERVER", "redis-server")
        self.redis = subprocess.Popen(
            [server, "--port", "0", "--unixsocket", self.socket, "--save", ""],
            cwd=self.directory.name,
            stdout=subprocess.DEVNULL,
        )
        wait_until(self.redis_listens, "Redis listens")

    def redis_listens(self) -> bool:
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(self.socket) == 0

    def kill_redis(self) -> None:
        self.redis.kill()
        self.redis.wait()

    def command(self, *options: str) -> list[str]:
        return [self.program, "--redis", self.socket, "--port", "0", *options, self.database]

    def start(self, *options: str) -> Instance:
        self.instances.append(Instance(self.command(*options)))
        return self.instances[-1]

    def sql(self, statement: str) -> list[Any]:
        with closing(sqlite3.connect(self.database, PATIENCE_SECONDS)) as database, database:
            return database.execute(statement).fetchall()

    def close(self) -> None:
        for instance in self.instances:
            instance.stop(signal.SIGKILL)
        self.kill_redis()
        self.directory.cleanup()
