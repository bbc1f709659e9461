"""An HTTP proxy that notes every request, and can drop, delay or answer any of them itself."""

import http.client
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

# What a `rule` may return, besides an Answer or None, which passes the request on.
DROP = "close the connection with no answer"
CUT = "close the connection in the middle of the body"


@dataclass
class Answer:
    status: int
    headers: dict = field(default_factory=dict)
    body: bytes = b""


@dataclass
class Request:
    method: str
    target: str
    headers: dict
    answered_bytes: int = 0


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        proxy = self.server
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, unquote(self.path), headers)
        proxy.requests.append(request)
        verdict = proxy.rule(request)
        self.close_connection = verdict in (DROP, CUT)
        if verdict == DROP:
            return
        answer = verdict if isinstance(verdict, Answer) else self.ask_upstream(request, body)
        answer = proxy.change_answer(answer)
        self.send_response_only(answer.status)
        for name, value in ({"content-length": len(answer.body)} | answer.headers).items():
            self.send_header(name, value)
        self.end_headers()
        request.answered_bytes = len(answer.body)
        if self.command != "HEAD":
            self.wfile.write(answer.body[: len(answer.body) // 2 if verdict == CUT else None])

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    def ask_upstream(self, request, body):
        upstream = http.client.HTTPConnection("127.0.0.1", self.server.upstream)
        upstream.request(self.command, self.path, body, request.headers)
        response = upstream.getresponse()
        headers = {name.lower(): value for name, value in response.getheaders()}
        for of_this_hop in ["connection", "transfer-encoding"]:
            headers.pop(of_this_hop, None)
        answer = Answer(response.status, headers, response.read())
        upstream.close()
        return answer


class Proxy(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, upstream=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.upstream = upstream
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.rule = lambda request: None
        self.change_answer = lambda answer: answer

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.socket.close()

    def handle_error(self, *_):
        """A client may hang up at any time."""

    def mentioning(self, text):
        return [request for request in self.requests if text in request.target]
