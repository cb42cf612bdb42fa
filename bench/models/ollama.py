"""A stock ollama server of our own, on the loopback address, with its models in one folder."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

PROGRAM = Path(sys.prefix, "bin", "ollama")


class Server:
    def __init__(self, home: Path) -> None:
        with socket.create_server(("127.0.0.1", 0)) as spare:
            self.address = f"127.0.0.1:{spare.getsockname()[1]}"
        self.home = home
        self.log = home / "server.log"
        self.variables = {**os.environ, "HOME": str(home), "OLLAMA_HOST": self.address, "OLLAMA_NO_CLOUD": "1"}
        self.variables["OLLAMA_MODELS"] = str(home / "models")
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def ask(self, route: str, request: dict[str, Any] | None = None) -> dict[str, Any]:
        data = None if request is None else json.dumps(request).encode()
        try:
            with self.opener.open(f"http://{self.address}/api/{route}", data, timeout=600) as reply:
                answer: dict[str, Any] = json.load(reply)
        except urllib.error.HTTPError as error:
            raise RuntimeError(f"ollama refused: {error.read().decode()}\n{self.log.read_text()[-2000:]}") from None
        return answer

    def has(self, name: str) -> bool:
        return any(model["name"] == f"{name}:latest" for model in self.ask("tags")["models"])

    def create(self, name: str, source: Path, *flags: str, instructions: str = "") -> None:
        """Imports a folder of safetensors. `instructions` are more lines for its Modelfile."""
        recipe = self.home / "Modelfile"
        recipe.write_text(f"FROM {source}\n{instructions}")
        self.run("create", name, "-f", str(recipe), *flags)

    def run(self, *arguments: str) -> str:
        """Runs ollama's command line against this server, and gives what it printed."""
        done = subprocess.run(
            [PROGRAM, *arguments], env=self.variables, input="", capture_output=True, text=True, check=False
        )
        if done.returncode:
            raise RuntimeError(f"ollama {' '.join(arguments)} failed: {done.stderr[-2000:]}")
        return done.stdout

    def generate(
        self, name: str, prompt: str, tokens: int, *, logprobs: bool = False, **options: float
    ) -> dict[str, Any]:
        """With no template, and greedy unless the options give a temperature."""
        settings = {"temperature": 0, "repeat_penalty": 1, "num_predict": tokens, **options}
        request = {"model": name, "prompt": prompt, "raw": True, "stream": False, "logprobs": logprobs}
        return self.ask("generate", {**request, "options": settings})

    def tensor_files(self, name: str) -> list[Path]:
        """The safetensors files in which ollama keeps a model's weights."""
        [manifest] = self.home.glob(f"models/manifests*/*/library/{name}/latest")
        layers = [layer for layer in json.loads(manifest.read_text())["layers"] if "tensor" in layer["mediaType"]]
        return [self.home / "models/blobs" / layer["digest"].replace(":", "-") for layer in layers]

    def unload(self, name: str) -> None:
        self.ask("generate", {"model": name, "keep_alive": 0})

    def wait_until_ready(self, process: subprocess.Popen[bytes]) -> None:
        for _ in range(600):
            with contextlib.suppress(OSError):
                self.ask("version")
                return
            if process.poll() is not None:
                break
            time.sleep(0.1)
        raise RuntimeError(f"ollama did not start:\n{self.log.read_text()[-2000:]}")


@contextlib.contextmanager
def serving(home: Path) -> Iterator[Server]:
    home.mkdir(parents=True, exist_ok=True)
    server = Server(home)
    with server.log.open("wb") as log:
        process = subprocess.Popen(
            [PROGRAM, "serve"], env=server.variables, stdout=log, stderr=log, start_new_session=True
        )
    try:
        server.wait_until_ready(process)
        yield server
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # Its runners too.
        process.wait()
