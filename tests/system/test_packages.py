"""What cmake and each package install. The portable ones are taken from dist/."""

import os
import re
import tomllib

import pytest

from support.programs import BUILD, SOURCE, run, start

GLIBC = r"(ld-linux-.*|lib(c|m|dl|pthread|rt|resolv))\.so\.\d"
pytestmark = pytest.mark.skipif(
    BUILD != SOURCE / "build", reason="only the usual build is packaged"
)


def output(*command, **options):
    result = run(command, **options)
    assert result.status == 0, result
    return result.out


def assert_works(prefix):
    """It measures a command, away from the checkout."""
    command = [prefix / "bin/jobtop", "run", "--", "sh", "-c", "seq 300000 | sort >/dev/null"]
    result = run(command, cwd="/", env={"PATH": "/usr/bin"})
    assert result.status == 0 and "CPU time" in result.err, result


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    output("cmake", "--install", BUILD, "--prefix", folder)
    return folder


def latest(pattern):
    found = sorted((SOURCE / "dist").glob(pattern), key=os.path.getmtime)
    return found[-1] if found else pytest.skip("run scripts/package portable first")


def test_any_prefix_works_and_its_units_name_it(prefix):
    assert_works(prefix)
    assert (
        f"ExecStart={prefix}/bin/jobtopd\n"
        in (prefix / "lib/systemd/system/jobtopd.service").read_text()
    )
    commit = run(["git", "-C", SOURCE, "rev-parse", "--short=12", "HEAD"]).out.strip() or "unknown"
    assert output(prefix / "bin/jobtopd", "--version").endswith(f"+{commit}\n")


def complete(prefix, *words):
    script = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1));'
    script += '_jobtop "$1"; echo "${COMPREPLY[@]}"'
    file = prefix / "share/bash-completion/completions/jobtop"
    return output("bash", "-c", script, file, prefix / "bin" / words[0], *words[1:]).split()


def test_completion_and_manual_pages_have_every_option(prefix):
    commands = complete(prefix, "jobtop", "")
    assert {"summary", "doctor", "perflog"} <= set(commands)
    assert complete(prefix, "jobtop", "summary", "--form") == ["--format"]
    assert complete(prefix, "jobtop", "acct", "--format", "c") == ["csv"]
    for page, calls in (
        ("man1/jobtop.1", [["jobtop"], *(["jobtop", each] for each in commands)]),
        ("man8/jobtopd.8", [["jobtopd"]]),
    ):
        result = run(
            ["man", "--warnings", "-l", prefix / "share/man" / page],
            env={"MANWIDTH": "999", "PATH": "/usr/bin"},
        )
        assert result.err == ""
        for call in calls:
            for word in [call[-1], *complete(prefix, *call, "--")]:
                assert word in result.out, call


def test_commented_configuration_has_every_key(prefix, programs, scratch):
    text = re.sub(
        r"^#(?=\w+ =)", "", (prefix / "share/jobtop/jobtop.toml").read_text(), flags=re.MULTILINE
    )

    def complaint(configuration):
        (scratch / "file").write_text(configuration)
        return run(
            [programs.jobtop, "jobs", "--config", scratch / "file", "--socket", scratch / "none"]
        ).err

    assert "not running" in complaint(text.replace('"jobtop"', '"root"'))
    sections = tomllib.loads(text)
    manual = (SOURCE / "docs/configuration.md").read_text()
    assert set(complaint("[x]").split("sections are ")[1].strip().split(", ")) == set(sections)
    for name, keys in sections.items():
        assert set(complaint(f"[{name}]\nx = 1").split("takes ")[1].strip().split(", ")) == set(
            keys
        )
        assert all(f"{key}`" in manual for key in keys), name


def test_deb_passes_lintian_and_works(scratch):
    with start(
        [SOURCE / "scripts/package", "deb"], env=os.environ | {"JOBTOP_DIST": str(scratch)}
    ) as packaging:
        assert packaging.wait() == 0
    (deb,) = scratch.glob("*.deb")
    with start(["lintian", "--fail-on", "error,warning", deb]) as lintian:
        assert lintian.wait() == 0
    output("dpkg-deb", "--extract", deb, scratch / "root")
    assert_works(scratch / "root/usr")
    assert (scratch / "root/usr/share/doc/jobtop/CHANGELOG.md").is_file()
    assert output("dpkg-deb", "--info", deb, "conffiles") == "/etc/jobtop/jobtop.toml\n"
    needs = output("dpkg-deb", "--field", deb, "Depends")
    assert all(name in needs for name in ("libgrpc++", "libprotobuf", "libabsl")), needs


def assert_needs_only_old_glibc(tree):
    own = {path.name for path in (tree / "lib/jobtop").iterdir()}
    files = [*tree.glob("bin/*"), *tree.glob("lib/jobtop/*.so*"), *tree.glob("libexec/jobtop/*-*")]
    files.remove(tree / "libexec/jobtop/slurm-mail")  # That is a shell script.
    assert len(files) > 10
    for path in files:
        headers = output("objdump", "--private-headers", path)
        assert all(
            name in own or re.fullmatch(GLIBC, name)
            for name in re.findall(r"NEEDED +(\S+)", headers)
        ), path
        assert all(int(minor) <= 28 for minor in re.findall(r"GLIBC_2\.(\d+)", headers)), path
        assert all(
            place.startswith("$ORIGIN") for place in re.findall(r"R(?:UN)?PATH +(\S+)", headers)
        ), path
        assert b".cache/jobtop/portable/ssl" not in path.read_bytes(), path
    assert_works(tree)


def test_tarball_needs_only_glibc_2_28(scratch):
    output("tar", "-xf", latest("*.tar.gz"), "--strip-components=1", "-C", scratch)
    assert_needs_only_old_glibc(scratch)


@pytest.mark.skipif(os.getuid() != 0, reason="only root can install into an image")
def test_rpm_needs_only_glibc_2_28(scratch):
    rpm = latest("*.rpm")
    needs = {
        line
        for line in output("rpm", "-qp", "--requires", rpm).splitlines()
        if not line.startswith(("rpmlib", "config("))
    }
    assert needs == {"glibc >= 2.28", "/bin/sh"}
    output("rpm", "--install", "--nodeps", "--noscripts", "--root", scratch, rpm)
    assert_needs_only_old_glibc(scratch / "usr")
