"""A TCP proxy on loopback that cuts connections after a number of bytes."""

import collections
import contextlib
import select
import socket
import socketserver
import threading


class Relay(socketserver.BaseRequestHandler):
    def handle(self):
        proxy = self.server
        try:
            budget = proxy.budgets.popleft()
        except IndexError:
            budget = 1 << 62
        with contextlib.suppress(ConnectionError), socket.create_connection(proxy.target) as upstream:
            peers = {self.request: upstream, upstream: self.request}
            for peer in peers:
                peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                ready = select.select(list(peers), [], [])[0][0]
                if not (data := ready.recv(1 << 16)):
                    return
                if len(data) > budget:
                    proxy.cuts.append("request" if ready is self.request else "response")
                    return peers[ready].sendall(data[:budget])
                peers[ready].sendall(data)
                budget -= len(data)


class CuttingProxy(socketserver.ThreadingTCPServer):
    """Each connection takes the next of `budgets`, and is cut once it has carried that much. Without one it lasts."""

    daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), Relay)
        self.target, self.budgets, self.cuts = ("127.0.0.1", port), collections.deque(), []
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()
