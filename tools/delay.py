"""A distant server, imitated: passes bytes to a local port and back, each way after a delay."""

import asyncio
import threading
from asyncio import StreamReader, StreamWriter
from contextlib import suppress


class Link:
    """Use its `port` in place of the server's. `round_trip` is in seconds, and can be changed."""

    def __init__(self, server_port: int) -> None:
        self.server_port, self.round_trip, self.loop = server_port, 0.0, asyncio.new_event_loop()
        threading.Thread(target=self.loop.run_forever, daemon=True).start()
        starting = asyncio.start_server(self._connect, "127.0.0.1", 0)
        self.server = asyncio.run_coroutine_threadsafe(starting, self.loop).result()
        self.port = self.server.sockets[0].getsockname()[1]

    def close(self) -> None:
        self.loop.call_soon_threadsafe(self.server.close)

    async def _connect(self, reader: StreamReader, writer: StreamWriter) -> None:
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self.server_port)
        await asyncio.gather(self._forward(reader, far_writer), self._forward(far_reader, writer))

    async def _forward(self, reader: StreamReader, writer: StreamWriter) -> None:
        def send(chunk: bytes) -> None:
            if not writer.is_closing():
                writer.write(chunk)

        with suppress(ConnectionError):
            while chunk := await reader.read(2**16):
                self.loop.call_later(self.round_trip / 2, send, chunk)
        self.loop.call_later(self.round_trip / 2, writer.close)
