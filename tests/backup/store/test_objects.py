import random

from backup.store import Store
from tests.support import git


def test_objects_that_were_asked_for_ahead_never_answer_another_question(home, hansard, monkeypatch):
    for number in range(12):
        home.write(f".claude/projects/app/s{number}.jsonl", f'{{"number":{number}}}\n')
    hansard("backup")
    monkeypatch.setattr("backup.store.objects._BATCH", 4)
    monkeypatch.setattr("backup.store.objects.MAX_OBJECT", 150)  # so that git is started again at each larger one
    names = [*git(hansard, "rev-list", "--objects", "--no-object-names", "--all").decode().split(), "0" * 40, "no id"]
    rng = random.Random(0)
    with Store(hansard.context.store_path) as store:
        alone = {name: store.objects.read(name) for name in names}
        assert 12 <= sum(map(bool, alone.values())) < len(names) - 2
        wanted = [rng.choices(names, k=100) for _ in range(2)]
        readers = [zip(some, store.objects.read_all(some), strict=True) for some in wanted]
        for number in rng.sample([0, 1] * 100, 200):
            name, data = next(readers[number])
            assert data == alone[name]
