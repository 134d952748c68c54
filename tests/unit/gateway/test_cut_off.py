import asyncio
import socket

import httpx
import uvicorn

from souveraine_gateway.http.cut_off import CutOffMiddleware


async def test_a_request_that_outlasts_the_drain_is_told_to_try_again():
    arrived, stopping = asyncio.Event(), asyncio.Future()

    async def never_answers(scope, receive, send):
        arrived.set()
        await asyncio.Future()

    app = CutOffMiddleware(never_answers, stopping)
    server = uvicorn.Server(uvicorn.Config(app, lifespan="off", log_config=None, timeout_graceful_shutdown=0))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        serving = asyncio.create_task(server.serve([listener]))
        async with httpx.AsyncClient(trust_env=False, timeout=120) as http:
            asking = asyncio.create_task(http.post(url))
            await arrived.wait()
            server.should_exit = True
            stopping.set_result(None)
            response = await asking
        await serving
    assert (response.status_code, response.headers["Retry-After"]) == (503, "1")
    assert "same otid" in response.json()["detail"]
