"""The release APIs of GitHub and GitLab, as their documentation gives them."""

import hashlib
import itertools
import json
import re

from support.http import Reply, Server, json_reply

TOKEN = "forge-token-0123"


class _Releases(Server):
    def __init__(self):
        super().__init__()
        self.reset()

    def reset(self):
        super().reset()
        self.tags, self.releases, self.files = {"v1.0"}, [], {}

    def answer(self, request):
        if request.path.startswith("/storage/"):
            assert TOKEN not in str(request.headers)
            return Reply(body=self.files[request.path.removeprefix("/storage/")])
        if request.headers.get(self.header, "").removeprefix("Bearer ") != TOKEN:
            return Reply(401)
        assert request.path.startswith(self.root)
        return self.route(f"{request.method} {request.path.removeprefix(self.root)}", request)

    def download(self, name):
        return Reply(302, headers={"Location": f"/storage/{name}"})


class GitHub(_Releases):
    """Its releases become immutable when they are published."""

    header, root = "Authorization", "/api/v3/repos/team/demo/"

    def reset(self):
        super().reset()
        self.assets, self.gives_digests, self._ids = {}, True, itertools.count(1)

    @property
    def variables(self):
        api = f"{self.url}/api/v3"
        return {"GITHUB_REPOSITORY": "team/demo", "GITHUB_API_URL": api, "GITHUB_TOKEN": TOKEN}

    def state(self):
        shown = len(self.releases) == 1 and not self.releases[0]["draft"]
        return dict(self.files) if shown else None

    def add_release(self, **fields):
        url = f"{self.url}{self.root}releases/1/assets{{?name,label}}"
        self.releases.append({"id": 1, "upload_url": url, "body": None, **fields})
        return self.releases[-1]

    def add_asset(self, name, state="uploaded"):
        asset = {"id": next(self._ids), "name": name.replace("+", "."), "label": name}
        self.assets[asset["id"]] = asset | {"state": state}
        return self.assets[asset["id"]]

    def route(self, what, request):
        def page(items):
            size, number = int(request.query["per_page"]), int(request.query["page"])
            return json_reply(items[(number - 1) * size : number * size])

        if found := re.fullmatch("GET git/ref/tags/(.+)", what):
            return json_reply({}) if found[1] in self.tags else Reply(404)
        if found := re.fullmatch("GET releases/tags/(.+)", what):
            shown = [r for r in self.releases if r["tag_name"] == found[1] and not r["draft"]]
            return json_reply(shown[0]) if shown else Reply(404)
        if found := re.fullmatch(r"(GET|DELETE) releases/assets/(\d+)", what):
            if found[1] == "GET":
                return self.download(self.assets[int(found[2])]["label"])
            return Reply(204) if self.assets.pop(int(found[2]), None) else Reply(404)
        match what:
            case "GET releases":
                return page(self.releases)
            case "POST releases":
                return json_reply(self.add_release(**json.loads(request.body)), 201)
            case "PATCH releases/1":
                self.releases[0] |= json.loads(request.body) | {"immutable": True}
                return json_reply(self.releases[0])
            case "GET releases/1/assets":
                return page(list(self.assets.values()))
        assert what == "POST releases/1/assets"
        name = request.query["name"]
        if self.releases[0].get("immutable") or any(
            a["label"] == name for a in self.assets.values()
        ):
            return Reply(422)
        asset, self.files[name] = self.add_asset(name), request.body
        if self.gives_digests:
            asset["digest"] = f"sha256:{hashlib.sha256(request.body).hexdigest()}"
        return json_reply(asset, 201)


class GitLab(_Releases):
    """A second file of one name takes the first's place."""

    header, root = "JOB-TOKEN", "/api/v4/projects/5/"

    @property
    def variables(self):
        return {"CI_PROJECT_ID": "5", "CI_API_V4_URL": f"{self.url}/api/v4", "CI_JOB_TOKEN": TOKEN}

    def state(self):
        (release,) = self.releases
        names = [each["url"].rpartition("/")[2] for each in release["assets"]["links"]]
        assert len(names) == len(self.files)
        return dict(self.files)

    def route(self, what, request):
        if found := re.fullmatch("GET repository/tags/(.+)", what):
            return json_reply({}) if found[1] in self.tags else Reply(404)
        if found := re.fullmatch(r"(GET|PUT) packages/generic/[\w-]+/[\w.+]+/([^/]+)", what):
            if found[1] == "PUT":
                self.files[found[2]] = request.body
                return json_reply({"message": "201 Created"}, 201)
            return self.download(found[2]) if found[2] in self.files else Reply(404)
        if what == "POST releases":
            if self.releases:
                return Reply(409)
            self.releases.append(json.loads(request.body) | {"assets": {"links": []}})
            return json_reply(self.releases[0], 201)
        found = re.fullmatch("(GET|POST) releases/(.+?)(/assets/links)?", what)
        if not self.releases or self.releases[0]["tag_name"] != found[2]:
            return Reply(404)
        if found[1] == "GET":
            return json_reply(self.releases[0])
        links, link = self.releases[0]["assets"]["links"], json.loads(request.body)
        if any(each["name"] == link["name"] for each in links):
            return Reply(400)
        links.append(link)
        return json_reply(link, 201)
