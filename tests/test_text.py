import subprocess
import sys
import unicodedata

import pytest

from sklearn_dpsearch.text import detect_stop_words, load_stop_words, tokenize_words


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", []),
        ("Don\u2019t pay 12.50, ÖSTER\xadREICH!", ["don't", "pay", "österreich"]),
        ("हिन्दी भाषा", ["हिन्दी", "भाषा"]),
        ("தமிழ் மொழி", ["தமிழ்", "மொழி"]),
        ("ภาษาไทย", ["ภาษา", "ไทย"]),
        ("我们喜欢音乐。", ["我们", "喜欢", "音乐"]),
        ("東京の天気", ["東京", "の", "天気"]),
        ("😀 smile 😀 again", ["smile", "again"]),
    ],
)
@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_tokenize_words(text, expected, form):
    assert tokenize_words(unicodedata.normalize(form, text)) == expected


def test_detect_stop_words_finds_only_the_languages_present():
    german = "Der Zug ist nicht gekommen, und wir warten auf den Bus"
    english = "The war was over and they went back to the work that they had left behind in the town by the sea"
    assert {"und", "nicht", "war"} <= detect_stop_words([german])
    assert not {"war", "work"} & detect_stop_words([english])
    assert {"und", "they"} <= detect_stop_words([german, english])
    assert detect_stop_words(["espresso ticket"]) == detect_stop_words([]) == set()
    with pytest.raises(ValueError, match="'xx'"):
        load_stop_words("xx")


def test_estimators_do_not_import_the_text_libraries():
    code = "import sys, sklearn_dpsearch; print(sorted({'icu4py', 'stopwordsiso', 'python_calamine'} & {*sys.modules}))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
