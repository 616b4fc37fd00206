import csv
import gzip
import json
import subprocess
import sys
import unicodedata

import joblib
import pandas as pd
import pytest
from reference.corpora import make_messages

from sklearn_dpsearch.__main__ import main
from sklearn_dpsearch.datasets import load_texts

TEXTS = make_messages(120)
FRAME = pd.DataFrame({"id": range(120), "status": ["open", "waiting for the customer"] * 60, "Message": TEXTS})
CSV = FRAME.to_csv(index=False)


def run_command(tmp_path, name, data, *arguments, output="output"):
    (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
    main([str(tmp_path / name), "--output", str(tmp_path / output), *map(str, arguments)])
    with (tmp_path / output / "documents.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_default_corpus(capsys):
    main(["-k", "4"])
    output = capsys.readouterr().out
    assert "DPMultinomialClustering: " in output
    assert "LDACVB0: 4 topics" in output
    assert "distribution" in output


def test_output_files(tmp_path, capsys):
    rows = run_command(tmp_path, "in.csv", CSV + "120,open,\n121,open,zzz\n", "-k", 3, "--group-column", "STATUS")
    assert "from the column 'Message'" in capsys.readouterr().out
    assert list(rows[0]) == ["id", "status", "Message", "cluster", "novelty", "topic", "topic_proportion"]
    assert [row["Message"] for row in rows[:120]] == TEXTS
    assert len({(index % 3, row["cluster"]) for index, row in enumerate(rows[:120])}) == 3
    assert len({row["cluster"] for row in rows[:120]}) == 3
    assert {row[name] for row in rows[120:] for name in ("cluster", "topic", "topic_proportion")} == {""}
    for kind in "clusters", "topics":
        summary = pd.read_csv(tmp_path / f"output/{kind}.csv")
        assert summary["n_documents"].sum() == 120
        assert not {"the", "my"} & set(" ".join(summary["top_words"]).split())
    pipeline = joblib.load(tmp_path / "output/model.joblib")["clusters"]
    assert pipeline.predict(TEXTS).tolist() == [int(row["cluster"]) for row in rows[:120]]


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("semicolons.CSV", FRAME.to_csv(index=False, sep=";")),
        ("tabs.tsv", FRAME.to_csv(index=False, sep="\t")),
        ("bom.csv", "\ufeff" + CSV.replace("\n", "\r\n")),
        ("title.csv", "Export, March\n\n" + CSV + ",,\n\n"),
        ("nfd.csv", unicodedata.normalize("NFD", CSV)),
        ("zipped.csv.gz", gzip.compress(CSV.encode())),
        ("records.jsonl", FRAME.to_json(orient="records", lines=True)),
        ("lines.txt", "\n\n".join(TEXTS)),
        ("workbook.xlsx", None),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_file_variants_give_the_same_result(tmp_path, name, data):
    if data is None:
        FRAME.to_excel(tmp_path / name, index=False, startrow=2)
        data = (tmp_path / name).read_bytes()
    expected, actual = run_command(tmp_path, "in.csv", CSV), run_command(tmp_path, name, data, output="variant")
    assert [list(row.values())[-4:] for row in actual] == [list(row.values())[-4:] for row in expected]


def test_cells_do_not_become_formulas(tmp_path):
    cells = ["=1+1", "@SUM(A1)", " +cmd", "-2+3", "-2.5", 'two\n"lines"']
    records = [{"=id": cell, "topic": "x", "text": text} for cell, text in zip(cells, TEXTS, strict=False)]
    rows = run_command(tmp_path, "in.jsonl", "\n".join(map(json.dumps, records)), "--text-column", "TEXT")
    assert [row["'=id"] for row in rows] == [f"'{cell}" for cell in cells[:4]] + cells[4:]
    assert rows[0]["input_topic"] == "x"


def test_existing_results_survive(tmp_path, capsys, monkeypatch):
    def read_files():
        return {path: path.is_file() and path.read_bytes() for path in (tmp_path / "output").iterdir()}

    run_command(tmp_path, "in.csv", CSV)
    before = read_files()
    with pytest.raises(SystemExit):
        run_command(tmp_path, "in.csv", CSV, "-k", 2)
    assert "--force" in capsys.readouterr().err
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(joblib, "dump", lambda *_: 1 / 0)
        run_command(tmp_path, "in.csv", CSV, "-k", 2, "--force")
    assert read_files() == before
    run_command(tmp_path, "in.csv", CSV, "--method", "gibbs", "--force")
    assert {path.name for path in before.keys() - read_files().keys()} == {"clusters.csv"}


def test_saved_model_labels_and_learns(tmp_path, capsys):
    rows = run_command(tmp_path, "in.csv", CSV)
    model = "--model", tmp_path / "output"
    assert run_command(tmp_path, "in.csv", CSV, *model, output="labelled") == rows
    texts = "\n".join([*TEXTS[:9], *["passport visa embassy", "embassy visa", "passport embassy stamp"] * 8])
    assert run_command(tmp_path, "new.txt", texts, *model, output="unknown")[-1]["cluster"] == ""
    updated = run_command(tmp_path, "new.txt", texts, *model, "--update", output="updated")
    assert [row["cluster"] for row in updated[:9]] == [row["cluster"] for row in rows[:9]]
    assert updated[-1]["cluster"] not in {"", *(row["cluster"] for row in rows)}
    assert "embassy" in capsys.readouterr().out.partition("New clusters")[2]


@pytest.mark.parametrize(
    ("option", "hidden", "shown"), [("none", "", "the"), ("EN", "the", "café"), (None, "café", "the")]
)
def test_stop_words_option(tmp_path, option, hidden, shown):
    (tmp_path / "words").write_text("CAFÉ\n", "utf-8")
    run_command(tmp_path, "in.csv", CSV, "--stop-words", option or tmp_path / "words", "--words", 50)
    words = " ".join(pd.read_csv(tmp_path / "output/clusters.csv")["top_words"]).split()
    assert hidden not in words
    assert shown in words


@pytest.mark.parametrize(
    ("name", "data", "arguments", "message"),
    [
        ("in.txt", "Österreich".encode("cp1252"), [], "--encoding"),
        ("in.txt", "plain".encode("utf-16-le"), [], "--encoding"),
        ("in.txt", "\n\n", [], "no documents"),
        ("in.csv", "a,b\nthree more words,and three others", [], "['a', 'b']"),
        ("in.csv", "a,b\n1,2", ["--text-column", "c"], "['a', 'b']"),
        ("in.csv", 'a,b\n1,"open\n2,text', [], "quotation mark"),
        ("in.csv", "a,b\n1,2\n1,2\n1,2,3", [], "more cells"),
        ("in.jsonl", "{}\n{", [], "line 2"),
        ("in.xlsx", "text", [], "not a valid .xlsx"),
        ("in.txt.gz", "text", [], "not a valid gzip"),
        ("in.txt", "text", ["--model", "missing"], "not a model"),
    ],
)
def test_invalid_input_reports_cause(tmp_path, capsys, name, data, arguments, message):
    with pytest.raises(SystemExit):
        run_command(tmp_path, name, data, *arguments)
    assert message in capsys.readouterr().err
    assert not (tmp_path / "output").exists()


def test_closed_pipe_exits_quietly(tmp_path):
    (tmp_path / "in.csv").write_text(CSV, "utf-8")
    command = [sys.executable, "-m", "sklearn_dpsearch", tmp_path / "in.csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


def test_load_texts(tmp_path):
    (tmp_path / "lines").write_bytes("\ufeffcafé one\r\n\ntwo\x0cpages\n".encode())
    (tmp_path / "directory/.hidden").mkdir(parents=True)
    (tmp_path / "directory/.hidden/file").write_text("secret")
    texts = ["café one", "", "two\x0cpages"]
    for index, text in enumerate(texts):
        (tmp_path / f"directory/{index}.txt").write_text(text, "utf-8")
    assert load_texts(tmp_path / "lines") == load_texts(tmp_path / "directory") == texts
    (tmp_path / "directory/image.png").write_bytes(b"\x89PNG")
    with pytest.raises(ValueError, match=r"image\.png"):
        load_texts(tmp_path / "directory")
