"""A distant server, imitated: passes bytes to a local port and back, each way after a delay."""

import asyncio
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress


async def forward(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, delay: float) -> None:
    loop = asyncio.get_running_loop()
    with suppress(ConnectionError):
        while chunk := await reader.read(2**16):
            loop.call_later(delay, lambda chunk=chunk: writer.is_closing() or writer.write(chunk))
    loop.call_later(delay, writer.close)


@contextmanager
def delayed(port: int, round_trip: float) -> Iterator[int]:
    """Yields the port to use in place of `port`."""
    if not round_trip:
        yield port
        return

    async def connect(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        delay = round_trip / 2
        await asyncio.gather(forward(reader, far_writer, delay), forward(far_reader, writer, delay))

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    starting = asyncio.start_server(connect, "127.0.0.1", 0)
    server = asyncio.run_coroutine_threadsafe(starting, loop).result()
    try:
        yield server.sockets[0].getsockname()[1]
    finally:
        loop.call_soon_threadsafe(server.close)
