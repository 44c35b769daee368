import tracemalloc

import numpy as np
import pytest

import avbio
from avbio.evaluation.lists import read_entries, read_twins

CLEAN = "file,label,person,device\na/1.mp4,genuine,Zoë,iPhone\na/2.mp4,dub,Zoë,iPhone\n"


@pytest.fixture
def read(tmp_path):
    (tmp_path / "a").mkdir()
    for name in "123":
        (tmp_path / f"a/{name}.mp4").touch()

    def entries(text, task="liveness"):
        (tmp_path / "list.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_entries(tmp_path / "list.csv", task)

    return entries


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";").replace("\n", "\r\n"),
        CLEAN.replace(",", "\t").replace("\n", "\r"),
        CLEAN.replace(",", " , "),
        "\ufeff" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Our clips, May,,\n,,,\n\n" + CLEAN.replace("\n", ",\n\n") + ",,,\n",
        CLEAN.replace("file,label,person,device", '"File Name",LABEL,Speaker,Device'),
        CLEAN.replace("genuine", "Bona-Fide").replace("dub,Zoë,iPhone", "DUB,zoë,iphone"),
        CLEAN.replace("/", "\\") + "file,label,person,device\n# the end",
        CLEAN.replace("dub,Zoë", "dub,Zoe\u0308"),
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
    ],
)
def test_a_list_as_people_save_it_reads_as_a_clean_one(read, text):
    assert [(e.name, e.label, e.person, e.columns) for e in read(text)] == [
        ("a/1.mp4", "genuine", "Zoë", {"device": "iPhone"}),
        ("a/2.mp4", "dub", "Zoë", {"device": "iPhone"}),
    ]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a/9.mp4,dub,x,y", "there is no file 'a/9.mp4'"),
        ("a/3.mp4,,x,y", '"label" cell is empty'),
        ("a/3.mp4,dub,,y", '"person" cell is empty'),
        ("a/3.mp4,1,x,y", "label '1' is unclear"),
        ("a/3.mp4,genuin,x,y", "label 'genuin' is unclear"),
        ("a/3.mp4,real video,x,y", "is unclear"),
        ("a/3.mp4,dub,Lee, Ana,y", "more cells than the header"),
        ('a/3.mp4,dub,"x,y\na/3.mp4,dub,x,y', "quotation mark"),
        ("a/1.mp4,dub,x,y", "already on line 2"),
        *((f"a/3.mp4,{label},x,y", "is unclear") for label in ("human", "Valid", "legit", "OK")),
        ("a/3.mp4,not fake,x,y", "is unclear"),
    ],
)
def test_a_bad_row_is_named_by_its_line(read, row, message):
    with pytest.raises(avbio.InputError, match=f"line 5: .*{message}"):
        read(f"{CLEAN}\n{row}\n")


def test_a_list_without_its_columns_says_which(read):
    with pytest.raises(avbio.InputError, match="'file' and 'person'"):
        read("file,who\na/1.mp4,x\n", "identity")


def test_a_folders_people_are_its_sub_folders_and_never_labels(tmp_path):
    for name in ("ana/day 1/a.mp4", "ana/day 2/a.mp4", "bea.mp4", "spoof/a.mp4"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    with pytest.raises(avbio.InputError, match="'spoof'; give a CSV list"):
        read_entries(tmp_path, "liveness")
    (tmp_path / "spoof/a.mp4").unlink()
    assert [e.person for e in read_entries(tmp_path, "identity")] == ["ana", "ana", "bea.mp4"]
    assert read_entries(tmp_path, "identity", 2)[1].person == "ana/day 2"


def test_twins_come_from_a_column_a_file_or_pairs(read, tmp_path):
    entries = read("file,person,twin\na/1.mp4,Ana,bea\na/2.mp4,Bea,\na/3.mp4,Cy,\n", "identity")
    assert read_twins(None, entries) == {("Ana", "Bea"), ("Bea", "Ana")}
    (tmp_path / "twins.csv").write_text("Person;Twin\ncy;ana\n")
    assert read_twins(tmp_path / "twins.csv", entries) == read_twins([("Ana", "Cy")], entries)
    with pytest.raises(avbio.InputError, match="'Dee' has no recordings"):
        read_twins([("Ana", "Dee")], entries)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("seed", range(25))
def test_names_come_back_whole_from_each_of_excels_encodings(read, encoding, seed):
    names = ["Zoë", "José", "Ana", "Müller", "Åsa", "François", "Šárka", "D\u2019Arcy", "Søren"]
    names += ["李", "Ирина", "Łukasz"] if encoding != "cp1252" else []
    chosen = np.random.default_rng(seed).choice(names, 1 + seed % 3, replace=False).tolist()
    text = "file,person\r\n" + "".join(f"a/{n}.mp4,{name}\r\n" for n, name in enumerate(chosen, 1))
    assert [entry.person for entry in read(text.encode(encoding), "identity")] == chosen


def test_a_workbook_is_called_one(read):
    with pytest.raises(avbio.InputError, match="workbook"):
        read(b"PK\x03\x04" + bytes(200))


def test_a_million_empty_rows_cost_a_few_times_their_size(read, monkeypatch):
    monkeypatch.setattr("avbio.evaluation.sheets.MAX_LIST_BYTES", 6_000_000)  # it is reserved
    data = CLEAN.encode() + b",,,\r\n" * 1_000_000
    tracemalloc.start()
    try:
        assert len(read(data)) == 2
        assert tracemalloc.get_traced_memory()[1] < 10 * len(data)
    finally:
        tracemalloc.stop()


def test_folders_that_spell_an_accent_in_two_ways_are_one_person(tmp_path):
    for name in ("Zoë/1.mp4", "Zoe\u0308/2.mp4"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert [entry.person for entry in read_entries(tmp_path, "identity")] == ["Zoë"] * 2
