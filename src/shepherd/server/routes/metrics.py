"""`/metrics`, for Prometheus. No label holds a name, a path or a prompt."""

from fastapi import Response
from fastapi.responses import PlainTextResponse

from shepherd.server.context import TheServices, new_router

router = new_router()


@router.get("/metrics", response_class=PlainTextResponse)
async def get_metrics(services: TheServices) -> Response:
    from shepherd.server import metrics  # Most servers are never scraped.

    return Response(metrics.render(services), media_type=metrics.CONTENT_TYPE)
