"""An OpenAI-compatible embedding server that knows two synonyms, and otherwise hashes words."""

import json
import random
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SYNONYMS = {"feline": "cat", "automobile": "car"}


class EmbeddingServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.dimensions, self.weights, self.status = 8, "first", 200
        self.answering = threading.Event()
        self.answering.set()
        self.requests = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def close(self):
        self.answering.set()
        self.shutdown()
        self.server_close()

    def vector(self, text):
        words = [SYNONYMS.get(word, word) for word in re.findall(r"\w+", text.lower())]
        seeded = [random.Random(self.weights + word) for word in words]
        return [sum(each.gauss(0, 1) for each in seeded) for _ in range(self.dimensions)]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, self.headers["Authorization"], body["model"]))
        self.server.answering.wait(60)
        data = [{"index": n, "embedding": self.server.vector(text)} for n, text in enumerate(body["input"])]
        self.send_response(self.server.status)
        self.end_headers()
        self.wfile.write(json.dumps({"data": data[::-1]}).encode())

    def log_message(self, *_):
        pass
