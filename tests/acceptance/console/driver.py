"""Works the console in a browser page, and notes whatever a page must never do."""

import subprocess
from contextlib import contextmanager
from urllib.parse import quote, urlencode

from playwright.sync_api import expect

expect.set_options(timeout=30_000)

_NAVIGATE = """hash => new Promise((resolve) => {
    addEventListener("hashchange", () => resolve(), { once: true });
    if (location.hash === hash) resolve();
    location.hash = hash;
})"""

# Sweeps the cursor back and forth over every cell, and gathers what the readout says.
_READ_PLOT = """area => {
    const readout = document.querySelector("output");
    const press = (key) => {
        const before = readout.value;
        area.dispatchEvent(new KeyboardEvent("keydown", { key }));
        return readout.value !== before;
    };
    const seen = new Set();
    const sweep = (key) => { do seen.add(readout.value); while (press(key)); };
    press("Home");
    let row = 0;
    do sweep(row++ % 2 ? "ArrowLeft" : "ArrowRight"); while (press("ArrowDown"));
    return [...seen].join("\\n");
}"""

_TIDY = """() => {
    document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
    document.getElementById("transfers")?.replaceChildren();
}"""

_READ_TABLE = "table => [...table.rows].map((row) => [...row.cells].map((c) => c.textContent))"

_READ_FACTS = """list => Object.fromEntries(
    [...list.children].map((pair) => [...pair.children].map((part) => part.textContent)))"""


def route(*parts, **query):
    path = "/".join(quote(part, safe="") for part in parts)
    return f"#/{path}?{urlencode(query)}" if query else f"#/{path}"


def path_of(session, name):
    return f"{session.path}/programs/{quote(name, safe='')}"


def store(session, name, program):
    session.client.request("PUT", path_of(session, name), program).ok()


def describe(session, name):
    return session.client.request("GET", path_of(session, name))


class Console:
    def __init__(self, page):
        self.page = page
        self.url = None
        self.faults = []
        self.requests = []
        self.dialog = page.get_by_role("dialog")
        self.transfers = page.get_by_role("region", name="Transfers")
        self.problem = page.locator("main").get_by_role("alert")
        self.readout = page.locator("output")
        self.plot = page.get_by_role("application")
        page.on("pageerror", lambda error: self.faults.append(f"uncaught: {error}"))
        page.on("dialog", self._on_native_dialog)
        page.on("console", self._on_message)
        page.on("request", self._on_request)

    def _on_native_dialog(self, dialog):
        self.faults.append(f"{dialog.type}: {dialog.message}")
        dialog.dismiss()

    def _on_message(self, message):
        """Violations of the content security policy come this way. So do the API's refusals."""
        is_refusal = "/v1/" in message.location["url"] and "Failed to load" in message.text
        is_outage = "ERR_CONNECTION_REFUSED" in message.text
        if message.type == "error" and not (is_refusal or is_outage):
            self.faults.append(f"logged: {message.text}")

    def _on_request(self, request):
        self.requests.append(request)
        if not request.url.startswith(self.url):
            self.faults.append(f"a request to {request.url}")

    def aim_at(self, url):
        if self.url != f"{url}/":
            self.unload()
        self.url = f"{url}/"
        self.requests = []
        return self

    def tidy(self):
        """Leaves the console loaded, on a page that holds nothing."""
        self.page.unroute_all()
        self.page.evaluate(_TIDY)
        self.open("nowhere", wait=False)

    def unload(self):
        if self.page.url.startswith("http"):
            self.page.evaluate("sessionStorage.clear()")
            self.page.goto("about:blank")
        self.page.unroute_all()

    def open(self, *parts, wait=True, **query):
        if self.page.url.startswith(self.url):
            self.page.evaluate(_NAVIGATE, route(*parts, **query))
        else:
            self.page.goto(self.url + route(*parts, **query))
        if wait:
            self.settle()

    def open_tensor(self, session, name, **query):
        self.open("sessions", session.name, "tensors", name, **query)

    def settle(self):
        self.page.locator("main:has(> div, > form):not(:has([aria-busy]))").wait_for()

    def enter_token(self, token):
        self.page.get_by_label("Token", exact=True).fill(token)
        self.page.keyboard.press("Enter")

    def button(self, name):
        scope = self.dialog if self.dialog.count() else self.page
        return scope.get_by_role("button", name=name, exact=True)

    def link(self, name):
        return self.page.locator("main").get_by_role("link", name=name, exact=True)

    def names(self):
        return self.page.locator("table .name")

    def table(self):
        """Its column labels, its row labels, and its rows."""
        head, *rows = self.page.locator("table").evaluate(_READ_TABLE)
        return head[1:], [row[0] for row in rows], [row[1:] for row in rows]

    def figures(self):
        return self.page.locator(".figures dl:has(> :nth-child(3))").evaluate(_READ_FACTS)

    def cells(self):
        """What the readout says of each cell of a heat map, or each bin of a histogram."""
        return self.plot.evaluate(_READ_PLOT).split("\n")

    def drop(self, *paths):
        """As the operating system would, which a synthetic DOM event is not."""
        devtools = self.page.context.new_cdp_session(self.page)
        data = {"items": [], "files": [str(path) for path in paths], "dragOperationsMask": 1}
        for kind in ("dragEnter", "dragOver", "drop"):
            event = {"type": kind, "x": 400, "y": 300, "data": data}
            devtools.send("Input.dispatchDragEvent", event)
        devtools.detach()

    @contextmanager
    def holding(self, pattern):
        """The block causes a request, which then waits for `release`."""
        self._held = None
        self.page.route(pattern, self._hold, times=1)
        with self.page.expect_request(pattern):
            yield
        while not self._held:
            self.page.wait_for_timeout(10)

    def _hold(self, route):
        self._held = route

    def release(self):
        self._held.continue_()

    def copy_curl(self):
        self.button("Copy as curl").click()
        expect(self.page.get_by_text("Copied.")).to_be_visible()
        return self.page.evaluate("navigator.clipboard.readText()")


def run_in_shell(command, folder, **variables):
    """Its standard output."""
    script = folder / "copied.sh"
    script.write_text(command)
    env = {"PATH": "/usr/bin:/bin", **variables}
    done = subprocess.run(
        ["sh", "-e", script], cwd=folder, env=env, capture_output=True, check=True
    )
    return done.stdout.decode()
