"""Which of COCO's classes a caption names, for counting objects that are not there (Rohrbach et al. 2018)."""

from scenewise_models.captioning.vocabulary import split_words
from scenewise_models.data.photos import Photo

_OTHER_NAMES = {
    "person": "people man men woman women boy girl child children kid baby babies toddler lady ladies guy "
    "adult couple player skier surfer snowboarder skateboarder rider biker cyclist chef officer worker "
    "batter catcher pitcher umpire passenger pedestrian teenager student soldier gentleman bride groom",
    "bicycle": "bike",
    "car": "taxi van suv jeep sedan minivan",
    "motorcycle": "motorbike scooter moped",
    "airplane": "plane jet aircraft airliner jetliner biplane",
    "bus": "trolley",
    "train": "locomotive",
    "truck": "pickup firetruck",
    "boat": "ship sailboat canoe kayak yacht ferry",
    "traffic light": "stoplight",
    "fire hydrant": "hydrant",
    "bird": "duck goose geese seagull gull pigeon parrot owl swan eagle hawk ostrich pelican peacock",
    "cat": "kitten kitty",
    "dog": "puppy puppies",
    "horse": "pony foal",
    "sheep": "lamb ram goat",
    "cow": "cattle bull calf ox",
    "bear": "panda",
    "handbag": "purse",
    "tie": "necktie",
    "suitcase": "luggage",
    "skis": "ski",
    "sports ball": "ball",
    "baseball bat": "bat",
    "tennis racket": "racket racquet",
    "cup": "mug",
    "knife": "knives",
    "sandwich": "burger hamburger sub",
    "hot dog": "hotdog",
    "donut": "doughnut",
    "cake": "cupcake cheesecake",
    "chair": "stool",
    "couch": "sofa",
    "potted plant": "houseplant",
    "dining table": "table desk",
    "toilet": "urinal",
    "tv": "television monitor",
    "laptop": "computer",
    "cell phone": "phone cellphone smartphone",
    "oven": "stove",
    "refrigerator": "fridge freezer",
}


class Mentions:
    def __init__(self, classes: list[str]) -> None:
        self.classes_of: dict[str, str] = {
            name + plural: one
            for one in classes
            for name in (one, *_OTHER_NAMES.get(one, "").split())
            for plural in ("", "s", "es")
        }

    def __call__(self, caption: str) -> set[str]:
        words, named = split_words(caption), set()
        while words:
            word, following = words.pop(0), words[0] if words else ""
            if both := self.classes_of.get(f"{word} {following}"):
                named.add(both)
                words.pop(0)
            elif word in self.classes_of and not self._only_describes(word, following):
                named.add(self.classes_of[word])
        return named

    def true_of(self, photo: Photo) -> set[str]:
        return {name for name, _ in photo.objects}.union(*map(self, photo.captions))

    def _only_describes(self, word: str, following: str) -> bool:
        """A word such as "baby" names no person in "a baby elephant"."""
        return (word in ("baby", "adult", "passenger") and following in self.classes_of) or (
            word == "couple" and following == "of"
        )
