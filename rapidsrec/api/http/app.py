"""The routes."""

import asyncio
from concurrent.futures import Executor
from typing import Annotated, Any

from fastapi import Depends, FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Gauge,
    ProcessCollector,
    generate_latest,
)

from rapidsrec._version import __version__
from rapidsrec.api.http.guard import Guard
from rapidsrec.api.http.live_model import LiveModel
from rapidsrec.api.http.questions import QUESTIONS, Question
from rapidsrec.errors import RapidsrecError, shorten

SHOWN_FAULTS = 5


def _add_question(app: FastAPI, kind: Any, live: LiveModel, pool: Executor, **more: Any) -> str:
    async def answer(question: Question) -> JSONResponse:
        found = pool.submit(lambda: question.answer(live.model))
        return JSONResponse(await asyncio.wrap_future(found))

    async def from_query(question: Annotated[kind, Query()]) -> JSONResponse:
        return await answer(question)

    async def from_body(question: kind) -> JSONResponse:
        return await answer(question)

    name = kind.__name__.lower()
    app.get(f"/{name}", name=name, description=kind.__doc__, **more)(from_query)
    app.post(f"/{name}", name=name, description=kind.__doc__, **more)(from_body)
    return f"/{name}"


async def _malformed(request: Request, error: Any) -> JSONResponse:
    """Without the input, which may be large, or may not be valid JSON itself."""
    faults = [
        f"{shorten('.'.join(map(str, each['loc'])))}: {each['msg']}"
        for each in error.errors()[:SHOWN_FAULTS]
    ]
    return JSONResponse({"detail": "; ".join(faults)}, 422)


async def _refused(request: Request, error: Exception) -> JSONResponse:
    return JSONResponse({"detail": str(error)}, 400)


def build_app(live: LiveModel, token: str | None, pool: Executor) -> Guard:
    """The model answers on `pool`, so that health and refusals never wait for it."""
    app, registry = (
        FastAPI(title="rapidsrec", version=__version__, redoc_url=None),
        CollectorRegistry(),
    )
    app.add_exception_handler(RequestValidationError, _malformed)
    app.add_exception_handler(RapidsrecError, _refused)
    # This only lets the OpenAPI page ask for the token. The guard checks it.
    needs_token = [Depends(HTTPBearer(auto_error=False))] if token else []
    paths = [_add_question(app, each, live, pool, dependencies=needs_token) for each in QUESTIONS]
    ProcessCollector(registry=registry)
    for name, meaning, read in (
        ("loads", "Models taken up", lambda: live.loads),
        ("failures", "Models that did not load", lambda: live.failures),
    ):
        Gauge(f"rapidsrec_model_{name}", meaning, registry=registry).set_function(read)

    @app.get("/health")
    async def health() -> dict[str, Any]:
        """The status is "stale" while the folder holds a model that does not load."""
        return {"status": "stale" if live.is_stale else "ok", "loads": live.loads}

    @app.get("/metrics", dependencies=needs_token)
    async def metrics() -> Response:
        """For Prometheus."""
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    return Guard(app, token, [*paths, "/health", "/metrics"], registry)
