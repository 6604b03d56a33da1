import pytest

from foldgauge.errors import FileFormatError
from foldgauge.landscapes.spinglass import read_gset


@pytest.mark.parametrize(
    "text",
    [
        "3 2\n1 2 1\n3 2 -0.5\n",
        "\ufeff3 2 \r\n\r\n1\t2\t+1\r\n2   3 -5e-1",
        '"3","2"\n1.0 2e+00 1\n2 3 −0.5',
        "# a path\n3,2,\n1,2,1 % first\n2;3;-.5\n;;\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_read_gset_negates_weights(text, encoding, tmp_path):
    (path := tmp_path / "glass.txt").write_bytes(text.encode(encoding))
    glass = read_gset(path)
    assert glass.neighbors.tolist() == [1, 0, 2, 1]
    assert glass.couplings.tolist() == [-1, -1, 0.5, 0.5]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "line 1: expected the numbers of spins and bonds"),
        (b"1 2 1\n2 3 1", "line 1: expected the numbers of spins and bonds"),
        (b"3 2\n1 2 1", "declares 2 bonds, but 1 follow"),
        (b"3 1\n\n0 2 1", "line 3: spin indices must be 1 to 3"),
        (b"3 1\n2 2 1", "bonded to itself"),
        (b"3 1\n1 2 0,5", "line 2: expected two spins and a weight"),
        (b"3 1\n1 2.5 1", "line 2: expected two spins"),
        (b"3 1\n1 2 nan", "weight nan"),
        (b"3 2\n1 2 1\n2 1 1", "spins 1 and 2 are bonded twice"),
        (b"9999999999 0", "1,000,000 spins"),
        (b"3 1\n1 2 1 # caf\xe9", "line 2: the encoding is not UTF-8"),
    ],
)
def test_read_gset_rejects_malformed_file(content, message, tmp_path):
    (path := tmp_path / "glass.txt").write_bytes(content)
    with pytest.raises(FileFormatError, match=message):
        read_gset(path)
