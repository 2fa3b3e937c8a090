"""Debian's Prometheus scrapes the lab with the shipped files, and `jobtop doctor` examines it."""

import json
import re
import shutil

import yaml

from lab.slurm_conf import two_nodes
from support.programs import MIB, SOURCE, run, wait_for, with_fake_clock
from support.stand_ins import StandIns

SHIPPED = SOURCE / "packaging/monitoring"
SLURM_CONF = "PrologFlags=Contain\nTaskEpilog={hooks}/slurm-task-epilog"
SLURM_NODES = two_nodes(n1="Gres=gpu:1", n2="Gres=gpu:1")
CGROUP_CONF = "ConstrainCores=yes"


def test_shipped_queries_work(lab):
    folder = shutil.copytree(SHIPPED, lab.root / "prometheus")
    (folder / "jobtop-token").write_text("s3cret\n")
    (folder / "jobtop-token").chmod(0o600)
    assert run(["promtool", "check", "config", folder / "prometheus.yml"]).status == 0
    lab.write(
        "prometheus/prometheus.yml",
        (SHIPPED / "prometheus.yml").read_text().replace("30s", "1s").replace("n2:", "n2-ib:"),
    )
    config = lab.write(
        "metrics.toml",
        '[daemon]\ninterval = "500ms"\n'
        f'[metrics]\njobstats = true\ntoken_file = "{folder}/jobtop-token"',
    )
    parts = StandIns(lab.programs, lab.root / "parts")
    parts.gpus("-1 0 0 50 80")
    for node in ("n1", "n2"):
        lab.stop(f"jobtopd-{node}")
        lab.start_jobtopd(node, "--config", config, "--metrics-listen=:9313", prefix=parts.prefix)
    lab.serve(
        "prometheus",
        "login",
        [
            "prometheus",
            f"--config.file={folder}/prometheus.yml",
            f"--storage.tsdb.path={folder}/data",
            "--web.listen-address=127.0.0.1:9090",
        ],
    )
    job = lab.submit(
        "srun sh -c 'burn 1; exec sleep 600'", "--nodes=2", "--mem=200M", "--gres=gpu:1"
    )
    parts.gpus(f"-1 0 40 50 80 {lab.await_processes(job, 'sleep', 2)[0]['pid']}")

    def query(text):
        for name, value in {"$job_id": job, "$user": ".*", "$__rate_interval": "1m"}.items():
            text = text.replace(name, value)
        answer = lab.run(
            ["curl", "-sf", "--data-urlencode", f"query={text}", "127.0.0.1:9090/api/v1/query"]
        )
        return (
            [float(each["value"][1]) for each in json.loads(answer.out)["data"]["result"]]
            if answer.status == 0
            else []
        )

    dashboard = json.loads((SHIPPED / "dashboard.json").read_text())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    queries += [
        re.match(r"label_values\((.*), \w+\)", each["query"])[1]
        for each in dashboard["templating"]["list"][1:]
    ]
    rules = yaml.safe_load((SHIPPED / "alerts.yml").read_text())["groups"][0]["rules"]
    # With `bool` a comparison keeps its series, so each rule shows that it has some.
    queries += [re.sub(r" (==|<|>) ", r" \1 bool ", rule["expr"]) for rule in rules]
    for text in queries:
        wait_for(lambda text=text: query(text), text)
    selector = f"{{cluster='main',jobid='{job}',step='',task=''}}"
    wait_for(
        lambda: query(f"max_over_time(cgroup_memory_total_bytes{selector}[1h])") == [200 * MIB] * 2,
        "the limits",
    )
    wait_for(lambda: 2 <= sum(query(f"cgroup_cpu_total_seconds{selector}")) < 3, "the CPU time")
    assert query("jobtop_job_gpu_utilization_ratio") == [0.4]
    lab.stop("jobtopd-n2")
    wait_for(lambda: query(rules[0]["expr"]) == [0], "JobtopDown to hold")
    lab.start_jobtopd("n2")
    lab.stop("prometheus")


def flaws(lab, *options, on="login"):
    result = lab.jobtop("doctor", "--format=json", *options, on=on)
    found = [each for each in json.loads(result.out)["findings"] if each["severity"] != "ok"]
    assert all(each["loss"] and each["fix"] for each in found)
    assert result.status == any(each["severity"] == "error" for each in found)
    return {(each["check"], *each["hosts"]): each["found"] for each in found}


def test_doctor_finds_a_sound_site_sound(lab):
    assert flaws(lab) == flaws(lab, on="n1") == flaws(lab, "--nodes=n1,n2-ib") == {}
    assert flaws(lab, "--nodes=n2") == {}  # Only Slurm knows that n2 is at n2-ib.


def test_doctor_warns_once_of_nodes_without_exit_records(lab):
    def restart(exit_records):
        for node in ("n1", "n2"):
            lab.stop(f"jobtopd-{node}")
            lab.start_jobtopd(node, exit_records=exit_records)

    restart(exit_records=False)
    findings = lab.jobtop("doctor", "--nodes=n1,n2-ib").out
    restart(exit_records=True)
    assert re.search(r"warning +exit-records +n1,n2-ib: ", findings)


def test_doctor_finds_what_is_wrong_with_nodes(lab):
    lab.stop("jobtopd-n2")
    lab.stop("jobtopd-n1")
    lab.hosts["n1"].shell(f"mount -t tmpfs state {lab.root}/jobtopd-n1")
    config = lab.write("wrong.toml", '[archive]\naddress = "login"')
    ahead = with_fake_clock("FAKETIME=+60", "ASAN_OPTIONS=verify_asan_link_order=0")
    lab.start_jobtopd("n1", "--config", config, "--cgroup-root", lab.root / "work", prefix=ahead)
    wait_for(lambda: "cannot push" in lab.log_of("jobtopd-n1").read_text(), "a push")
    found = flaws(lab, "--nodes=n1,n2-ib,nowhere", "--config", config)
    assert set(found) == {
        ("state", "n1"),
        ("cgroups", "n1"),
        ("clock", "n1"),
        ("archive", "n1"),
        ("archive", "login"),
        ("daemon", "n2-ib"),
        ("port", "nowhere"),
    }
    assert "tmpfs" in found["state", "n1"] and "ahead" in found["clock", "n1"]
    lab.stop("munged")
    assert ("munge", "login") in flaws(lab, "--socket", "/nowhere")
    lab.start_munged()
    lab.stop("jobtopd-n1")
    lab.hosts["n1"].shell(f"umount {lab.root}/jobtopd-n1")
    for node in ("n1", "n2"):
        lab.start_jobtopd(node)


def test_doctor_on_a_login_node_checks_every_node_that_is_up(lab):
    lab.stop("jobtopd-n2")
    lab.stop("jobtopd-n1")
    misspelt = lab.write("misspelt.toml", '[auth]\nsupport_groups = ["help-desk"]\n')
    lab.start_jobtopd("n1", "--config", misspelt)
    try:
        found = flaws(lab)
        assert set(found) == {("daemon", "n2"), ("config", "n1")}
        assert "'help-desk'" in found["config", "n1"]
        lab.slurm("scontrol", "update", "nodename=n2", "state=down", "reason=repair")
        assert set(flaws(lab)) == {("config", "n1")}
    finally:
        lab.run(["scontrol", "update", "nodename=n2", "state=resume"], "root")
        lab.stop("jobtopd-n1")
        for node in ("n1", "n2"):
            lab.start_jobtopd(node)


def test_doctor_finds_addresses_that_slurm_hides(lab):
    conf = (lab.root / "slurm/slurm.conf").read_text()
    lab.write("slurm/slurm.conf", f"{conf}PrivateData=nodes\n")
    lab.slurm("scontrol", "reconfigure")
    try:
        wait_for(lambda: ("addresses", "login") in flaws(lab), "the warning")
        suffix = lab.write("suffix.toml", '[network]\nhost_suffix = ".fast"\n')
        assert ("addresses", "login") not in flaws(lab, "--config", suffix)
    finally:
        lab.write("slurm/slurm.conf", conf)
        lab.slurm("scontrol", "reconfigure")
        wait_for(lambda: flaws(lab) == {}, "the old setting")


def test_doctor_finds_a_displaced_epilogue(lab):
    theirs = lab.write("theirs", "#!/bin/sh\n", 0o755)
    conf = (lab.root / "slurm/slurm.conf").read_text()
    lab.write("slurm/slurm.conf", f"TaskEpilog={theirs}\n{conf}")
    assert f"{theirs} does not run" in flaws(lab)["hook", "login"]
    lab.write("slurm/slurm.conf", f"{conf}TaskEpilog={theirs}\n")
    lab.slurm("scontrol", "reconfigure")
    wait_for(lambda: "does not call" in flaws(lab).get(("hook", "login"), ""), "the new setting")
    lab.write("theirs", f"#!/bin/sh\n{lab.programs.hooks}/slurm-task-epilog\n", 0o755)
    assert flaws(lab) == {}
    for text, mode, found in (
        ("# {}", 0o755, "does not call"),
        ("/gone{}", 0o755, "does not call"),
        ("{}\r", 0o755, "does not call"),
        ("{}", 0o700, "cannot run"),
    ):
        lab.write("theirs", text.format(lab.programs.hooks / "slurm-task-epilog") + "\n", mode)
        assert found in flaws(lab)["hook", "login"]
