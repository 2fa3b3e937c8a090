"""`jobtop stack` and the key s, with real MPI programs on two nodes."""

import os
import re
import signal
import subprocess

import pytest

from lab.capture import captured
from lab.site import ADDRESSES
from lab.terminal import open_terminal
from support.mpi_programs import SOURCES, build_mpi_program
from support.programs import wait_for

JOBTOP_CONF = '[network]\nrelay_hosts = ["n1"]\n'
N1 = ADDRESSES["n1"] + ":9310"


def line_of(source, text):
    lines = (SOURCES / source).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def functions(group):
    return [frame.get("function", "") for frame in group["frames"]]


def await_stacks(lab, job, *wanted, options=(), user="user1"):
    """The JSON, once it has one group for each pattern, which matches the group's functions."""
    last = []

    def probe():
        result = lab.jobtop("stack", job, "--format=json", *options, user=user)
        last[:] = [result]
        groups = result.json()["groups"] if result.status == 0 else []
        calls = [" < ".join(functions(group)) for group in groups]
        is_right = len(calls) == len(wanted) and all(map(re.search, wanted, calls))
        return result.json() if is_right else None

    try:
        return wait_for(probe, f"the stacks {wanted}")
    except AssertionError as error:
        raise AssertionError(f"{error}, but got {last}") from None


def await_output(lab, pattern, *arguments):
    """On a busy machine, a running rank can go without a CPU for all of one taking."""

    def probe():
        result = lab.jobtop("stack", *arguments)
        return result if re.search(pattern, result.out, re.MULTILINE) else None

    return wait_for(probe, f"stacks that match {pattern}")


class TestDeadlock:
    """Rank 1 sleeps in read, on n1. Ranks 0 and 2 spin in MPI_Allreduce, on n1 and n2."""

    WANTED = ("read < read_restart < main", "MPI_Allreduce < exchange_halo < main")

    @pytest.fixture(scope="class")
    def job(self, booted_lab):
        lab = booted_lab
        program = build_mpi_program("late_reader.c", lab.root)
        os.mkfifo(lab.root / "restart")
        (lab.root / "restart").chmod(0o666)
        script = f"mpirun -n 3 --bind-to none {program} {lab.root}/restart"
        job = lab.submit(script, "--nodes=2", "--ntasks-per-node=2")
        await_stacks(lab, job, *self.WANTED)
        yield job
        lab.cancel_all()

    def test_odd_rank_comes_first_and_the_others_are_merged_over_nodes(self, booted_lab, job):
        shown = await_stacks(booted_lab, job, *self.WANTED)
        odd, others = shown["groups"]
        assert (odd["count"], odd["ranks"], odd["nodes"], odd["running"]) == (1, [1], ["n1"], 0)
        assert (others["count"], others["ranks"], others["nodes"]) == (2, [0, 2], ["n1", "n2"])
        assert odd["frames"][1] == {
            "function": "read_restart",
            "module": "late_reader",
            "file": "late_reader.c",
            "line": line_of("late_reader.c", "if (read("),
        }
        assert others["frames"][1]["line"] == line_of("late_reader.c", "MPI_Allreduce")
        assert shown["missing_nodes"] == [] and shown["hidden_threads"] > 0

    def test_text_has_a_line_for_each_group_and_says_what_it_hides(self, booted_lab, job):
        pattern = (
            r"\A1 rank  \(1\)    n1      read < read_restart late_reader\.c:\d+ < main \S+\n"
            r"2 ranks \(0,2\)  n\[1-2\]  MPI_Allreduce < exchange_halo late_reader\.c:\d+ < main "
        )
        result = await_output(booted_lab, pattern, job)
        assert result.err == "" and "mpirun" not in result.out and "--all-threads" in result.out
        everything = await_output(booted_lab, r"^1 process +\(mpirun, pid \d+\)", job, "-H")
        assert "hidden" not in everything.out and " threads " in everything.out
        await_output(
            booted_lab, r"^    read_restart  late_reader\.c:\d+  \[late_reader\]$", job, "-l"
        )

    def test_only_the_owner_and_support_staff_see_stacks(self, booted_lab, job):
        booted_lab.jobtop("stack", job, user="user2").assert_refused(4, "you may not see")
        await_stacks(booted_lab, job, *self.WANTED, user="support1")

    def test_stacks_are_refused_in_clear_and_given_over_tls(self, booted_lab, job):
        def ask(*options, user="user1"):
            words = ["site_tool", N1, job, "--seal", "n1", N1, job, "--stacks", *options]
            return booted_lab.check(*words, user=user)

        assert ask().startswith("FAILED_PRECONDITION")
        assert ask("--tls", "n1", user="user2").startswith("PERMISSION_DENIED")
        wait_for(lambda: "read_restart" in ask("--tls", "n1"), "stacks over TLS")

    @pytest.mark.parametrize("network", ["", 'relay = "n1"'])
    def test_no_function_name_crosses_the_network_in_clear(self, booted_lab, job, network):
        config = booted_lab.write("client.toml", f"[network]\n{network}\n")
        with captured(booted_lab) as traffic:
            await_stacks(booted_lab, job, *self.WANTED, options=["--config", config])
        assert b"TlsService/GetCertificate" in traffic
        assert b"read_restart" not in traffic and b"exchange_halo" not in traffic

    def test_frozen_node_is_named_after_the_usual_timeout(self, booted_lab, job):
        booted_lab.services["jobtopd-n2"].send_signal(signal.SIGSTOP)
        try:
            result = await_output(booted_lab, r"^1 rank \(0\)  n1  MPI_Allreduce", job)
            shown = await_stacks(booted_lab, job, "MPI_Allreduce", "read_restart")
        finally:
            booted_lab.services["jobtopd-n2"].send_signal(signal.SIGCONT)
        assert result.status == 0 and re.search("n2: .* did not answer within 2 s", result.err)
        assert shown["missing_nodes"] == ["n2"]

    def test_key_shows_the_stacks_and_takes_them_again(self, booted_lab, job):
        with open_terminal(booted_lab, columns=100, lines=40) as terminal:

            def refresh_until(pattern):
                def probe():
                    terminal.press("Space")
                    return re.search(pattern, terminal.text(), re.MULTILINE)

                return wait_for(probe, f"a page with {pattern}")

            terminal.enter(f"jobtop {job}")
            terminal.await_text("s Stacks")
            terminal.press("s")
            terminal.await_text("innermost call first")
            refresh_until(r"^1 rank +\(1\) +n1 +read < read_restart late_reader\.c")
            taken = refresh_until(r"Stacks at (\S+ [\d:]+)")[1]
            refresh_until(rf"Stacks at (?!{taken})")
            terminal.press("H", "c")
            refresh_until(r"^    read_restart  late_reader\.c:\d+  \[late_reader\]")
            refresh_until(r"^\d+ threads? +\(")
            terminal.press("Escape")
            terminal.await_text("COMMAND")
            terminal.press("s", "q")
            terminal.await_prompt()


def test_fortran_ranks_that_run_have_names_and_lines(lab):
    program = build_mpi_program("busy_solver.f90", lab.root, "-fno-inline")
    job = lab.submit(f"mpirun --bind-to none {program}", "--nodes=2", "--ntasks-per-node=1")
    shown = await_stacks(lab, job, r"^(solver::)?relax < ", r"(?i)^MPI_Allreduce.*exchange_halo")
    worker, waiter = shown["groups"]
    assert (worker["ranks"], worker["nodes"], worker["running"]) == ([0], ["n1"], 1)
    assert (waiter["ranks"], waiter["nodes"], waiter["running"]) == ([1], ["n2"], 1)
    assert worker["frames"][0]["file"] == "busy_solver.f90"
    assert waiter["frames"][1]["line"] == line_of("busy_solver.f90", "call MPI_Allreduce")


def test_thread_is_shown_if_the_main_thread_only_waits_for_it(lab):
    source = lab.write(
        "joiner.c",
        "#include <pthread.h>\n#include <unistd.h>\n"
        "void* load(void* none) { pause(); return none; }\n"
        "int main() { pthread_t t; pthread_create(&t, 0, load, 0); return pthread_join(t, 0); }",
    )
    subprocess.run(["cc", "-g", "-pthread", "-o", lab.root / "joiner", source], check=True)
    groups = await_stacks(lab, lab.submit(f"{lab.root}/joiner"), "main$", "pause < load")["groups"]
    assert [group["main_threads"] for group in groups] == [True, False]


def test_step_narrows_the_stacks(lab):
    job = lab.submit("tail -f /dev/null & srun sleep 600", "--nodes=2")
    lab.await_processes(job, "sleep", 2)
    whole = await_stacks(lab, job, "sleep", "")["groups"]
    assert [(group["name"], group["ranks"]) for group in whole] == [("sleep", [0, 1]), ("tail", [])]
    await_stacks(lab, f"{job}.0", "sleep")
    absent = lab.jobtop("stack", f"{job}.7")
    assert (absent.status, absent.out) == (0, "") and "no process of step 7" in absent.err


def test_array_has_a_section_for_each_running_task(lab):
    job = lab.submit('[ "$SLURM_ARRAY_TASK_ID" = 1 ] || sleep 600', "--array=1-3", "--mem=100")
    groups = await_stacks(lab, job, "sleep", "sleep")["groups"]
    assert [group["job_id"] for group in groups] == [f"{job}_2", f"{job}_3"]
    await_output(lab, rf"\AJob {job}_2:\n1 process \(sleep, pid \d+\) .*\n\nJob {job}_3:\n", job)
    await_output(lab, r"\A1 process \(sleep, ", f"{job}_3")


def test_jobs_that_do_not_run_are_explained_as_by_other_commands(lab):
    pending = lab.submit("sleep 600", "--hold")
    lab.jobtop("stack", pending).assert_refused(1, "is pending")
    lab.jobtop("stack", 987654).assert_refused(3, "knows no job")
    ended = lab.submit("sleep 1")
    lab.await_state(ended, "COMPLETED")
    result = lab.jobtop("stack", ended)
    assert (result.status, result.out) == (0, "") and "no stacks of it were kept" in result.err
    assert lab.jobtop("stack", ended, "--format=json").json()["groups"] == []


def test_job_that_hung_shows_its_kept_stacks_afterwards(lab):
    config = lab.root / "jobtop.toml"
    config.write_text(config.read_text().replace("[daemon]", '[daemon]\nhang_after = "4s"'))
    lab.stop("jobtopd-n1")
    lab.start_jobtopd("n1")
    job = lab.submit("timeout 3 sha256sum /dev/zero; sleep 600", "--nodelist=n1")
    lab.await_processes(job, "sleep", 1)
    wait_for(lambda: "sleep" in str(lab.json("summary", job).get("kept_stacks")), "kept stacks")
    lab.slurm("scancel", job)
    lab.await_state(job, "CANCELLED")
    (group,) = await_stacks(lab, job, "sleep")["groups"]
    assert (group["reason"], group["nodes"]) == ("hang", ["n1"])
    title = rf"\AJob {job} at [\d: -]+, when it had stopped making progress:\n1 process \(sleep"
    await_output(lab, title, job)
    lab.jobtop("stack", job, user="user2").assert_refused(4)
