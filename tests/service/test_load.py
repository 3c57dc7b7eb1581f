import shutil
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from replate import Cancelled, ReplateError
from service.servers import edit_spec, leftovers, spoil, worker_pids, write_shot

CLIENTS, JOBS = 8, 200


def megabytes(pids):
    return [int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)])) / 1024 for pid in pids]


def test_many_jobs_from_many_clients_are_all_accounted_for_and_memory_levels_off(server, client, tmp_path):
    shot = write_shot(tmp_path / "shot", frames=1, size=(32, 32))
    damaged = spoil(Path(shutil.copy(shot / "key.png", tmp_path)))
    wrong = {3: {"plate": tmp_path / "missing"}, 7: {"matte": damaged}}

    def send(number):
        with server.client() as own:
            try:
                job = own.submit(edit_spec(shot, tmp_path / "out" / str(number), **wrong.get(number % 10, {})))
            except ReplateError:
                return None, "refused"
            if number % 5 == 0:
                job.cancel()
            try:
                job.wait()
            except ReplateError as error:
                return job.id, "cancelled" if isinstance(error, Cancelled) else "failed"
            return job.id, "succeeded"

    pids, outcomes, memory = [server.process.pid, *worker_pids(client)], [], []
    with ThreadPoolExecutor(CLIENTS) as pool:
        for numbers in (range(JOBS // 2), range(JOBS // 2, JOBS)):
            outcomes += pool.map(send, numbers)
            memory.append(megabytes(pids))

    counts = Counter(state for _, state in outcomes)
    assert (counts["refused"], counts["failed"], counts["cancelled"] + counts["succeeded"]) == (20, 20, 160)
    assert 0 < counts["cancelled"] <= 40
    listed = {job.id: job.state for job in client.jobs() if job.spec.output.startswith(str(tmp_path))}
    assert listed == {job: state for job, state in outcomes if job}
    made = {str(number) for number, (_, state) in enumerate(outcomes) if state == "succeeded"}
    assert {path.name for path in (tmp_path / "out").iterdir()} == made
    assert not leftovers(tmp_path)
    assert client.capabilities().unfinished_jobs == 0
    assert all(second - first < 10 for first, second in zip(*memory, strict=True)), memory
