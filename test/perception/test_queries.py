import numpy as np
import pytest
from support.blob_model import blob_image

from navblip_ros.errors import InputError
from navblip_ros.model.phrases import is_person, known_size_m
from navblip_ros.model.queries import MAX_PHRASES, parse_prompts, read_queries, write_queries
from navblip_ros.perception.colours import ColouredPhrase, sample_hsv
from navblip_ros.perception.settings import PerceptionSettings

QUERY_FILE = """\
negatives: [shadow]
queries:
  - person
  - label: car
    phrases: [car, delivery van]
    negatives: bus shelter
    threshold: 0.2
    top_k: 3
    size_m: 5
"""
SAME_AS_PROMPTS = "person, car|delivery van:negatives=bus shelter:threshold=0.2:top_k=3:size_m=5"


@pytest.mark.parametrize(
    ("phrase", "reason"),
    [
        ("car without a roof", "negation"),
        ("NOT a car", "negation"),
        ("worker with no helmet", "negation"),
        ("non-white car", "negation"),
        ("person who isn’t moving", "negation"),
        ("any vehicle except buses", "negation"),
        ("person left of the tent", "relation"),
        ("car next to a truck", "relation"),
        ("person behind a tree", "relation"),
        ("boat near the dock", "relation"),
        ("man by the river", "relation"),
        ("the car on the left", "relation"),
        ("nearest person", "relation"),
        ("boat bigger than a car", "relation"),
        ("very " * 50 + "long car", "too long"),
        ("???", "no words"),
    ],
)
def test_what_cannot_be_expressed_is_refused_with_the_reason(phrase, reason):
    for prompt in (phrase, f"car|{phrase}", f"car,-{phrase}"):
        with pytest.raises(InputError, match=reason):
            parse_prompts([prompt])


@pytest.mark.parametrize(
    "phrase",
    [
        *("missing person", "person in a red jacket", "man on a bicycle", "car with a trailer"),
        *("car seen from above", "above ground pool", "building under construction", "notebook"),
        *(
            "no parking sign",
            "right whale",
            "left luggage",
            "snowmobile",
            "cannon",
            "voiture grisée",
        ),
        *("walk-behind mower", "person lying down", "underwater rock", "north face jacket"),
    ],
)
def test_ordinary_phrases_are_taken(phrase):
    assert parse_prompts([phrase]).labels == (phrase,)


@pytest.mark.parametrize(
    "text", ["person, red car", "[person, red car]", "['person','red car']", "Person,,RED  car,"]
)
def test_prompts_as_people_type_them(text):
    assert parse_prompts(PerceptionSettings(prompts=text).prompts).labels == ("person", "red car")


@pytest.mark.parametrize(
    "saved",
    [
        QUERY_FILE.encode(),
        QUERY_FILE.upper().encode(),
        QUERY_FILE.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        QUERY_FILE.encode("utf-16"),
    ],
)
def test_a_query_file_says_what_prompts_say_however_it_was_saved(tmp_path, saved):
    (tmp_path / "q.yaml").write_bytes(saved)
    assert read_queries(tmp_path / "q.yaml") == parse_prompts([SAME_AS_PROMPTS, "-shadow"])


def test_a_written_file_reads_back_and_still_finds_its_examples(tmp_path):
    (tmp_path / "q.yaml").write_text(QUERY_FILE + "  - {label: kit, examples: photos\\kit.jpg}\n")
    queries = read_queries(tmp_path / "q.yaml")
    assert queries.queries[-1].examples == (tmp_path / "photos" / "kit.jpg",)
    assert queries.queries[-1].phrases == ()
    write_queries(tmp_path / "elsewhere" / "q.yaml", queries)
    assert read_queries(tmp_path / "elsewhere" / "q.yaml") == queries


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "nothing to look for"),
        ("format_version: 2\nqueries: {}", "newer"),
        ("[{label: car, treshold: 0.2}]", "treshold"),
        ("[{label: car, threshold: 20}]", "less than or equal to 1"),
        ("[car, Car]", "twice"),
        ("[{label: car, negatives: car}]", "both asked for and a negative"),
        ("template: a photo\nqueries: [car]", "where the phrase goes"),
        (str([f"thing {n}" for n in range(MAX_PHRASES + 1)]), "limit"),
    ],
)
def test_a_wrong_file_gets_one_line_with_its_name_and_the_cause(tmp_path, text, cause):
    (tmp_path / "q.yaml").write_text(text)
    with pytest.raises(InputError, match=rf"^[^\n]*q\.yaml[^\n]*{cause}[^\n]*$"):
        read_queries(tmp_path / "q.yaml")


def test_sizes_follow_the_main_noun_and_people_are_recognised():
    phrases = ("red cars", "man on a horse", "buses", "car park")
    assert [known_size_m(phrase) for phrase in phrases] == [4.5, 1.7, 9.0, None]
    assert all(map(is_person, ("Hikers", "woman in a red jacket", "horse and rider")))
    assert all(map(is_person, ("casualties", "bodies", "fishermen")))
    assert not any(map(is_person, ("car", "manhole", "lorries", "specimen")))


@pytest.mark.parametrize(
    ("phrase", "expected"),
    [
        ("red car", ("red", "car")),
        ("a dark gray pickup truck", ("grey", "pickup truck")),
        ("hiker wearing an orange life jacket", ("orange", "hiker")),
        ("man in blue", ("blue", "man")),
        ("red deer", None),
        ("worker in a yellow helmet", None),
    ],
)
def test_a_colour_is_checked_only_where_it_fills_the_middle_of_the_box(phrase, expected):
    parts = ColouredPhrase.parse(phrase)
    assert (parts and (parts.colour, parts.noun)) == expected


def test_the_pixels_overrule_a_model_that_takes_any_car_for_a_red_one():
    image = blob_image(90, 20, ((40, 34, 186), (0, 0, 30, 20)), ((178, 96, 40), (30, 0, 60, 20)))
    boxes = np.array([[0, 0, 30, 20], [30, 0, 60, 20], [60, 0, 90, 20]], float)
    alike = np.full(3, 0.2)
    scores = ColouredPhrase.parse("red car").score(alike, alike, alike, sample_hsv(image, boxes))
    assert scores == pytest.approx([0.2, 0.002, 0.002])
