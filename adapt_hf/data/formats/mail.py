"""Mail: a row for each message of an mbox file, or for a file with one message."""

import email
import email.policy
import re
from collections.abc import Iterator
from email.message import Message
from html.parser import HTMLParser
from pathlib import Path

from ...errors import AdaptError
from ..cells import Record
from ..limits import MAX_MAIL_BYTES
from .textfile import format_suffix, open_bytes

SUFFIXES = (".eml", ".mbox")
# A body's own line that starts with `From ` is not always escaped, so the time of day must follow.
_ENVELOPE = re.compile(rb"From \S.{0,300}? \d\d?:\d\d.{0,40}\d{4}")
_HEADER = re.compile(rb"(?im)^(from|to|date|subject|message-id|received|return-path|mime-version|content-type): ")
_COLUMNS = ("from", "to", "date", "subject")
# Mail programs declare the narrower of these, and write the wider.
_WIDER = {"iso-8859-1": "cp1252", "gb2312": "gb18030", "ks_c_5601-1987": "cp949"}
_NOT_MAIL = (".txt", ".md", ".csv", ".tsv")
_UNSEEN = ("script", "style", "title")
_BLOCKS = ("br", "p", "div", "li", "tr", "td", "blockquote", "pre", "hr", *(f"h{level}" for level in range(1, 7)))


def is_mail(path: Path) -> bool:
    """Maildir's messages and Thunderbird's mailboxes have no suffix, so their first lines tell."""
    if format_suffix(path) in SUFFIXES or not path.is_file():
        return path.is_file()
    with open_bytes(path) as stream:
        head = re.split(rb"\n\r?\n", stream.read(20_000))[0]
    starts = _ENVELOPE.match(head) or (re.match(rb"[\w-]+: ", head) and format_suffix(path) not in _NOT_MAIL)
    return bool(starts) and len({name.lower() for name in _HEADER.findall(head)}) > 1


def is_mailbox(path: Path) -> bool:
    with open_bytes(path) as stream:
        return format_suffix(path) == ".mbox" or (format_suffix(path) != ".eml" and stream.read(5) == b"From ")


def mail_records(path: Path, encoding: str | None, predicting: bool) -> Iterator[Record]:
    """`encoding` is for a body that declares none. For training, an empty `label` says that no field is one."""
    for number, content in enumerate(_messages(path), 1):
        try:
            row = _row(email.message_from_bytes(content), encoding or "utf-8")
        except RecursionError as error:
            raise AdaptError(f"{path}, message {number}: its parts are nested too deeply. Remove it.") from error
        yield f"message {number}", row if predicting else row | {"label": ""}


def _messages(path: Path) -> Iterator[bytes]:
    """One at a time and from a gzipped file too, which `mailbox.mbox` cannot give."""
    content, is_box = bytearray(), None
    with open_bytes(path) as stream:
        while line := stream.readline(MAX_MAIL_BYTES):
            if not content and not (line := line.removeprefix(b"\xef\xbb\xbf")).strip():
                continue
            is_box = line.startswith(b"From ") if is_box is None else is_box
            if is_box and (_ENVELOPE.match(line) or (not content and line.startswith(b"From "))):
                yield from [bytes(content)] if content else []
                content = bytearray()
                continue
            content += line[1:] if is_box and re.match(rb">+From ", line) else line
            if len(content) > MAX_MAIL_BYTES:
                raise AdaptError(f"{path} has a message above the limit of {MAX_MAIL_BYTES:,} bytes. Remove it.")
    yield from [bytes(content)] if content else []


def _row(message: Message, encoding: str) -> dict[str, str]:
    raw = {name.lower(): " ".join(value.split()) for name, value in message.raw_items()}
    # As unstructured text, which is decoded and never refused, however malformed an address or date is.
    row = {name: str(email.policy.default.header_factory("subject", raw.get(name, ""))) for name in _COLUMNS}
    row["body"] = _body(message, encoding).replace("\r\n", "\n").strip()
    row["attachments"] = "; ".join(filter(None, (part.get_filename() for part in message.walk())))
    return row


def _body(part: Message, encoding: str) -> str:
    """The text of all parts but attachments. Of alternatives, the first that has any, which is the plain one."""
    if part.get_content_disposition() == "attachment" or (part.get_filename() and not part.is_multipart()):
        return ""
    if part.is_multipart():
        texts = [
            text for one in part.get_payload() if isinstance(one, Message) and (text := _body(one, encoding)).strip()
        ]
        return "\n".join(texts[:1] if part.get_content_subtype() == "alternative" else texts)
    content = part.get_payload(decode=True)
    if part.get_content_type() not in ("text/plain", "text/html") or not isinstance(content, bytes):
        return ""
    charset = part.get_content_charset("us-ascii")
    try:
        text = content.decode((_WIDER | {"us-ascii": encoding}).get(charset, charset), "surrogateescape")
    except (LookupError, ValueError):
        text = content.decode(errors="surrogateescape")  # the readers replace such bytes, and say where
    return _VisibleText.of(text) if part.get_content_subtype() == "html" else text


class _VisibleText(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self.unseen = False

    @classmethod
    def of(cls, html: str) -> str:
        parser = cls()
        parser.feed(html.replace("<![", "<! ["))  # Outlook's conditions, on which the parser may raise
        parser.close()
        return "\n".join(filter(None, (" ".join(line.split()) for line in "".join(parser.parts).split("\n"))))

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self.unseen = tag in _UNSEEN
        self.parts.append("\n" * (tag in _BLOCKS))

    def handle_endtag(self, tag: str) -> None:
        self.unseen = False
        self.parts.append("\n" * (tag in _BLOCKS))

    def handle_data(self, data: str) -> None:
        self.parts.append("" if self.unseen else data.replace("\n", " "))
