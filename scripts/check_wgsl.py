#!/usr/bin/env python3
"""Has headless Chromium compile each WGSL file in a folder, and fails on any error.

The tests fill such a folder when `CUBECL_SHADERS` names it. No GPU is needed. `CHROMIUM` names the
browser, if it is not on the path.
"""

import argparse
import json
import os
import queue
import shutil
import subprocess
import sys
import tempfile
import threading
from collections import Counter, defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

TIMEOUT_SECONDS = 600
FLAGS = [
    "--headless",
    "--enable-unsafe-webgpu",
    "--use-webgpu-adapter=swiftshader",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
]

# Posts a list of errors, each as a file's name, a line and a message.
PAGE = """<script type="module">
const errors = [];
try {
  const adapter = await navigator.gpu.requestAdapter();
  const device = await adapter.requestDevice({ requiredFeatures: ["subgroups"] });
  device.onuncapturederror = (event) => event.preventDefault();
  for (const [name, code] of Object.entries(await (await fetch("shaders")).json())) {
    const { messages } = await device.createShaderModule({ code }).getCompilationInfo();
    for (const { type, lineNum, message } of messages)
      if (type == "error") errors.push([name, lineNum, message]);
  }
} catch (error) {
  errors.push(["the browser", 0, String(error)]);
}
await fetch("errors", { method: "POST", body: JSON.stringify(errors) });
</script>"""

# It is added to the shaders, so that a browser which checks nothing cannot pass them.
CONTROL = "control"
CONTROL_SOURCE = """@compute @workgroup_size(2)
fn main(@builtin(local_invocation_index) unit: u32) { if unit == 0 { workgroupBarrier(); } }"""

Errors = list[tuple[str, int, str]]


def serve(shaders: dict[str, str], answers: queue.Queue[Errors]) -> ThreadingHTTPServer:
    class Handler(BaseHTTPRequestHandler):
        def reply(self, kind: str, body: str) -> None:
            self.send_response(200)
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write(body.encode())

        def do_GET(self) -> None:
            if self.path == "/shaders":
                self.reply("application/json", json.dumps(shaders))
            else:
                self.reply("text/html", PAGE)

        def do_POST(self) -> None:
            errors = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.reply("text/plain", "")
            answers.put(errors)

        def log_message(self, format: str, *args: object) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def find_browser() -> str:
    names = [os.environ.get("CHROMIUM", ""), "chromium", "chromium-browser", "google-chrome"]
    found = next(filter(None, map(shutil.which, names)), None)
    return found or sys.exit("Chromium was not found; install it, or name it in CHROMIUM")


def compile_all(shaders: dict[str, str]) -> Errors:
    answers: queue.Queue[Errors] = queue.Queue()
    url = f"http://127.0.0.1:{serve(shaders, answers).server_port}/"
    # Chromium does not start as root with its sandbox.
    flags = FLAGS + ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        log = Path(profile, "log")
        command = [find_browser(), *flags, f"--user-data-dir={profile}", url]
        with log.open("w") as output, subprocess.Popen(command, stderr=output) as browser:
            try:
                for _ in range(TIMEOUT_SECONDS):
                    try:
                        return answers.get(timeout=1)
                    except queue.Empty:
                        if browser.poll() is not None:
                            break
            finally:
                browser.terminate()
        sys.exit(f"{log.read_text()}\nChromium gave no answer")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    shaders = {str(path): path.read_text() for path in sorted(folder.glob("*.wgsl"))}
    if not shaders:
        sys.exit(f"{folder} holds no WGSL")

    # The control comes last, so it also shows that the device was not lost on the way.
    errors = compile_all(shaders | {CONTROL: CONTROL_SOURCE})
    places = defaultdict(list)
    for name, line, message in errors:
        if name != CONTROL:
            places[message].append(f"{name}:{line}")
    for message, found in places.items():
        print(f"error: {message}", *found, sep="\n    ")
    if all(name != CONTROL for name, _, _ in errors):
        sys.exit("Chromium did not refuse a shader that is invalid, so it checked nothing")

    skipped = folder / "skipped.txt"
    reasons = skipped.read_text().splitlines() if skipped.exists() else []
    for platform, count in sorted(Counter(line.partition(":")[0] for line in reasons).items()):
        print(f"{count} kernels were skipped for {platform}; {skipped} says why")
    failed = {name for name, _, _ in errors} - {CONTROL}
    print(f"Chromium refused {len(failed)} of {len(shaders)} shaders")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
