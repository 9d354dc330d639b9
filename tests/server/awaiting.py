import asyncio
import functools

import mner


class Awaiting:
    """Drives an `AsyncClient` from blocking code."""

    def __init__(self, address, client_type=mner.AsyncClient, **settings):
        async def connect():
            return client_type(address, **settings)

        self.runner = asyncio.Runner()
        self.client = self.runner.run(connect())

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()
        self.runner.close()

    def __getattr__(self, name):
        run = self._iterate if name.endswith("_stream") else self._call
        return functools.partial(run, getattr(self.client, name))

    def _call(self, method, *arguments):
        return self.runner.run(method(*arguments))

    def _iterate(self, method, *arguments):
        async def step():
            return await anext(results, None)

        results = method(*arguments)
        yield from iter(lambda: self.runner.run(step()), None)
