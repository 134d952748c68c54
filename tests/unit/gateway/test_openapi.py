from souveraine_gateway.api import ROUTERS
from souveraine_gateway.http.access import OAUTH_CALLBACKS, PUBLIC_PATHS
from souveraine_gateway.http.key_limits import check_key_limits
from souveraine_gateway.http.routing import http_routes


def test_the_document_holds_every_route_and_few_are_public():
    assert {"/v1/health", "/v1/sign-in", "/openapi.json", "/healthz", "/readyz"} == PUBLIC_PATHS
    unlisted = (route for route in http_routes(ROUTERS) if not route.include_in_schema)
    # Static files, refusals that look nothing up, and the page that ends an OAuth sign-in.
    others = [route for route in unlisted if not route.path.startswith(OAUTH_CALLBACKS)]
    assert {route.endpoint.__module__.rpartition(".")[2] for route in others} <= {"viewport", "unsupported"}


def test_every_route_checks_the_limits_of_a_key_first():
    for router in ROUTERS:
        assert router.dependencies[0].dependency is check_key_limits
