"""A certificate authority and a SciTokens issuer on the bed's loopback."""

import base64
import http.server
import json
import ssl
import subprocess
import tempfile
import threading
import time
import uuid
from pathlib import Path

HOST = "ce.bed.test"
URL = f"https://{HOST}:8443"
GRID_SECURITY = Path("/etc/grid-security")
_NEW_CERTIFICATE = "req -x509 -newkey rsa:2048 -nodes -days 2"


def _encoded(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


class Issuer:
    """Installs a host certificate, makes the host trust its authority, and serves its keys until `close`."""

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="issuer-", dir="/bed"))
        # Clients cache keys by id.
        self._key_id = self.folder.name
        self._openssl("genrsa -out signing.key 2048")
        self._openssl(f"{_NEW_CERTIFICATE} -subj /CN=BedCA -keyout ca.key -out ca.pem")
        trusted = GRID_SECURITY / "certificates"
        trusted.mkdir(parents=True, exist_ok=True)
        name = self._openssl("x509 -hash -noout -in ca.pem").decode().strip()
        for path in trusted / f"{name}.0", Path("/etc/ssl/certs/ca-certificates.crt"):
            path.write_bytes((self.folder / "ca.pem").read_bytes())
        certificate, key = GRID_SECURITY / "hostcert.pem", GRID_SECURITY / "hostkey.pem"
        self._openssl(
            f"{_NEW_CERTIFICATE} -CA ca.pem -CAkey ca.key -subj /CN={HOST} -keyout {key} -out {certificate}"
            f" -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:{HOST}"
        )
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(certificate, key)
        self._server = http.server.HTTPServer(("127.0.0.1", 8443), self._handler())
        self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def token(self, subject):
        """A token with which `subject` may submit to the CE."""
        now = int(time.time())
        header = {"alg": "RS256", "kid": self._key_id, "typ": "JWT"}
        claims = {"iss": URL, "sub": subject, "aud": f"{HOST}:9619", "ver": "scitoken:2.0"}
        claims |= {"jti": str(uuid.uuid4()), "iat": now, "nbf": now - 5, "exp": now + 7200}
        claims |= {"scope": "condor:/READ condor:/WRITE", "wlcg.groups": ["/" + subject.partition("-")[0]]}
        text = ".".join(_encoded(json.dumps(part).encode()) for part in (header, claims))
        return f"{text}.{_encoded(self._openssl('dgst -sha256 -sign signing.key', text.encode()))}"

    def proxy(self, name):
        """The text of an RFC 3820 proxy of the user /CN=`name`."""
        plain = f"{_NEW_CERTIFICATE} -addext basicConstraints=CA:FALSE"
        self._openssl(f"{plain} -CA ca.pem -CAkey ca.key -subj /CN={name} -keyout user.key -out user.pem")
        self._openssl(
            f"{plain} -CA user.pem -CAkey user.key -subj /CN={name}/CN=1 -keyout proxy.key -out proxy.pem"
            " -addext proxyCertInfo=critical,language:id-ppl-inheritAll"
        )
        return "".join((self.folder / part).read_text() for part in ("proxy.pem", "proxy.key", "user.pem"))

    def _openssl(self, arguments, data=b""):
        command = ["openssl", *arguments.split()]
        return subprocess.run(command, cwd=self.folder, input=data, capture_output=True, check=True).stdout

    def _handler(self):
        modulus = self._openssl("rsa -in signing.key -noout -modulus").decode().strip().partition("=")[2]
        key = {"alg": "RS256", "kid": self._key_id, "kty": "RSA", "use": "sig", "e": "AQAB"}
        keys = {"keys": [key | {"n": _encoded(bytes.fromhex(modulus))}]}

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                page = keys if self.path == "/keys" else {"issuer": URL, "jwks_uri": f"{URL}/keys"}
                body = json.dumps(page).encode()
                self.send_response(200)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

        return Handler
