import asyncio

import mner


class Awaiting:
    """Drives an `AsyncClient` from blocking code."""

    def __init__(self, address, **settings):
        async def connect():
            return mner.AsyncClient(address, **settings)

        self.runner = asyncio.Runner()
        self.client = self.runner.run(connect())

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()
        self.runner.close()

    def __getattr__(self, name):
        return lambda *arguments: self.runner.run(getattr(self.client, name)(*arguments))

    def annotate_stream(self, *arguments):
        async def step():
            return await anext(results, None)

        results = self.client.annotate_stream(*arguments)
        yield from iter(lambda: self.runner.run(step()), None)
