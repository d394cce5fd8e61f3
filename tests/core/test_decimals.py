import numpy as np
import pytest

from exprclass.io._text.decimals import parse_rows


def parse(rows, columns=(0,), width=1, delimiter="\t", decimal="."):
    out = np.full((len(rows), len(columns)), 99.0)
    rows = [row + "\n" for row in rows]
    read = parse_rows(rows, np.array(columns), width, delimiter=delimiter, decimal=decimal, missing=["", "na"], out=out)
    return out, read


@pytest.mark.parametrize("style", ["{!r}", "{:.18e}", "{:.15g}", "{:.17G}", "{:.3e}"])
def test_every_value_is_the_float_that_python_reads(style):
    rng = np.random.default_rng(0)
    values = np.append(rng.normal(size=30_000) * 10.0 ** rng.integers(-250, 250, 30_000), rng.normal(8, 3, 30_000))
    texts = [style.format(value) for value in values.tolist()]
    out, read = parse(texts)
    assert read.mean() > 0.99
    np.testing.assert_array_equal(out[read, 0], np.array([float(text) for text in texts])[read])


def test_values_at_and_beside_a_rounding_tie_are_exact_or_left():
    ties = [2**bits + (2 * step + 1) * 2 ** (bits - 53) for bits in range(53, 63) for step in range(50)]
    texts = [str(tie + offset) for tie in ties for offset in (-1, 0, 1)]
    texts += [f"{2**52 + step}.{digits}" for step in range(50) for digits in ("5", "49", "51", "500")]
    out, read = parse(texts)
    assert read.mean() > 0.5
    np.testing.assert_array_equal(out[read, 0], np.array([float(text) for text in texts])[read])


@pytest.mark.parametrize(
    "row",
    ["1.2.3", "1e", "--1", "-", "1 2", "x", "1\t2", '"1', "1e400", "1e-320", "9" * 25, "1,5", "é", "nana", "1e99999"],
)
def test_an_unusual_row_is_left_and_spares_its_neighbours(row):
    out, read = parse(["1", row, "2"])
    assert read.tolist() == [True, False, True]
    assert out[[0, 2], 0].tolist() == [1, 2]


def test_labels_quotes_gaps_and_trailing_delimiters_are_understood():
    rows = ['"a;b";-0,5;"2"', "é;NA;", "c;1e2;0;;", "short;1", 'say "x;y";1;2']
    out, read = parse(rows, [1, 2], 3, ";", ",")
    assert read.tolist() == [True, True, True, False, False]
    np.testing.assert_array_equal(out[:3], [[-0.5, 2], [np.nan, np.nan], [100, 0]])
