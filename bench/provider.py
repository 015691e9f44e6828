"""An OpenAI-style provider that answers at once. It prints its port.

The path /KILOBYTES/v1 streams that much text, /0/v1 a few words, and /plain/v1 the same few words unstreamed.
KILOBYTES-quotes streams quotes, and KILOBYTES-spaces streams spaces before the few words.
"""

import asyncio
import json
import re
from functools import cache

WORDS = "Hello from the instant provider."
USAGE = {"prompt_tokens": 10, "completion_tokens": 6, "total_tokens": 16}


@cache
def response(shape: bytes) -> bytes:
    if shape == b"plain":
        choice = {"index": 0, "message": {"role": "assistant", "content": WORDS}, "finish_reason": "stop"}
        kind, body = "application/json", json.dumps({"id": "1", "model": "m", "choices": [choice], "usage": USAGE})
    else:
        kilobytes, _, filling = shape.decode().partition("-")
        texts = [{"": "x", "quotes": '"', "spaces": " "}[filling] * 1000] * int(kilobytes)
        if not "".join(texts).strip():
            texts.append(WORDS)
        chunks: list[object] = [{"choices": [{"delta": {"content": text}}]} for text in texts]
        chunks += [{"choices": [{"delta": {}, "finish_reason": "stop"}]}, {"choices": [], "usage": USAGE}]
        kind, body = "text/event-stream", "".join(f"data: {json.dumps(c)}\n\n" for c in chunks) + "data: [DONE]\n\n"
    return f"HTTP/1.1 200 OK\r\ncontent-type: {kind}\r\ncontent-length: {len(body)}\r\n\r\n{body}".encode()


class Instant(asyncio.Protocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        self.transport, self.unread = transport, bytearray()

    def data_received(self, data: bytes) -> None:
        self.unread += data
        end = self.unread.find(b"\r\n\r\n")
        length = re.search(rb"(?i)content-length: (\d+)", self.unread[:end])
        if end >= 0 and length and len(self.unread) >= end + 4 + int(length[1]):
            self.transport.write(response(bytes(self.unread[:40].split(b"/")[1])))
            self.unread.clear()


async def main() -> None:
    server = await asyncio.get_running_loop().create_server(Instant, "127.0.0.1", 0, backlog=1024)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
