import pytest

from topotrace.words import counted_objects


@pytest.mark.parametrize(
    ("group", "one", "many"),
    [
        (None, "1 object", "1,200 objects"),
        ("nuclei", "1 nucleus", "1,200 nuclei"),
        ("DNA foci", "1 DNA focus", "1,200 DNA foci"),
        ("cells", "1 cell", "1,200 cells"),
        ("patches", "1 patch", "1,200 patches"),
        ("myelin", "1 myelin object", "1,200 myelin objects"),
        ("nucleus", "1 nucleus object", "1,200 nucleus objects"),
    ],
)
def test_objects_are_counted_in_the_word_that_names_their_group(group, one, many):
    assert (counted_objects(1, group), counted_objects(1200, group)) == (one, many)
