from souveraine_gateway.api import ROUTERS
from souveraine_gateway.http.access import OAUTH_CALLBACKS, PUBLIC_PATHS


def test_the_document_holds_every_route_and_few_are_public():
    assert {"/v1/health", "/v1/sign-in", "/openapi.json", "/healthz", "/readyz"} == PUBLIC_PATHS
    unlisted = (route for router in ROUTERS for route in router.routes if not route.include_in_schema)
    # Static files, refusals that look nothing up, and the page that ends an OAuth sign-in.
    others = [route for route in unlisted if not route.path.startswith(OAUTH_CALLBACKS)]
    assert {route.endpoint.__module__.rpartition(".")[2] for route in others} <= {"viewport", "unsupported"}
