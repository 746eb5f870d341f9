"""The web app, which runs inside the sandbox."""

import itertools
import platform
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

visits = itertools.count(1)


class Page(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        if self.path != "/":
            self.send_error(404)
            return
        body = (
            "<!doctype html><title>Preview</title><h1>Hello from a microVM</h1>"
            f"<p>This is visit {next(visits)}, served by Linux {platform.release()}."
        ).encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 8000), Page)
    print("listening", flush=True)
    server.serve_forever()
