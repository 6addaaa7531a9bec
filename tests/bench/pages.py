"""Reading a page as a browser would."""

from html.parser import HTMLParser

MARKUP = "<script>alert('&')</script>"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(path.read_text())
        assert not {"script", "b", "link", "img"} & set(self.tags)
        assert not {"src", "href"} & self.attributes

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data
