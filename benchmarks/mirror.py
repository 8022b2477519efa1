"""A package index on 127.0.0.1 that fetches each page and file once, so no tool waits on it."""

import re
from urllib.parse import urljoin, urlsplit

import requests

from corpus import index_url
from support.http import Reply, Server


class Mirror(Server):
    def __init__(self):
        super().__init__()
        self.replies, self.origins = {}, {}

    @property
    def variables(self):
        return dict.fromkeys(("PIP_INDEX_URL", "UV_INDEX_URL"), f"{self.url}/simple")

    def answer(self, request):
        if request.path not in self.replies:
            kind, _, name = request.path.strip("/").partition("/")
            self.replies[request.path] = self.page(name) if kind == "simple" else self.file(name)
        return self.replies[request.path]

    def page(self, project):
        page = requests.get(f"{index_url()}/{project}/", timeout=120)

        def local(link):
            origin = urljoin(page.url, link[1])
            name = requests.utils.unquote(urlsplit(origin).path.rpartition("/")[2])
            self.origins |= {name: origin, f"{name}.metadata": f"{origin}.metadata"}
            return f'href="/files/{name}'

        body = re.sub(r'href="([^"#]+)', local, page.text).encode()
        # The lifetimes here and below are those that PyPI gives.
        headers = {"Content-Type": "text/html", "Cache-Control": "max-age=600, public"}
        return Reply(page.status_code, body, headers)

    def file(self, name):
        if name not in self.origins:
            return Reply(404)
        found = requests.get(self.origins[name], timeout=600)
        headers = {"Cache-Control": "max-age=365000000, immutable, public"}
        return Reply(found.status_code, found.content, headers)
