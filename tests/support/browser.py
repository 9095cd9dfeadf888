"""Playwright's assertions, imported on first use because `make test` does not install it."""


def expect(locator):
    from playwright import sync_api

    return sync_api.expect(locator)
