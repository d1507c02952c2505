"""The FastAPI application is assembled here."""

from concurrent.futures import Future

from fastapi import Depends, FastAPI, Security
from fastapi.security import HTTPBearer
from starlette.middleware.cors import CORSMiddleware
from starlette.types import Lifespan

from scenewise.api.dependencies import Services
from scenewise.api.errors import ErrorReply, handle_errors
from scenewise.api.middleware.abandonment import CancelAbandoned
from scenewise.api.middleware.access import AccessCheck
from scenewise.api.middleware.body_limit import BodyLimit
from scenewise.api.middleware.monitoring import Monitor, create_registry
from scenewise.api.parameters import check_query
from scenewise.api.routes import (
    adding,
    captions,
    collections,
    downloads,
    embeddings,
    files,
    keys,
    photos,
    rankings,
    search,
    set_aside,
    status,
)
from scenewise.settings import ServerSettings

_VERSIONED = (
    captions,
    embeddings,
    collections,
    adding,
    photos,
    search,
    rankings,
    downloads,
    set_aside,
    files,
    keys,
    status,
)


def create_app(settings: ServerSettings, services: Future[Services], lifespan: Lifespan[FastAPI]) -> FastAPI:
    """Until the `services` are loaded, the routes that need them answer 503."""
    app = FastAPI(
        title="scenewise",
        summary="Photo captions, scene graphs and text-to-image search.",
        version="1",
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        responses={kind: {"model": ErrorReply, "description": "An error."} for kind in ("4XX", "5XX")},
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.services, app.state.registry = services, create_registry(services)
    handle_errors(app)
    app.add_middleware(BodyLimit, max_body_mb=settings.max_body_mb, client_timeout=settings.client_timeout)
    app.add_middleware(CancelAbandoned)
    app.add_middleware(AccessCheck, settings=settings)
    if settings.allowed_origins:  # A browser's preflight has no key, so it is answered before AccessCheck.
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.allowed_origins,
            allow_methods=["*"],
            allow_headers=["*"],
            allow_private_network=True,
            expose_headers=["ETag", "Retry-After", "X-Request-ID", "Content-Disposition"],
        )
    app.add_middleware(Monitor, registry=app.state.registry)

    checks = [Depends(check_query)]
    app.include_router(status.unversioned_router, dependencies=checks)
    app.include_router(downloads.page_router, dependencies=checks)
    # AccessCheck enforces the key. This only declares it in the OpenAPI document.
    bearer = HTTPBearer(auto_error=False, description="An API key. A server with no keys needs none.")
    for routes in _VERSIONED:
        app.include_router(routes.router, prefix="/v1", dependencies=[Security(bearer), *checks])
    return app
