"""nginx, which asks each client for a certificate."""

import contextlib
import socket
import subprocess
import time

from tests.real.lab import TOOLS

_CONFIG = """
user root; daemon off; master_process off; pid nginx.pid; events {{}}
http {{
  log_format short '$ssl_client_verify $host $request_uri $status'; access_log access.log short;
  client_body_temp_path nginx; proxy_temp_path nginx; fastcgi_temp_path nginx; uwsgi_temp_path nginx;
  scgi_temp_path nginx;
  server {{
    listen {host}:{port} ssl; http2 on; client_max_body_size 0;
    ssl_certificate server.pem; ssl_certificate_key server.key;
    ssl_client_certificate ca.pem; ssl_verify_client on; ssl_session_tickets off;
    location / {{ {location} }}
  }}
}}
"""


@contextlib.contextmanager
def nginx(folder, host, port, location):
    (folder / "nginx.conf").write_text(_CONFIG.format(host=host, port=port, location=location))
    argv = [TOOLS / "nginx/env/sbin/nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    with subprocess.Popen(argv) as process:
        try:
            while True:
                assert process.poll() is None
                with contextlib.suppress(OSError), socket.create_connection((host, port)):
                    break
                time.sleep(0.02)
            yield
        finally:
            process.kill()
