"""Small documents of each format, and uploading them."""

import base64
import io
import uuid

import docx

from tests.support.waiting import wait_until

SCAN = object()
"""A page that is only an image."""
IMAGE = b"q 500 0 0 700 50 50 cm BI /W 2 /H 2 /BPC 8 /CS /G ID \x00\xff\xff\x00 EI Q"
_LOCK = b"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <%s> /U <%s> >> /ID [<01> <01>]" % (
    b"ab" * 32,
    b"cd" * 32,
)


def pdf(*pages, locked=False, under=b"", page_keys=b"", catalog_keys=b""):
    """Each page is lines of Latin text, or `SCAN`. The empty password does not open one that is `locked`.

    `under` is drawn before each page's text.
    """
    kids = b" ".join(b"%d 0 R" % (4 + 2 * index) for index in range(len(pages)))
    objects = [
        b"<< /Type /Catalog /Pages 2 0 R %s >>" % catalog_keys,
        b"<< /Type /Pages /Kids [%s] /Count %d >>" % (kids, len(pages)),
        b"<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>",
    ]
    for page in pages:
        if page is SCAN:
            content = IMAGE
        else:
            lines = (b"<%s> Tj T*" % line.encode("cp1252").hex().encode() for line in page.split("\n"))
            content = b"%s BT /F1 10 Tf 13 TL 40 750 Td %s ET" % (under, b" ".join(lines))
        objects += [
            b"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Resources << /Font << /F1 3 0 R >> >>"
            b" /Contents %d 0 R %s >>" % (len(objects) + 2, page_keys),
            b"<< /Length %d >>\nstream\n%s\nendstream" % (len(content), content),
        ]
    file, offsets = io.BytesIO(), []
    file.write(b"%PDF-1.4\n")
    for number, body in enumerate(objects, 1):
        offsets.append(file.tell())
        file.write(b"%d 0 obj\n%s\nendobj\n" % (number, body))
    table, size = file.tell(), len(objects) + 1
    file.write(b"xref\n0 %d\n0000000000 65535 f \n" % size)
    file.writelines(b"%010d 00000 n \n" % offset for offset in offsets)
    file.write(
        b"trailer\n<< /Size %d /Root 1 0 R %s >>\nstartxref\n%d\n%%%%EOF\n" % (size, _LOCK * locked, table)
    )
    return file.getvalue()


def word_file(fill):
    """A DOCX file, which `fill` is given to write in."""
    document, file = docx.Document(), io.BytesIO()
    fill(document)
    document.save(file)
    return file.getvalue()


def new_folder(letta, **fields):
    return letta.folders.create(name=f"docs-{uuid.uuid4().hex[:8]}", **fields)


def upload(letta, folder, name, content, /, **options):
    """The file once it has been read, or has failed."""
    content = content.encode() if isinstance(content, str) else content
    return finished(letta, letta.folders.files.upload(folder.id, file=(name, content), **options))


def finished(letta, file):
    def ended():
        now = letta.folders.files.retrieve(file.id, folder_id=file.source_id, include_content=True)
        return now.processing_status in ("completed", "error") and now

    return wait_until(ended, 120)


def file_part(name, content):
    data = base64.b64encode(content.encode() if isinstance(content, str) else content).decode()
    return {
        "type": "file",
        "file": {"filename": name, "file_data": f"data:application/octet-stream;base64,{data}"},
    }
