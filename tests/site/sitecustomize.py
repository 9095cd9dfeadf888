"""Loaded into the commands under test, and their workers, through PYTHONPATH."""

import os
import socket
import sys

LOOPBACK = {"127.0.0.1", "::1", "localhost", None}

if log_path := os.environ.get("REFUSED_LOG"):

    def reject_remote_hosts(event, args):
        if event in ("socket.connect", "socket.sendto", "socket.bind"):
            host = args[1][0] if isinstance(args[1], tuple) else None
        elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
            host = args[0]
        else:
            return
        if host not in LOOPBACK:
            with open(log_path, "a") as file:  # noqa: PTH123
                print(event, host, file=file)
            raise OSError("the test refuses every address but loopback")

    sys.addaudithook(reject_remote_hosts)

if port := os.environ.get("COMPOSE_MLFLOW_PORT"):
    getaddrinfo = socket.getaddrinfo

    def resolve_compose_host(host, service, *args, **kwargs):
        """Resolve `mlflow` to the test's server, so that the Host header is as in Compose."""
        address = ("127.0.0.1", int(port)) if host == "mlflow" else (host, service)
        return getaddrinfo(*address, *args, **kwargs)

    socket.getaddrinfo = resolve_compose_host
