"""What one client does to the daemon's workers and cache never reaches another."""

from tests.cache.test_lasting_flags import SLOTS
from tests.cache.test_named_files import FORCED, TWO
from tests.daemons import eventually, frozen, replies, send_compile, worker_pids


def test_a_flag_stays_with_its_compile(daemon, work):
    work.write("m.ll", SLOTS)

    def slots(*flags):
        return work.parpm("compile", "m.ll", "--passes=sroa", "--emit=ll", "-o", "-", *flags).stdout.count("alloca")

    assert [slots("--daemon", "--llvm-arg=-opt-disable=sroa"), slots("--daemon"), slots("--no-daemon")] == [3, 0, 0]


def test_a_named_file_is_the_one_in_the_clients_directory(daemon, work):
    work.write("m.ll", TWO)
    for attribute, hit in (("cold", False), ("noinline", False), ("noinline", True)):
        work.write("list", f"f,{attribute}\n")
        output, stats = work.compile("m.ll", "--daemon", *FORCED)
        assert (attribute in output.read_text(), stats["cache"]["result"]) == (True, hit)


def test_requests_are_not_shared_across_an_edit_to_a_named_file(daemon, work):
    def clients():
        return [job["clients"] for job in daemon.status()["jobs"]["active"]]

    connections = []
    with frozen(worker_pids(daemon)):
        for number in (1, 2):
            work.write("profile", str(number))
            options = {"passes": "memprof-use<profile-filename=profile>"}
            connections.append(send_compile(daemon, TWO.encode(), options=options, directory=str(work.folder)))
            eventually(lambda number=number: sum(clients()) == number)
        assert clients() == [1, 1]
    for connection in connections:
        replies(connection)
