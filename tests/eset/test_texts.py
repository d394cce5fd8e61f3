import io

import pytest

from exprclass._eset.format.serialize import serialize
from exprclass._eset.format.unserialize import unserialize
from exprclass._eset.rvalue import RValue, character

NAMES = [f"gene{number}" for number in range(300)]


@pytest.mark.parametrize("odd", ["", "nine\tlong", "\t\x04", "x" * 2313, "x" * 10**5, "Müller", None])
@pytest.mark.parametrize("place", [0, 150, 299])
def test_many_names_are_cut_apart_whatever_stands_among_them(odd, place):
    names = [*NAMES[:place], odd, *NAMES[place + 1 :]]
    vectors = [NAMES, names, NAMES, names[::-1]]
    serialize(RValue("list", list(map(character, vectors))), stream := io.BytesIO())
    stream.seek(0)
    assert [vector.data.tolist() for vector in unserialize(stream).data] == vectors


def test_names_that_are_cut_short_are_refused():
    serialize(character(NAMES), stream := io.BytesIO())
    with pytest.raises(ValueError, match="ends early"):
        unserialize(io.BytesIO(stream.getvalue()[:-30]))
