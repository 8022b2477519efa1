"""A local server that stands in for each forge, and the variables of a job on it."""

import json

from support.http import Reply, Server, json_reply


def job_variables(forge, url):
    """Of a job for pull request 7."""
    return {
        "github": {
            "GITHUB_REPOSITORY": "team/demo",
            "GITHUB_API_URL": f"{url}/api/v3",
            "GITHUB_REF": "refs/pull/7/merge",
            "GITHUB_TOKEN": "forge-token",
            "GITHUB_STEP_SUMMARY": "summary.md",
        },
        "gitlab": {
            "CI_PROJECT_ID": "5",
            "CI_PROJECT_URL": f"{url}/team/demo",
            "CI_MERGE_REQUEST_IID": "7",
            "CI_API_V4_URL": f"{url}/api/v4",
            "GITLAB_TOKEN": "forge-token",
        },
    }[forge]


class Forge(Server):
    """The comment APIs of GitHub and GitLab, as their documentation gives them."""

    def __init__(self):
        super().__init__()
        self.comments, self.read_only = [], False

    def add(self, author, body):
        self.comments.append({"id": len(self.comments) + 1, "body": body, "by": author})
        return self.comments[-1]

    def answer(self, request):
        gitlab = request.path.startswith("/api/v4/")
        me = "project-bot" if gitlab else "github-actions[bot]"
        if (
            request.headers.get("PRIVATE-TOKEN" if gitlab else "Authorization")
            != ("" if gitlab else "Bearer ") + "forge-token"
        ):
            return Reply(401)
        if request.path.endswith("/user") and gitlab:
            return json_reply({"username": me})
        if request.path.endswith("/user") or (self.read_only and request.method != "GET"):
            return json_reply({"message": "Resource not accessible by integration"}, 403)
        listing = (
            "/api/v4/projects/5/merge_requests/7/notes"
            if gitlab
            else "/api/v3/repos/team/demo/issues/7/comments"
        )
        if request.method == "GET":
            assert request.path in (listing, "/api/v3/repositories/1/issues/7/comments")
            page, size = (
                int(request.query.get("page", 1)),
                min(int(request.query.get("per_page", 30)), 100),
            )
            link = {
                "Link": (
                    f"<{self.url}/api/v3/repositories/1/issues/7/comments?per_page={size}&page="
                    f'{page + 1}>; rel="next"'
                )
            }
            more = (
                ({"X-Next-Page": page + 1} if gitlab else link)
                if page * size < len(self.comments)
                else {}
            )
            who, name = ("author", "username") if gitlab else ("user", "login")
            shown = self.comments[:: -1 if gitlab else 1][(page - 1) * size : page * size]
            return json_reply([{**each, who: {name: each["by"]}} for each in shown], headers=more)
        body = json.loads(request.body)["body"]
        if len(body) > 65_536:
            return Reply(422)
        if request.method == "POST":
            assert request.path == listing
            return json_reply(self.add(me, body), 201)
        where, _, number = request.path.rpartition("/")
        assert (request.method, where) == (
            ("PUT", listing) if gitlab else ("PATCH", "/api/v3/repos/team/demo/issues/comments")
        )
        self.comments[int(number) - 1]["body"] = body
        return json_reply({})
