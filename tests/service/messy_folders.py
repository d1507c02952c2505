"""Picture files, the edits that people make to them, and a library that stores them with no model."""

import asyncio
import hashlib
import io
from dataclasses import replace
from functools import cache

from PIL import ExifTags, Image
from stored_photos import MODEL, PHOTO, listed, vector

from scenewise.domain.files import file_id
from scenewise.domain.photos import AddedPhoto, Edit, NewPhoto
from scenewise.errors import Conflict, InvalidRequest
from scenewise.library.analysis import make_preview
from scenewise.library.details import read_details
from scenewise.library.folder.sync import FolderSync
from scenewise.library.folder.tree import Tree
from scenewise.library.records import LocalRecords
from scenewise.library.sources import Absence
from scenewise_models.errors import InputError
from scenewise_models.pictures.decoding import decode


def jpeg(image, quality=90):
    image.save(file := io.BytesIO(), "JPEG", quality=quality)
    return file.getvalue()


def opened(data):
    return Image.open(io.BytesIO(data))


def tagged(data, taken=None, **tags):
    """Change EXIF as exiftool does, which leaves the compressed picture as it is."""
    exif = opened(data).getexif()
    exif.update({ExifTags.Base[name]: value for name, value in tags.items()})
    if taken:
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = taken
    rest = data[4 + int.from_bytes(data[4:6]) :] if data[2:4] == b"\xff\xe1" else data[2:]
    return b"\xff\xd8\xff\xe1" + (len(segment := exif.tobytes()) + 2).to_bytes(2) + segment + rest


def turned(data):
    return jpeg(opened(data).rotate(90, expand=True))


def next_in_burst(data):
    """The hand moves by half a percent of the width."""
    image = opened(data)
    return jpeg(image.resize(image.size, box=(image.width / 200, 0, *image.size)))


@cache
def analysed(data):
    try:
        picture = decode(data)
    except InputError as error:
        raise InvalidRequest(str(error)) from error
    facts = {
        "width": picture.width,
        "height": picture.height,
        "content_hash": hashlib.sha256(data).hexdigest(),
    }
    photo = replace(PHOTO, **facts, metadata={}, taken=read_details(data, [], []).taken)
    return NewPhoto(photo, vector(0), make_preview(picture), keep_metadata=True)


class Library(LocalRecords):
    """The decoder and the store are real. The API's tests run the same code with the models."""

    def __init__(self, store):
        super().__init__(store)
        self.store, self.added = store, []

    async def pictures_at_once(self):
        return 1

    async def add(self, collection, addition):
        new = analysed(addition.image)
        self.added.append(addition.id)
        photo = addition.applied_to(replace(new.photo, id=addition.id), is_stored=False).with_file(
            addition.file
        )
        if not (stored := self.store.put(collection, MODEL, [replace(new, photo=photo)])):
            raise Conflict("It is kept out.")
        return AddedPhoto(**vars(stored[0]))


class Folder:
    """A folder, and the collection `c` that it is indexed into."""

    def __init__(self, root, store):
        self.root, self.store, self.library = root, store, Library(store)
        root.mkdir(parents=True, exist_ok=True)

    def __truediv__(self, name):
        return self.root / name

    def write(self, name, data):
        (self / name).parent.mkdir(parents=True, exist_ok=True)
        (self / name).write_bytes(data)

    def id(self, name):
        return file_id(str(self / name))

    def scan(self, prune=False, exclude=(), below=""):
        async def run():
            await sync.load()
            removing = {Absence.LEFT_OUT, *([Absence.DELETED, Absence.AWAY] if prune else [])}
            await sync.apply(await sync.plan(), removing)

        self.library.added.clear()
        sync = FolderSync(self.library, Tree(str(self / below), exclude), "c", 100)
        asyncio.run(run())
        return sync

    def say(self, name, text):
        self.store.edit("c", self.id(name), Edit(caption=text, metadata={"note": text}))

    def photos(self):
        return {photo.id.removeprefix(self.id("") + "/"): photo for photo in listed(self.store)}

    def texts(self):
        """Return the edited captions by name, having checked that each has its metadata with it."""
        stored = self.photos().items()
        shown = {name: photo.caption if photo.caption_edited else None for name, photo in stored}
        assert shown == {name: photo.metadata.get("note") for name, photo in stored}
        return shown

    def aside(self):
        return self.store.records.set_aside("c", 1000, None).set_aside
