"""Looks at wavetap's pages in headless Chromium."""

import contextlib
import json
import shutil

from playwright.sync_api import sync_playwright

from harness.needs import missing


@contextlib.contextmanager
def chromium():
    program = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    if not program:
        missing("Chromium")
    with sync_playwright() as playwright:
        flags = [
            "--disable-gpu",
            "--disable-quic",
            "--disable-site-isolation-trials",
        ]  # Frames share a process.
        with contextlib.closing(playwright.chromium.launch(executable_path=program, args=flags)) as browser:
            yield browser


class Page:
    """A local file, once it is drawn. `problems` has what it asked the network for, and its errors."""

    def __init__(self, browser, path, **options):
        self.problems = []
        self.tab = browser.new_page(offline=True, **{"viewport": {"width": 1280, "height": 900}} | options)
        self.tab.set_default_timeout(240_000)
        local = (path.as_uri(), "data:", "blob:")
        self.tab.on("request", lambda r: r.url.startswith(local) or self.problems.append(f"request: {r.url}"))
        self.tab.on("pageerror", lambda error: self.problems.append(str(error)))
        # A request that the page's policy stops is one of these.
        self.tab.on("console", lambda line: line.type == "error" and self.problems.append(line.text))
        self.tab.goto(path.as_uri())
        for frame in self.tab.frames:
            if frame.parent_frame:  # Chromium does not paint a frame that is out of sight.
                frame.frame_element().evaluate('(element) => element.scrollIntoView({block: "nearest"})')
            frame.wait_for_function(_DRAWN)

    def text(self, selector="body"):
        return "\n".join(self.tab.locator(selector).all_inner_texts())

    def figures(self, name):
        return [
            Figure(self.tab, frame, index)
            for frame in self.tab.frames
            for index, found in enumerate(frame.evaluate(_NAMES))
            if found == name
        ]

    def figure(self, name):
        (figure,) = self.figures(name)
        return figure


_NAMES = "() => window.Bokeh?.documents.map((d) => d.roots()[0].name) ?? []"
_DRAWN = """() => {
  const documents = window.Bokeh?.documents ?? []
  return documents.length == document.querySelectorAll("figure").length &&
    documents.every((d) => d.is_idle && d.get_model_by_name("boxes")?.get_length() !== 0)
}"""
_PAINTED = "() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"


class Figure:
    """One of Bokeh's figures. Places on it are in the units of its data."""

    def __init__(self, tab, frame, index):
        self.tab, self.frame = tab, frame
        self._plot = f"Bokeh.documents[{index}].roots()[0]"

    def run(self, body, argument=None):
        given = f"const plot = {self._plot}, view = Bokeh.index.find_one(plot)"
        return self.frame.evaluate(f"async (argument) => {{ {given}; {body} }}", argument)

    def rows(self, source):
        body = """const {data} = plot.document.get_model_by_name(argument)
        return JSON.stringify(Object.entries(data).map(([name, column]) => [name, Array.from(column)]))"""
        columns = dict(json.loads(self.run(body, source)))
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def _reveal(self):
        self.run('view.el.scrollIntoView({block: "nearest"})')

    def window(self):
        return self.run("return [plot.x_range.start, plot.x_range.end]")

    def show(self, start, end):
        self._reveal()
        self.run("plot.x_range.setv({start: argument[0], end: argument[1]})", [start, end])
        self.frame.evaluate(_PAINTED)

    def tracks(self):
        """The labels at its left, by their places."""
        at, labels = self.run("const {at, labels} = plot.left[0].formatter.args; return [at, labels]")
        return dict(zip(at, labels, strict=True))

    def hover(self, x, y, first_line):
        """Rest the mouse there until a tooltip begins so. Return its lines."""
        tip = self.frame.locator(".wavetap-tip").filter(has=self.frame.get_by_text(first_line, exact=True))
        body = """const {left, top} = view.canvas_view.el.getBoundingClientRect()
        const {x_scale, y_scale} = view.frame
        return [left + x_scale.compute(argument[0]), top + y_scale.compute(argument[1])]"""
        self._reveal()
        for attempt in range(1000):  # A move that comes before the scroll is painted is lost.
            left, top = self.run(body, [x, y])
            if self.frame.parent_frame:
                around = self.frame.frame_element().bounding_box()
                left, top = left + around["x"], top + around["y"]
            self.tab.mouse.move(left, top + attempt % 2)
            self.frame.evaluate(_PAINTED)
            if shown := tip.all_inner_texts():
                return shown[0].splitlines()
        raise AssertionError(self.frame.locator(".wavetap-tip").all_inner_texts())

    def hover_on(self, box):
        return self.hover((box["left"] + box["right"]) / 2, (box["top"] + box["bottom"]) / 2, box["name"])

    def click_on(self, box):
        """Press and release in one step: Bokeh takes a slow click, as on a busy machine, for a long press."""
        body = """const {left, top} = view.canvas_view.el.getBoundingClientRect()
        const clientX = left + view.frame.x_scale.compute((argument.left + argument.right) / 2)
        const clientY = top + view.frame.y_scale.compute((argument.top + argument.bottom) / 2)
        const mouse = {clientX, clientY, pointerId: 1, pointerType: "mouse", isPrimary: true, buttons: 1}
        for (const type of ["pointerdown", "pointerup"])
          view.canvas_view.events_el.dispatchEvent(new PointerEvent(type, mouse))"""
        self.run(body, box)

    def changed_from(self, window):
        """Wait until it shows another window, and return that."""
        moved = f"([a, b]) => {self._plot}.x_range.start != a || {self._plot}.x_range.end != b"
        self.frame.wait_for_function(moved, arg=window)
        self.frame.evaluate(_PAINTED)
        return self.window()
