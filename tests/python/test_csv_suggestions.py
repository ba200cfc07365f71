"""CSV declares no types, so inspect infers each column's from all of its cells."""

import pytest

import headrace


@pytest.mark.parametrize(
    ("cells", "suggestion", "values"),
    [
        (["1", "-2"], "int64", [1, -2]),
        (["1", ""], "int64,default=-1,present=v_present", [1, -1]),
        (["1", str(2**64 - 1)], "uint64", [1, 2**64 - 1]),
        (["3", "0.1", "-inf"], "float64", [3, 0.1, float("-inf")]),
        (["True", "FALSE"], "bool", [True, False]),
        (["1", "true"], "bytes", None),
        (["99999", "01234"], "bytes", None),
        (["+4930123", "5"], "bytes", None),
        (["12e45", "68fd1e64"], "bytes", None),
        (["1", "9" * 20], "bytes", None),
        (["-1", str(2**63)], "bytes", None),
    ],
)
def test_a_column(tmp_path, cells, suggestion, values):
    path = tmp_path / "a.csv"
    path.write_text("name,v\n" + "".join(f"x,{cell}\n" for cell in cells))
    assert headrace.inspect(path, header=True).features["v"] == suggestion
    (batch,) = headrace.Loader(path, {"v": suggestion}, header=True, batch_size=9)
    assert batch["v"].tolist() == (values or [cell.encode() for cell in cells])
