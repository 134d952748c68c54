"""Git hosts on loopback, over HTTPS and SSH, serving the repositories under one folder."""

import asyncio
import base64
import os
import shlex
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import asyncssh
import trustme


class _GitHandler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        host = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        offered = base64.b64decode(self.headers.get("Authorization", " ").partition(" ")[2]).decode()
        host.logins.append((self.path, offered))
        if host.down or offered not in host.accepted:
            self.send_response(503 if host.down else 403)
            self.send_header("Content-Type", "text/plain")
            self.send_header("Content-Length", len(said := f"no entry for {offered}\n".encode()))
            self.end_headers()
            self.wfile.write(said)
            return
        path, _, query = self.path.partition("?")
        env = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(host.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "test",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
        }
        answer = subprocess.run(["git", "http-backend"], env=env, input=body, capture_output=True).stdout
        length = len(answer.partition(b"\r\n\r\n")[2])
        self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n%b" % (length, answer))

    do_POST = do_GET


class HttpsHost(ThreadingHTTPServer):
    def __init__(self, root, accepted):
        super().__init__(("127.0.0.1", 0), _GitHandler)
        self.root, self.accepted, self.logins, self.down = root, accepted, [], False
        self.port, self.ca_file = self.server_address[1], root / "ca.pem"
        authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.cert_pem.write_to_path(self.ca_file)
        authority.issue_cert("localhost", "127.0.0.1").configure_cert(context)
        self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class SshHost:
    def __init__(self, root):
        self.root, self.authorized = root, set()
        self._loop, self._key = asyncio.new_event_loop(), asyncssh.generate_private_key("ssh-ed25519")
        self._server = self._loop.run_until_complete(self._listen())
        self.port = self._server.get_port()
        self.known_hosts_line = f"[localhost]:{self.port} {self._key.export_public_key().decode()}"
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def close(self):
        self._loop.call_soon_threadsafe(self._server.close)
        self._loop.call_soon_threadsafe(self._loop.stop)

    async def _listen(self):
        authorized = self.authorized

        class Door(asyncssh.SSHServer):
            def public_key_auth_supported(self):
                return True

            def validate_public_key(self, username, key):
                return key.export_public_key().decode().strip() in authorized

        options = {"server_host_keys": [self._key], "process_factory": self._run, "encoding": None}
        return await asyncssh.listen("127.0.0.1", 0, server_factory=Door, **options)

    async def _run(self, session):
        service, path = shlex.split(session.command)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        command = ("git", service.removeprefix("git-"), self.root / path.lstrip("/"))
        git = await asyncio.create_subprocess_exec(*command, **pipes)

        async def feed():
            while data := await session.stdin.read(65536):
                git.stdin.write(data)
            git.stdin.close()

        feeding = asyncio.create_task(feed())
        while data := await git.stdout.read(65536):
            session.stdout.write(data)
        session.exit(await git.wait())
        feeding.cancel()
