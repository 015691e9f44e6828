"""A provider behind a private certificate authority, and behind a proxy, over real TLS."""

import select
import socket
import ssl
import subprocess
import urllib.error
from contextlib import suppress
from types import SimpleNamespace

import pytest
from support.servers import Handler, Provider, Server, Waypost


def certify(folder, name, *options):
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{name}.key"]
    command = ["openssl", "req", "-x509", *key, "-subj", f"/CN={name}", "-out", f"{name}.pem", *options]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    certify(folder, "ours")
    certify(folder, "other")
    extensions = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=critical,CA:FALSE"]
    certify(folder, "server", "-CA", "ours.pem", "-CAkey", "ours.key", *extensions)
    return folder


@pytest.fixture(scope="module")
def secure(certificates):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificates / "server.pem", certificates / "server.key")

    class SecureProvider(Provider):
        def get_request(self):
            connection, address = super().get_request()
            return context.wrap_socket(connection, server_side=True), address

        def shutdown_request(self, request):
            with suppress(OSError):
                request.unwrap()
            super().shutdown_request(request)

    with SecureProvider() as server:
        yield SimpleNamespace(url=f"https://127.0.0.1:{server.server_port}", port=server.server_port)


@pytest.fixture
def proxy(secure):
    """Tunnels to the secure provider and nowhere else, and lists what it was asked for."""
    asked = []

    class Tunnel(Handler):
        def do_CONNECT(self):
            asked.append(self.path)
            with socket.create_connection(("127.0.0.1", secure.port)) as upstream:
                self.send_response(200)
                self.end_headers()
                other = {self.connection: upstream, upstream: self.connection}
                while data := (source := select.select(other, [], [])[0][0]).recv(65536):
                    other[source].sendall(data)

    with Server(Tunnel) as server:
        yield SimpleNamespace(url=server.url, asked=asked)


def reply(folder, provider, **env):
    request = {"jsonrpc": "2.0", "id": 1, "method": "message/send", "params": {"messages": [{"content": "Hi"}]}}
    with Waypost(folder, provider, env=env) as waypost:
        try:
            return str(waypost.call("POST", "/a2a", request))
        except urllib.error.HTTPError as error:
            return error.read().decode()


def test_an_unknown_authority_is_refused(tmp_path, secure):
    assert "UnknownIssuer" in reply(tmp_path, secure)


def test_another_authority_does_not_help(tmp_path, secure, certificates):
    assert "UnknownIssuer" in reply(tmp_path, secure, SSL_CERT_FILE=certificates / "other.pem")


def test_an_authority_in_a_bundle_saved_on_windows_is_trusted(tmp_path, secure, certificates):
    bundle = "".join((certificates / name).read_text() for name in ("ours.pem", "other.pem"))
    (tmp_path / "bundle.pem").write_text(bundle, encoding="utf-8-sig", newline="\r\n")
    assert "You said: Hi" in reply(tmp_path, secure, SSL_CERT_FILE=tmp_path / "bundle.pem")


@pytest.mark.parametrize(("name", "words"), [("absent.pem", "cannot be read"), ("ours.key", "holds no certificate")])
def test_a_wrong_file_stops_the_start(tmp_path, secure, certificates, name, words):
    with pytest.raises(AssertionError, match=f"SSL_CERT_FILE: .*{name} {words}"):
        Waypost(tmp_path, secure, env={"SSL_CERT_FILE": certificates / name})


@pytest.mark.parametrize(("no_proxy", "tunnels"), [("", 1), ("127.0.0.1", 0)])
def test_https_proxy_is_used_unless_no_proxy_lists_the_host(tmp_path, secure, certificates, proxy, no_proxy, tunnels):
    env = {"SSL_CERT_FILE": certificates / "ours.pem", "HTTPS_PROXY": proxy.url, "NO_PROXY": no_proxy}
    assert "You said: Hi" in reply(tmp_path, secure, **env)
    assert proxy.asked == [f"127.0.0.1:{secure.port}"] * tunnels
