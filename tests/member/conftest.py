from support.hub_fixtures import fitted, net  # noqa: F401
