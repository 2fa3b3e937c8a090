"""The pages for a whole site, behind Debian's nginx with the example that the package has."""

import base64
import contextlib
import pwd
from collections.abc import Iterator

from lab.cluster import Lab
from support.browser import Browser
from support.network import free_port
from support.programs import SOURCE, run, start, wait_for
from support.web import AS_PAGE, Reply, fetch

PROXY_UID = pwd.getpwnam("www-data").pw_uid
PORTAL_URL = "https://portal.example.org/jobtop/"
WEB_CONF = f'[web]\nurl = "{PORTAL_URL}"\nproxy_user = "{PROXY_UID}"\n'
LOGINS = ("user1", "user2", "support1", "root", "61001", "visitor")

NGINX_CONF = """daemon off;
user www-data;
pid {folder}/pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path {folder}/body;
    proxy_temp_path {folder}/proxy;
    fastcgi_temp_path {folder}/fastcgi;
    uwsgi_temp_path {folder}/uwsgi;
    scgi_temp_path {folder}/scgi;
    server {{
        listen 127.0.0.1:{port};
        include {folder}/jobtop.conf;
    }}
}}
"""


class Portal:
    def __init__(self, lab: Lab, port: int) -> None:
        self.lab = lab
        self.socket = lab.root / "web.sock"
        self.url = f"http://127.0.0.1:{port}/jobtop/"

    def start_server(self) -> None:
        options = ["--site", "--listen", self.socket, "--config", self.lab.root / "jobtop.toml"]
        self.lab.serve("web", "login", ["jobtop", "web", *options])
        self.lab.await_service("web", self.socket.exists)

    def ask(self, user: str, question: str, *options: object) -> Reply:
        return fetch(f"{self.url}api/{question}", "-u", f"{user}:password", *AS_PAGE, *options)

    def visit(self, browser: Browser, user: str, query: str, *words: str) -> str:
        login = base64.b64encode(f"{user}:password".encode()).decode()
        browser.devtools("Network.enable")
        browser.devtools("Network.setExtraHTTPHeaders", headers={"Authorization": f"Basic {login}"})
        return browser.open(self.url + query, *words)


@contextlib.contextmanager
def running_portal(lab: Lab) -> Iterator[Portal]:
    port, folder = free_port(), lab.root / "nginx"
    portal = Portal(lab, port)
    portal.start_server()
    folder.mkdir()
    example = (SOURCE / "packaging/nginx.conf").read_text()
    example = example.replace("/run/jobtop-web/web.sock", str(portal.socket))
    lab.write("nginx/jobtop.conf", example.replace("/etc/jobtop", str(folder)))
    lab.write("nginx/htpasswd", "".join(f"{name}:{{PLAIN}}password\n" for name in LOGINS))
    config = lab.write("nginx/nginx.conf", NGINX_CONF.format(folder=folder, port=port))
    with start(["/usr/sbin/nginx", "-c", config, "-e", folder / "log"]) as nginx:
        try:
            wait_for(lambda: run(["curl", "--noproxy", "*", portal.url]).status == 0, "nginx")
            yield portal
        finally:
            nginx.terminate()
