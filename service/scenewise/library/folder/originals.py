"""A photo's original is served only from under the served folder, and only as it was indexed."""

import os

from scenewise.domain.files import file_id, is_below
from scenewise.domain.photos import Photo
from scenewise.errors import NotFound
from scenewise.library.folder.files import hash_file
from scenewise.library.folder.tree import Tree
from scenewise.library.sources import stamp_of


def original_path(photo: Photo, tree: Tree | None) -> str:
    """A client can store any path, so the one that is opened comes from the tree."""
    if photo.file is None:
        raise NotFound("The photo is not from a folder, so the server has only its preview.", "id")
    if tree is None or not is_below(photo.id, file_id(tree.root)):
        raise NotFound("The photo's file is not in a folder that this server was started with.", "id")
    if (file := tree.files.get(photo.id)) is None or not os.path.isfile(path := os.path.realpath(file.path)):
        raise NotFound("The photo's file has been moved or deleted, or its drive is away.", "id")
    if not path.startswith(os.path.join(tree.root, "")):
        raise NotFound("The photo's file is a link that leads out of the served folder.", "id")
    try:
        with open(path, "rb") as opened:
            stamp = stamp_of(os.fstat(opened.fileno()))
    except OSError as error:
        raise NotFound(f"The photo's file cannot be read: {error.strerror}.", "id") from error
    if stamp != photo.file.stamp and hash_file(path) != photo.content_hash:
        raise NotFound("The photo's file has changed since it was indexed.", "id")
    return path
