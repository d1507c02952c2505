"""A picture is read from a multipart form, a raw body or a data URI.

Starlette's form parser decodes a part that has no filename as text, which corrupts a picture.
"""

import base64
import io
from dataclasses import dataclass
from typing import Any, cast

from fastapi import Request
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import Field, File, FormParser, parse_options_header

from scenewise.api.parameters import check_form, refuse_repeated
from scenewise.errors import InvalidRequest, TooLarge
from scenewise.settings import MEGABYTE

MAX_BATCH = 256
BINARY = {"type": "string", "format": "binary"}
_MAX_PARTS = 7 * MAX_BATCH + 16
_MAX_BOUNDARY = 256
_ADVICE = "Send the picture as the multipart part 'image', or as the body with an image/* Content-Type."


class Parts(dict[str, list[bytes]]):
    def __init__(self) -> None:
        self.file_names: list[str] = []
        """The nth is the file name of the nth `image`, which may be empty."""


@dataclass(frozen=True)
class Upload:
    image: bytes
    fields: dict[str, bytes]
    """These are the form's other parts and the query string's parameters."""
    file_name: str = ""


def request_body(**extra_fields: dict[str, Any]) -> dict[str, Any]:
    """Return the OpenAPI description of what `read_parts` accepts."""
    form = {"type": "object", "required": ["image"], "properties": {"image": BINARY, **extra_fields}}
    content = {"multipart/form-data": {"schema": form}, "image/*": {"schema": BINARY}}
    return {"requestBody": {"required": True, "content": content}}


async def read_parts(request: Request) -> Parts:
    """Return the parts, with at least one `image`. The query string's parameters count as parts too."""
    content_type = request.headers.get("content-type", "")
    parts = Parts()
    if content_type.lower().startswith("multipart/form-data"):
        parts = await _read_form(request, content_type)
    elif content_type.lower().startswith(("image/", "application/octet-stream")) or not content_type:
        parts["image"] = [b"".join([chunk async for chunk in request.stream()])]
        parts.file_names.append("")
    if "image" not in parts:
        raise InvalidRequest(f"The request has no picture. {_ADVICE}", "image")
    check_form(request, parts)
    for name in parts.keys() - {"image"}:
        if max(map(len, parts[name])) > MEGABYTE:
            raise TooLarge(f"{name}: a part of the form that is not a picture may be at most 1 MB.", name)
    for name, value in request.query_params.multi_items():
        parts.setdefault(name, []).append(value.encode())
    return parts


async def read_upload(request: Request) -> Upload:
    return single(await read_parts(request))


def single(parts: Parts) -> Upload:
    for name, values in parts.items():
        refuse_repeated(name, values)
    fields = {name: values[0] for name, values in parts.items()}
    return Upload(fields.pop("image"), fields, parts.file_names[0])


def split_batch(parts: Parts) -> list[Upload]:
    """The nth value of each field belongs to the nth `image`. An empty one counts as not given."""
    images = parts["image"]
    if len(images) > MAX_BATCH:
        raise InvalidRequest(f"A batch holds at most {MAX_BATCH} pictures.", "image")
    given = {name: values for name, values in parts.items() if name != "image"}
    for name, values in given.items():
        if len(values) != len(images):
            raise InvalidRequest(
                f"The form has {len(images)} 'image' and {len(values)} '{name}'. "
                f"Send one '{name}' for each picture, which may be empty, or none at all.",
                name,
            )
    return [
        Upload(image, {name: values[n] for name, values in given.items() if values[n]}, parts.file_names[n])
        for n, image in enumerate(images)
    ]


def decode_data_uri(uri: str, param: str) -> bytes:
    header, _, payload = uri.partition(",")
    if not header.lower().endswith(";base64"):
        raise InvalidRequest(f"{param}: a picture must be sent as data:image/...;base64,...", param)
    try:
        return base64.b64decode(payload)
    except ValueError as error:
        raise InvalidRequest(f"{param}: the data URI is not valid base64.", param) from error


async def _read_form(request: Request, content_type: str) -> Parts:
    parts = Parts()

    def keep(part: Field | File) -> None:
        if sum(map(len, parts.values())) >= _MAX_PARTS:
            raise InvalidRequest(
                f"The form has more than {_MAX_PARTS} parts. A batch holds at most {MAX_BATCH} pictures."
            )
        if isinstance(part, File):
            with cast(io.BytesIO, part.file_object) as file:
                value = file.getvalue()  # This makes no copy.
        else:
            value = part.value or b""
        parts.setdefault(name := (part.field_name or b"").decode(errors="replace"), []).append(value)
        if name == "image":
            parts.file_names.append((getattr(part, "file_name", None) or b"").decode(errors="replace"))

    boundary = parse_options_header(content_type)[1].get(b"boundary")
    if not boundary or len(boundary) > _MAX_BOUNDARY:
        raise InvalidRequest("The multipart Content-Type has no usable boundary. Let the HTTP client set it.")
    ended = []
    parser = FormParser(
        "multipart/form-data",
        on_field=keep,
        on_file=keep,
        on_end=lambda: ended.append(True),
        boundary=boundary,
        config={"MAX_MEMORY_FILE_SIZE": float("inf")},
    )
    try:
        async for chunk in request.stream():
            parser.write(chunk)
    except FormParserError as error:
        raise InvalidRequest(f"The multipart body is malformed: {error}") from error
    finally:
        parser.parser = None  # This breaks a reference cycle that would keep the upload in memory.
    if not ended:
        raise InvalidRequest("The multipart body lacks its closing boundary.")
    return parts
