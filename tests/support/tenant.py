from support.api import Api, unique


class Tenant:
    """A new organization with one user, whose key `api` holds."""

    def __init__(self, server, role="member"):
        self.server = server
        self.id = server.api.post("/admin/api/v1/orgs", {"name": unique("org")})["id"]
        self.path = f"/admin/api/v1/orgs/{self.id}"
        user = {"email": f"{unique()}@example.com", "role": role}
        self.user_id = server.api.post(f"{self.path}/users", user)["id"]
        self.api = self.issue_key(user_id=self.user_id)

    def issue_key(self, allowed_surfaces=("native",), **fields):
        body = {"name": unique("key"), "allowed_surfaces": allowed_surfaces} | fields
        return Api(self.server, self.server.api.post(f"{self.path}/api-keys", body)["secret"])
