"""What can be told from a phrase's words: whether it can be honoured, and what it names."""

import re

MAX_PHRASE_CHARS = 200
DEFAULT_SIZE_M = 2.0

_NEGATION = re.compile(
    r"\b(no|not|non|none|without|w/o|except|excluding|excludes?|never|neither|nor|lacking|lacks"
    r"|cannot|other than|apart from|instead of|\w+n['’]t)\b"
)
# A relation needs something on each side: "above ground pool" and "car from above" have none.
_RELATION = re.compile(
    r"(?<=\S )((left|right|north|south|east|west|ahead|in front|on top) of|(next|close|adjacent) to"
    r"|(far|away) from|near|nearby|beside|behind|between|among|above|below|under|underneath|beneath"
    r"|inside|outside|alongside|opposite|facing|towards?|following|chasing|\w+ than"
    r"|by(?= (?:an?|the) ))(?= \S)"
    r"|\b((?:on|to|at) the (?:left|right)|(?:left|right|top|bottom)-?most"
    r"|nearest|closest|farthest|furthest)\b"
)
_NAMES_NOT_CLAUSES = re.compile(
    r"^(an? )?(no|do not)[ -].* (sign|zone|marking|area)s?$"
    r"|\bunder (construction|repair|sail|way)\b|\bfrom (above|below|behind)\b"
    r"|\b(above|below)[ -]ground\b|\bforget.me.not|\bright of way\b"
)
_DESCRIPTION = re.compile(r" (?:in|on|at|with|of|from|under|seen|\w+ing(?= an? )|wearing) .*")

_PEOPLE = (
    "person people human pedestrian man men woman women child children kid boy girl adult hiker "
    "walker runner swimmer surfer skier climber cyclist rider worker survivor victim casualty "
    "someone somebody body crowd baby toddler teenager lady guy jogger player firefighter rescuer "
    "officer policeman soldier farmer fisherman diver kayaker tourist intruder bicyclist biker"
)
_PLURALS = ("", ""), ("s", ""), ("es", ""), ("ies", "y"), ("men", "man")
# From the air "car" is the word for any road vehicle.
_KINDS = {
    "car": ("truck", "lorry", "bus", "coach"),
    "vehicle": ("truck", "lorry", "bus", "coach", "car", "van"),
}
# The longest side, to within a factor of two or three.
_SIZES_M = {
    word: size_m
    for size_m, words in (
        (0.5, "backpack bag helmet cone buoy bird cat suitcase lifejacket drone"),
        (1.0, "dog sheep goat pig barrel umbrella"),
        (1.7, _PEOPLE + " bicycle bike motorcycle motorbike scooter deer"),
        (2.5, "cow cattle horse tent jetski tricycle"),
        (4.5, "car automobile vehicle van suv sedan taxi pickup tractor kayak canoe ambulance"),
        (6.0, "boat sailboat motorboat dinghy trailer caravan"),
        (9.0, "truck lorry bus coach container excavator pool helicopter"),
    )
    for word in words.split()
}


def normalise(phrase: str) -> str:
    """Labels and phrases are lower case, with single spaces."""
    return " ".join(phrase.lower().split())


def refusal(phrase: str) -> str | None:
    """Why no model of this kind can honour the phrase, if so."""
    if len(phrase) > MAX_PHRASE_CHARS:
        return f"'{phrase[:40]}...' is too long for the text encoder; use a few words"
    if not any(character.isalnum() for character in phrase):
        return f"'{phrase}' has no words"
    words = _NAMES_NOT_CLAUSES.sub("x", normalise(phrase))
    if negation := _NEGATION.search(words):
        return (
            f"'{phrase}' is a negation ('{negation[0]}'), and the model would find the very thing"
            " ruled out; say what it looks like, or add a negative phrase"
        )
    if relation := _RELATION.search(words):
        return (
            f"'{phrase}' is a relation ('{relation[0]}'), and the model scores each box alone;"
            " ask for each thing by itself"
        )
    return None


def is_person(label: str) -> bool:
    """Errs toward yes, because the aircraft keeps its distance from people."""
    people = _PEOPLE.split()
    return any(_singular(word) in people for word in re.findall(r"\w+", label.lower()))


def is_kind_of(narrow: str, broad: str) -> bool:
    """Whether whatever `narrow` names, `broad` names too, as with "red car" and "car"."""
    kinds = _KINDS.get(_singular(broad), ())
    return (
        _singular(narrow) in kinds
        or narrow.endswith(f" {broad}")
        or (narrow != broad and _DESCRIPTION.sub("", narrow) == broad)
    )


def known_size_m(label: str) -> float | None:
    """The size of what the main noun names: a "toy car park" is not sized as a car."""
    words = re.findall(r"\w+", _DESCRIPTION.sub("", normalise(label)))
    return _SIZES_M.get(_singular(words[-1])) if words else None


def typical_size_m(label: str) -> float:
    return known_size_m(label) or DEFAULT_SIZE_M


def _singular(word: str) -> str:
    forms = (re.sub(f"{plural}$", ending, word) for plural, ending in _PLURALS)
    return next((form for form in forms if form in _SIZES_M), word)
