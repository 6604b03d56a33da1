"""Browser actions that the page tests share."""

from contextlib import contextmanager

PHONE = {"width": 360, "height": 640}


def upload_files(page, files, field="form [type=file]"):
    payloads = [{"name": n, "mimeType": "text/plain", "buffer": b} for n, b in files.items()]
    page.locator(field).set_input_files(payloads)


def download_file(page, button):
    """Click `button`, and return the downloaded file's name and text."""
    with page.expect_download() as event:
        page.get_by_role("button", name=button).click()
    return event.value.suggested_filename, event.value.path().read_text()


def locate_column(page, table, number):
    return page.locator(f"#{table} tbody td:nth-child({number})")


def drop_directory(page, directory):
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(directory)], "dragOperationsMask": 1}
    for event_type in ("dragEnter", "dragOver", "drop"):
        event = {"type": event_type, "x": 200, "y": 200, "data": data}
        session.send("Input.dispatchDragEvent", event)


@contextmanager
def delay_requests(page, pattern):
    """Hold the requests that match `pattern` until the block ends."""
    routes, is_holding = [], True
    page.route(pattern, lambda route: routes.append(route) if is_holding else route.fallback())
    yield
    is_holding = False
    for route in routes:
        route.continue_()


def format_cells(values):
    """Format numbers as the page does: with two decimals, or three significant digits below 1."""
    return [f"{value:#.3g}" if 0 < abs(value) < 1 else f"{value:.2f}" for value in values]


def fits_phone_width(page):
    return page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
