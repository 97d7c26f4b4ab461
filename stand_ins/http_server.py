"""The HTTP server as a subprocess, on a free loopback port."""

import requests

from stand_ins.platform import WITH_BOXES, WorkerProcess
from stand_ins.servers import eventually, free_port


class HttpServer(WorkerProcess):
    def __init__(self, *, wait=True, command=WITH_BOXES, **settings):
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        chosen = {"SERVE_HTTP": 1, "PORT": port, "RUNPOD_WEBHOOK_GET_JOB": ""} | settings
        super().__init__(self.url, "http", {name: str(value) for name, value in chosen.items()}, command)
        self.headers = {"Authorization": f"Bearer {key.split(',')[0]}"} if (key := settings.get("API_KEY")) else {}
        eventually(
            lambda: self.ping() in ((200, 503) if wait else (200, 204, 503)) or self.process.poll() is not None, 400
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def ping(self):
        try:
            return requests.get(f"{self.url}/ping", timeout=30).status_code
        except requests.ConnectionError:
            return None

    def get(self, path, **options):
        return requests.get(self.url + path, **{"headers": self.headers, "timeout": 120} | options)

    def post(self, path, body=None, **options):
        return requests.post(self.url + path, json=body, **{"headers": self.headers, "timeout": 120} | options)

    def metric(self, name):
        lines = (line.rpartition(" ") for line in self.get("/metrics").text.splitlines())
        return next((float(value) for key, _, value in lines if key == name), 0)
