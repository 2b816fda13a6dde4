"""The figures of docs/benchmarks.md. Only scores are compared, so that a failure shows no prompt to tune on."""

import os
import subprocess
import sys
from contextlib import closing

import pytest

from bench import recall, search
from fixtures import embedding_model
from fixtures.home import Home


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("history"))
    recall.write_history(home)
    env = home.env() | {"PATH": os.environ["PATH"]}
    subprocess.run([sys.executable, "-P", "-m", "hansard", "import"], env=env, check=True, capture_output=True)
    with closing(recall.index_of(home)) as db:
        yield home, db


def test_questions_find_their_answers_by_words(history):
    score = search.score(history[1], "tuning")
    assert score.prompts == 489
    assert score.first >= 91
    assert score.top_five >= 97


def test_only_the_paraphrases_share_no_telling_word_with_their_answers(history):
    db = history[1]
    assert [prompt.text for prompt in search.answerable("paraphrased") if search.shared_words(db, prompt)] == []
    assert "totals" in search.shared_words(db, search.answerable("tuning")[2])


@pytest.mark.skipif(not embedding_model.is_installed(), reason=embedding_model.MISSING)
def test_questions_find_their_answers_by_meaning(history):
    home, db = history
    meaning = search.meaning_in(home)
    meaning.catch_up(lambda done, total: None)
    score = search.score(db, "tuning", meaning)
    assert score.first >= 93
    assert score.top_five >= 99
    assert search.score(db, "paraphrased", meaning).top_five >= 80
