"""A person's words stay with their picture. Whatever takes a picture from its id passes through here.

The words of a picture that leaves are set aside, in the same transaction. They go to another file of that
picture if there is one, and otherwise wait for the picture to arrive again. They never displace other words.

For a photo that was added by id, the metadata describes the id, so only the caption is set aside. It returns
only under that id, because two tenants may upload the same picture.

Words move only while the transaction has its collection alone, so no other writer can take the same ones.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import PurePosixPath

from scenewise.domain.files import FileRecord, StoredFile, file_id, is_below
from scenewise.domain.photos import NewPhoto, Photo
from scenewise.domain.words import SetAside, Words
from scenewise.storage.likeness import Likeness, Sight, likeness, tone_of, tones_near
from scenewise.storage.sql import file_rows
from scenewise.storage.sql.photo_rows import PhotoRows
from scenewise.storage.sql.set_aside_rows import SetAsideRows


class Keeper:
    """A Keeper lasts for one transaction, which must end with `hand_on`."""

    def __init__(self, rows: PhotoRows) -> None:
        self._rows, self._aside = rows, SetAsideRows(rows)
        self._departed: dict[int, SetAside] = {}

    def put(self, additions: Sequence[NewPhoto], overwrite: bool) -> list[Photo]:
        """Insert photos whose ids are distinct, and return those that went in."""
        taken = self._rows.existing([new.photo.id for new in additions])
        wanted = [_with_tone(new) for new in additions if overwrite or new.photo.id not in taken]
        scanned = [new.photo.id for new in wanted if new.is_scanned]
        excluded = {one.id: one for one in file_rows.exclusions_under(self._rows, scanned)} if scanned else {}
        wanted = [new for new in wanted if not self._stays_out(new, excluded.get(new.photo.id))]
        outcomes = [self._replace(new) if new.photo.id in taken else (new, True) for new in wanted]
        any_aside = self._aside.any()
        takers = file_rows.may_take_a_place(self._rows, [new.photo for new in wanted if new.is_scanned])
        fresh = [
            self._welcome(new, any_aside, new.photo.id in takers) if is_other else new
            for new, is_other in outcomes
        ]
        if fresh:
            file_rows.lift_exclusions(self._rows, [new.photo.id for new in fresh])
            self._rows.insert(fresh)
        return [new.photo for new in fresh]

    def remove(self, photo: Photo) -> None:
        """Remove a photo whose file has gone."""
        self._depart(photo, Words.of(photo), from_file=True)
        self._rows.delete(photo.id)

    def mark_missing(self, photo: Photo) -> None:
        """The photo keeps its words. Another file of its picture gets them too, in case it never returns."""
        self._rows.update(photo.id, replace(photo, file=self._toned_file(photo), missing=True))
        if words := Words.of(photo):
            self._give_to_copy(words, photo.id, self._sight(photo))

    def hand_on(self) -> None:
        """Give the words that this transaction set aside to any other file of their picture."""
        while self._departed:
            _, entry = self._departed.popitem()
            if entry.from_file and self._give_to_copy(entry.words(), entry.id, self._sight(entry)):
                self._aside.delete(entry)

    def restore(self, entry: SetAside, photo: Photo) -> Photo:
        """Put the words on a photo that a user chose. Words that they displace are set aside in turn."""
        self._aside.delete(entry)
        if not entry.words().fit(photo):
            self._set_aside(photo, _movable_words(photo, photo.file is not None), photo.file is not None)
        self._rows.update(photo.id, restored := entry.words().onto(photo))
        return restored

    def erase(self, photo: Photo) -> None:
        """Delete a photo at a user's wish, with what it set aside, and keep its file out."""
        for entry in self._aside.under(photo.id):
            if not entry.from_file or likeness(self._sight(entry), self._sight(photo)):
                self._aside.delete(entry)
        if record := self._toned_file(photo):
            file_rows.exclude(self._rows, StoredFile(photo.id, photo.content_hash, record))
        self._rows.delete(photo.id)

    def _stays_out(self, new: NewPhoto, excluded: StoredFile | None) -> bool:
        """An excluded file has changed. Its preview is erased, so only its tone says that it is the same."""
        if not (excluded and new.photo.file and excluded.file.tone in tones_near(new.photo.file.tone)):
            return False
        file_rows.exclude(self._rows, StoredFile(excluded.id, new.photo.content_hash, new.photo.file))
        return True

    def _replace(self, new: NewPhoto) -> tuple[NewPhoto, bool]:
        """Delete the photo that has the new one's id. Also return whether the new one is another picture."""
        photo, earlier = new.photo, self._rows.get(new.photo.id)
        is_other = not likeness(self._sight(earlier), _sight(photo, new.preview))
        from_file = bool(earlier.file or photo.file)
        if new.keep_metadata and not (is_other and from_file):
            photo = replace(photo, metadata=earlier.metadata)
        words = _movable_words(earlier, from_file)
        if is_other:
            self._depart(earlier, words, from_file)
        elif not words.are_on(photo := photo.with_edit_of(earlier)):
            self._set_aside(earlier, words, from_file)
        if photo.file and new.is_scanned:
            moved_from = earlier.file.moved_from if earlier.file and not is_other else None
            photo = photo.with_file(replace(photo.file, moved_from=moved_from))
        self._rows.delete(earlier.id)
        return replace(new, photo=photo), is_other

    def _welcome(self, new: NewPhoto, any_aside: bool, may_take_place: bool) -> NewPhoto:
        """Give a picture that is new under its id the words that wait for it."""
        if not (any_aside or may_take_place):
            return new
        photo, sight = new.photo, _sight(new.photo, new.preview)
        tones = tones_near(photo.file.tone) if photo.file else []
        if any_aside:
            others = self._aside.lookalikes(photo.content_hash, tones) if photo.file else []
            others.sort(key=lambda entry: (entry.content_hash != photo.content_hash, -entry.number))
            for entry in self._aside.under(photo.id) + [entry for entry in others if entry.from_file]:
                if entry.words().fit(photo) and _is_same(entry.id, self._sight(entry), photo.id, sight):
                    self._aside.delete(entry)
                    self._departed.pop(entry.number, None)
                    return replace(new, photo=_inheriting(photo, entry.words(), entry.id))
        return replace(new, photo=self._take_place(photo, sight, tones)) if may_take_place else new

    def _take_place(self, photo: Photo, sight: Sight, tones: Sequence[int]) -> Photo:
        """A file takes the place of a missing one of its picture, or gets back words that it handed on."""
        assert photo.file
        # A scan names the raw file or the JPEG of the same shot, whose pixels may well differ.
        for twin in self._rows.get_listed([photo.file.moved_from] if photo.file.moved_from else []).values():
            if twin.missing:
                self._rows.require_alone()
                self._rows.delete(twin.id)
                return _inheriting(photo, Words.of(twin), twin.id)
        root, found = file_id(photo.file.root), []
        for other in file_rows.lookalikes(self._rows, photo.content_hash, tones):
            if other.file is None:  # Under schema 0002, a photo lost its path when its metadata was replaced.
                is_gone, is_heir = is_below(other.id, root) and "path" not in other.metadata, False
            else:
                is_gone, is_heir = other.missing, other.file.moved_from == photo.id
            if is_gone or is_heir:
                self._rows.require_alone()
                if alike := likeness(self._sight(other), sight):
                    found.append((alike, is_heir, is_gone, other))
        if not found:
            return photo
        _, _, is_gone, other = max(found, key=lambda one: one[:2])
        if is_gone:
            self._rows.delete(other.id)
        return _inheriting(photo, Words.of(other), other.id)

    def _give_to_copy(self, words: Words, photo_id: str, sight: Sight) -> bool:
        others = file_rows.lookalikes(self._rows, sight.content_hash, tones_near(tone_of(sight.preview)))
        others.sort(key=lambda other: (not words.are_on(other), other.content_hash != sight.content_hash))
        for other in others:
            is_free = other.file and not other.missing and words.fit(other)
            if is_free and _is_same(photo_id, sight, other.id, self._sight(other)):
                self._rows.update(other.id, _inheriting(other, words, photo_id))
                return True
        return False

    def _depart(self, photo: Photo, words: Words, from_file: bool) -> None:
        if words:
            entry = self._set_aside(photo, words, from_file)
            self._departed[entry.number] = entry

    def _set_aside(self, photo: Photo, words: Words, from_file: bool) -> SetAside:
        since, preview = datetime.now(UTC).isoformat(timespec="seconds"), self._rows.preview(photo.id)
        picture = photo.content_hash, photo.width, photo.height, photo.taken
        entry = SetAside(0, photo.id, words.caption, words.metadata, since, from_file, *picture)
        return self._aside.add(entry, preview, tone_of(preview))

    def _toned_file(self, photo: Photo) -> FileRecord | None:
        """A photo from schema 0002 has no tone until it is first needed."""
        if photo.file and photo.file.tone is None:
            return replace(photo.file, tone=tone_of(self._rows.preview(photo.id)))
        return photo.file

    def _sight(self, held: Photo | SetAside) -> Sight:
        return _sight(
            held, self._rows.preview(held.id) if isinstance(held, Photo) else self._aside.preview(held)
        )


def _sight(held: Photo | SetAside, preview: bytes) -> Sight:
    return Sight(held.content_hash, held.width, held.height, held.taken, preview)


def _is_same(one_id: str, one: Sight, other_id: str, other: Sight) -> bool:
    """Two shots from a tripod look like one picture that was saved again, but they do not share a name."""
    share_a_name = PurePosixPath(one_id).stem == PurePosixPath(other_id).stem
    return likeness(one, other) >= (Likeness.SAVED_AGAIN if share_a_name else Likeness.TURNED)


def _movable_words(photo: Photo, from_file: bool) -> Words:
    return Words.of(photo) if from_file else replace(Words.of(photo), metadata={})


def _inheriting(photo: Photo, words: Words, source: str) -> Photo:
    record = replace(photo.file, moved_from=source) if photo.file and source != photo.id else photo.file
    return replace(words.onto(photo), file=record)


def _with_tone(new: NewPhoto) -> NewPhoto:
    if new.photo.file is None:
        return new
    return replace(new, photo=replace(new.photo, file=replace(new.photo.file, tone=tone_of(new.preview))))
