"""What the page's tests do again and again."""

import base64

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

WRITE_KEY = "sesame"
_GIVE = """([kind, given]) => {
    const files = Object.entries(given).map(([path, data]) => {
        const bytes = Uint8Array.from(atob(data), (c) => c.charCodeAt(0));
        const file = new File([bytes], path.split("/").at(-1), {lastModified: 1});
        return Object.defineProperty(file, "webkitRelativePath", {value: path.includes("/") ? path : ""});
    });
    const transfer = {types: ["Files"], items: [], files};
    const event = new Event(kind, {bubbles: true, cancelable: true});
    document.body.dispatchEvent(Object.assign(event, {dataTransfer: transfer, clipboardData: transfer}));
}"""


def give(page, files, kind="drop"):
    """Drops or pastes files, given by their paths. Firefox's driver cannot choose or drag a real folder."""
    expect(page.locator("nav [aria-current=page]")).to_be_attached()
    page.evaluate(_GIVE, [kind, {path: base64.b64encode(data).decode() for path, data in files.items()}])


def stored(server, collection, **params):
    return server.http.get(f"/v1/collections/{collection}/images", params=params).json()["images"]


def captions(server, collection):
    return {photo["id"]: photo["caption"] for photo in stored(server, collection)}


def edit(server, collection, photo_id, caption):
    path = f"/v1/collections/{collection}/images/{photo_id}"
    server.http.patch(path, json={"caption": caption}).raise_for_status()


def press(within, name):
    within.get_by_role("button", name=name, exact=True).first.click()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()


def answer(page, name):
    press(page.get_by_role("alertdialog"), name)


def go_back(page):
    """Playwright's own `go_back` waits in Firefox for a load, which a change of fragment does not cause."""
    page.evaluate(
        "new Promise((done) => { addEventListener('hashchange', done, {once: true}); history.back() })"
    )


def refuse(route, status, message):
    route.fulfill(status=status, headers={"Retry-After": "1"}, json={"error": {"message": message}})


def changed_reply(server, change):
    """Returns a route handler that gives the server's real reply to a GET, after `change` has altered it."""

    def handle(route):
        path = route.request.url.split("/", 3)[3]
        route.fulfill(json=change(server.http.get(f"/{path}").json()))

    return handle


def check_fits(page):
    """Nothing makes the window or an open dialog scroll sideways."""
    overflows = """() => [document.documentElement, ...document.querySelectorAll("dialog[open], .side")]
        .filter((one) => one.scrollWidth > one.clientWidth).map((one) => one.id || one.localName)"""
    assert not (overflowing := page.evaluate(overflows)), (page.url, overflowing)


def check_accessible(page):
    results = Axe().run(page)
    assert not results.violations_count, results.generate_report()
    check_fits(page)
