"""Someone who uses the console without a browser: reads pages, follows links, sends forms."""

import re
from html.parser import HTMLParser

import httpx

from adaptms_services.web.app import create_app
from adaptms_services.web.in_process import InProcess


class Page(HTMLParser):
    """A page's visible text, its elements as (tag, attributes), and its forms by their buttons."""

    def __init__(self, html):
        super().__init__()
        self.elements, self._words = [], []
        self.buttons, self._form, self._button = {}, None, None
        self.feed(html)
        self.text = " ".join("".join(self._words).split())

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))
        self._words.append(" " if tag in ("td", "th", "dt", "dd") else "")
        about = self.elements[-1][1]
        if tag == "form":
            self._form = about.get("action"), {}
        elif tag == "input" and about.get("type") == "hidden":
            self._form[1][about["name"]] = about["value"]
        self._button = about if tag == "button" else None

    def handle_data(self, data):
        if self._button is not None and self._form:
            own = {self._button["name"]: self._button["value"]} if "name" in self._button else {}
            action = self._button.get("formaction", self._form[0])
            self.buttons.setdefault(data, (action, self._form[1] | own))
            self._button = None
        if self.cdata_elem not in ("script", "style"):
            self._words.append(data)

    @property
    def ticks(self):
        """The values of the rows that can be ticked."""
        return [about["value"] for _, about in self.elements if about.get("form") == "ticked"]

    def all(self, tag, attribute):
        return [a[attribute] for name, a in self.elements if name == tag and attribute in a]


class Visitor:
    def __init__(self, app, token=None):
        self.app = app
        self.http = httpx.Client(
            base_url="http://localhost", transport=InProcess(app), follow_redirects=True
        )
        self.http.headers.update({"Authorization": f"Bearer {token}"} if token else {})

    @classmethod
    def of(cls, hub):
        app = create_app(hub, console=True)
        return cls(app, app.state.access.home_token)

    def colleague(self, role):
        return Visitor(self.app, self.app.state.hub.tokens.add(f"a {role}", role, "tester").token)

    def open(self, path, /, status=200, **query):
        return self._page(self.http.get(path, params=query or None), status)

    def send(self, path, /, status=200, files=None, **fields):
        return self._page(self.http.post(path, data=fields, files=files), status)

    def press(self, page, button, /, status=200, files=None, **fields):
        """Send the form of a button, with its hidden fields. `page` may be an address."""
        buttons = (self.open(page) if isinstance(page, str) else page).buttons
        action, hidden = next(form for text, form in buttons.items() if text.startswith(button))
        return self.send(action, status, files, **hidden | fields)

    def explore(self, start):
        """Every page that links lead to, by address. Each link must work."""
        pages, waiting = {}, [start]
        while waiting:
            if (path := waiting.pop()) in pages or path.startswith("#"):
                continue
            assert path.startswith("/") and not path.startswith("//")
            if path == "/api/backup":
                continue
            response = self.http.get(path)
            assert response.status_code == 200, (path, response.text[:2000])
            pages[path] = Page("" if path.startswith("/api/") else response.text)
            # Of the many pages of one kind, the first few stand for all.
            links = dict.fromkeys(pages[path].all("a", "href"))
            kind = [known.partition("?")[0] for known in [*pages, *waiting]]
            for link in (link for link in links if link not in pages and link not in waiting):
                if kind.count(link.partition("?")[0]) < 4:
                    waiting.append(link)
                    kind.append(link.partition("?")[0])
        return {path: page for path, page in pages.items() if not path.startswith("/api/")}

    def _page(self, response, status):
        page = Page(response.text)
        assert response.status_code == status, page.text
        return page


def confirming(page):
    """What the Store button of a preview sends."""
    return {"store": re.search(r'name="store" value="(\w+)"', page)[1]}
